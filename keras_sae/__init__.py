"""Supervised and contractive autoencoders for much data and few labels.

Importing the package registers its classes, so `keras.saving.load_model` opens its models. It does
not import Keras: each module loads on first use.
"""

import importlib.util
import os
from typing import Any

from keras_sae import _formats, _registration
from keras_sae._version import __version__ as __version__

__all__ = [
    "datasets",
    "estimators",
    "labeling",
    "layers",
    "metrics",
    "models",
    "objective",
    "plots",
    "pretrained",
    "tuning",
    "zoo",
]

_registration.register_with_keras()
_formats.keep_former_modules_importable()
# TensorFlow takes a GPU's whole memory at its first use, and encoders on torch would find none.
if importlib.util.find_spec("sentence_transformers"):
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")


def __getattr__(name: str) -> Any:
    if name in __all__:
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
