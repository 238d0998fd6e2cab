"""Supervised and contractive autoencoders for much data and few labels.

Importing the package registers its classes, so `keras.saving.load_model` opens its models.
"""

import importlib
from typing import Any

from keras_sae import _estimator_model, layers, metrics, models, objective, zoo  # noqa: F401
from keras_sae._version import __version__ as __version__

# These bring in scikit-learn, pandas or KerasTuner, so they load on first use.
_LAZY = ("datasets", "estimators", "labeling", "plots", "pretrained", "tuning")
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


def __getattr__(name: str) -> Any:
    if name in _LAZY:
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
