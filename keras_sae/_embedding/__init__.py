"""Frozen, pretrained encoders of text and images. They run on torch, whatever Keras's backend."""

from keras_sae._embedding._embedder import PRESETS, Embedder
from keras_sae._embedding._images import SUFFIXES

__all__ = ["PRESETS", "SUFFIXES", "Embedder"]
