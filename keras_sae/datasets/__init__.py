"""Data sets by name, and helpers for training with few labels."""

from keras_sae.datasets._drawings import prepare_drawings
from keras_sae.datasets._few_labels import hide_labels, mix
from keras_sae.datasets._loading import load, stream

__all__ = ["hide_labels", "load", "mix", "prepare_drawings", "stream"]
