"""Frozen, pretrained encoders of text and images. They run on ONNX Runtime or on torch."""

from keras_sae._embedding import windows
from keras_sae._embedding._cache import memoized
from keras_sae._embedding._defaults import for_texts
from keras_sae._embedding._embedder import PRESETS, Embedder, Preset, wrong_encoder
from keras_sae._embedding._images import SUFFIXES, UNREADABLE, opened, whole_images
from keras_sae._embedding._legibility import warn_of_unread

__all__ = [
    "PRESETS",
    "SUFFIXES",
    "UNREADABLE",
    "Embedder",
    "Preset",
    "for_texts",
    "memoized",
    "opened",
    "warn_of_unread",
    "whole_images",
    "windows",
    "wrong_encoder",
]
