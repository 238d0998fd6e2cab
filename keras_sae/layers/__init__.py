"""The models' ideas as Keras layers, for use in any model."""

from keras_sae.layers._adversarial_penalty import AdversarialPenalty
from keras_sae.layers._cluster_penalty import ClusterPenalty
from keras_sae.layers._contractive_penalty import ContractivePenalty
from keras_sae.layers._gaussian_kernel import GaussianKernel
from keras_sae.layers._neighbor_noise import NeighborNoise
from keras_sae.layers._principal_components import PrincipalComponents
from keras_sae.layers._random_time_warp import RandomTimeWarp
from keras_sae.layers._random_warp import RandomWarp
from keras_sae.layers._tied_decoder import TiedDecoder
from keras_sae.layers._transformed_tanh import TransformedTanh

__all__ = [
    "AdversarialPenalty",
    "ClusterPenalty",
    "ContractivePenalty",
    "GaussianKernel",
    "NeighborNoise",
    "PrincipalComponents",
    "RandomTimeWarp",
    "RandomWarp",
    "TiedDecoder",
    "TransformedTanh",
]
