"""Frozen, pretrained encoders of text and images. They run on ONNX Runtime or on torch."""

from keras_sae._embedding import windows
from keras_sae._embedding._cache import memoized, uncached
from keras_sae._embedding._defaults import Mix, for_captions, for_photos, for_texts, mixes_of
from keras_sae._embedding._embedder import PRESETS, Embedder, Preset, wrong_encoder
from keras_sae._embedding._images import SUFFIXES, UNREADABLE, digest, opened, whole_images
from keras_sae._embedding._legibility import warn_of_unread

__all__ = [
    "PRESETS",
    "SUFFIXES",
    "UNREADABLE",
    "Embedder",
    "Mix",
    "Preset",
    "digest",
    "for_captions",
    "for_photos",
    "for_texts",
    "memoized",
    "mixes_of",
    "opened",
    "uncached",
    "warn_of_unread",
    "whole_images",
    "windows",
    "wrong_encoder",
]
