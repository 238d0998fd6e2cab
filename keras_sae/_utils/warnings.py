"""Warnings that point at the user's line, however deep in the package they arise."""

import inspect
import warnings

_LIBRARY_MODULES = ("keras_sae", "keras.")


class Note(UserWarning):
    """A warning from this package. The command line prints it as a plain line."""


def warn(message: str) -> None:
    """Issue a `Note` from the nearest caller outside this package and Keras."""
    frame = inspect.currentframe()
    level = 1
    while frame and frame.f_globals.get("__name__", "").startswith(_LIBRARY_MODULES):
        frame = frame.f_back
        level += 1
    warnings.warn(message, Note, stacklevel=level)
