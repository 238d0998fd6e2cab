"""Registering our Keras classes as soon as Keras is imported, and no sooner.

Importing Keras starts its backend, which takes seconds and a gigabyte. A saved estimator predicts
without it.
"""

import importlib
import sys
from types import ModuleType

import wrapt

# Those that hold registered classes, and all that they import and that imports Keras.
_PARTS = ("_backend", "layers", "metrics", "objective", "_inputs", "_training", "models")
_MODULES = tuple(f"keras_sae.{part}" for part in (*_PARTS, "_estimator_model"))
_imported: set[str] = set()


def register_with_keras() -> None:
    """Now if Keras is imported, and otherwise when it is."""
    for name in ("keras", *_MODULES):
        wrapt.register_post_import_hook(_after_import, name)


def _after_import(module: ModuleType) -> None:
    """If one of ours brought Keras in, it must finish first, since the others import it."""
    _imported.add(module.__name__)
    is_under_way = any(name in sys.modules and name not in _imported for name in _MODULES)
    if "keras" in _imported and not is_under_way:
        for name in _MODULES:
            importlib.import_module(name)
