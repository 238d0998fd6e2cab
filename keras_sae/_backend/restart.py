"""Starting a compiled model over, which is far quicker than compiling another."""

import functools
from collections.abc import Callable, Iterable

import keras
import numpy as np


def training_state(model: keras.Model) -> list[keras.Variable]:
    """The variables that a fit changes: the model's, then its optimizer's."""
    return model.variables + model.optimizer.variables


def remember(variables: list[keras.Variable]) -> Callable[[], None]:
    """Return a function that puts these variables back to their present values."""
    values = [keras.ops.convert_to_numpy(variable).copy() for variable in variables]
    return functools.partial(_assign, variables, values)


def copy_values(sources: list[keras.Variable], targets: list[keras.Variable]) -> None:
    """Give each target the value of the source in the same position."""
    _assign(targets, map(keras.ops.convert_to_numpy, sources))


def _assign(variables: list[keras.Variable], values: Iterable[np.ndarray]) -> None:
    for variable, value in zip(variables, values, strict=True):
        variable.assign(value.copy())  # a backend may keep the array's memory, and train in it
