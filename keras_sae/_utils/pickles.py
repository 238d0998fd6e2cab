"""Keeps old pickles opening. A pickle names the module of each class, and some have moved."""

import sys
from types import ModuleType


class Superseded:
    """Stands in for a pickled object that its owner makes anew."""


def keep_importable(module: str, **classes: type) -> None:
    """Let `pickle` find these classes in a module that no longer exists."""
    stand_in = ModuleType(module)
    vars(stand_in).update(classes)
    sys.modules[module] = stand_in
