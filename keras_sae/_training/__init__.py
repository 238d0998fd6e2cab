"""Keras's training loop for arrays, without its cost per step and per epoch.

Stock `fit` builds a new iterator each epoch and returns to Python after each step, which takes
longer than the step itself in a small model. Here NumPy gathers a block of batches at a time, and
a backend's `Runner` trains on it with the model's own `train_step`, reading nothing back.
"""

import importlib
from types import ModuleType

import keras

from keras_sae._training._decay import with_decayed_offsets
from keras_sae._training._epochs import evaluate, fit
from keras_sae._training._runner import Runner

__all__ = ["Runner", "backend", "evaluate", "fit", "with_decayed_offsets"]


def backend() -> ModuleType | None:
    """A module with `Runner`, `is_usable` and `scope`, if there is one for this backend."""
    name = keras.backend.backend()
    known = name in ("tensorflow", "jax", "torch")
    return importlib.import_module(f"{__name__}._{name}") if known else None
