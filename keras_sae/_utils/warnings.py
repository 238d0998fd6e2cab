"""Warnings that point at the user's line, however deep in the package they arise."""

import inspect
import warnings


class Note(UserWarning):
    """Of this package's own. The command line prints it as a plain line."""


def warn(message: str) -> None:
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith(("keras_sae", "keras.")):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, Note, stacklevel=level)
