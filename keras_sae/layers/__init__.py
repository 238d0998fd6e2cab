"""The papers' ideas as Keras layers, for use in any model."""

from keras_sae.layers._contractive_penalty import ContractivePenalty
from keras_sae.layers._gaussian_kernel import GaussianKernel
from keras_sae.layers._tied_decoder import TiedDecoder
from keras_sae.layers._transformed_tanh import TransformedTanh

__all__ = ["ContractivePenalty", "GaussianKernel", "TiedDecoder", "TransformedTanh"]
