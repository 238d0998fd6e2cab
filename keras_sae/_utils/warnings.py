"""Warnings that point at the user's line, however deep in the package they arise."""

import inspect
import warnings
from typing import Any

_LIBRARY_MODULES = ("keras_sae", "keras.")
_MANY_MINUS_ONES = 0.3  # of the targets; a rule of thumb


class Note(UserWarning):
    """A warning from this package. The command line prints it as a plain line."""


class ConstantModel(Note):
    """A fitted model gives every row the same prediction."""


def warn(message: str, category: type[Note] = Note) -> None:
    """Issue a `Note` from the nearest caller outside this package and Keras."""
    frame = inspect.currentframe()
    level = 1
    while frame and frame.f_globals.get("__name__", "").startswith(_LIBRARY_MODULES):
        frame = frame.f_back
        level += 1
    warnings.warn(message, category, stacklevel=level)


def warn_of_minus_ones(targets: Any, remedy: str) -> None:
    """For an array of regression targets, in which -1 is far commoner than any value beside it."""
    values = targets[targets == targets]
    others = set(values[values != -1][:1000].tolist())
    share = (values == -1).sum() / max(1, len(values))
    if share >= _MANY_MINUS_ONES and len(others) > 2:
        warn(
            f"{share:.0%} of the regression's targets are exactly -1, and are trained on. Only in "
            f"classification does -1 mean no label. {remedy}"
        )
