"""Checked rows of data, and the forms that they take on their way to a model."""

import operator
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import keras
import numpy as np

from keras_sae._utils import arrays
from keras_sae._utils.arrays import PerInput

UserData: TypeAlias = Any  # unchecked: an array of any library, a dict of them, or a stream
Inputs: TypeAlias = PerInput  # arrays or tensors
Shapes: TypeAlias = PerInput  # tuples
Batch: TypeAlias = tuple[Inputs, ...]  # (x,), (x, y) or (x, y, weights), as Keras's steps take it

# The key around a batch's inputs when offsets too large for float32 are already taken off.
CENTERED = "_centered"


class Rows(NamedTuple):
    """Checked data.

    Attributes:
        x: The inputs.
        labels: With the marks of the unlabeled rows, or None if no `y` was given.
        clean: The reconstruction's target, if that is not `x`.
        weights: Sample weights, by output.
    """

    x: Inputs
    labels: np.ndarray | None = None
    clean: Inputs | None = None
    weights: dict[str, np.ndarray] = {}  # noqa: RUF012 (never changed in place)

    @property
    def size(self) -> int:
        return arrays.row_count(self.x)

    def take(self, index: slice | np.ndarray) -> "Rows":
        """Dense rows, at a slice or at an array of positions with any number of axes."""
        return self._map(lambda part: arrays.take(part, index))

    def subset(self, positions: slice | np.ndarray) -> "Rows":
        """Like `take`, but sparse rows stay sparse."""
        pick = operator.itemgetter(positions)
        return self._map(lambda part: arrays.map_inputs(pick, part))

    def dense(self) -> "Rows":
        return self.take(slice(None))

    def with_weights(self, name: str, weights: np.ndarray) -> "Rows":
        return self._replace(weights={**self.weights, name: weights})

    def targets(self) -> dict[str, Inputs]:
        """As `fit` takes them for `y`."""
        both = {"prediction": self.labels, "reconstruction": self.clean}
        return {name: target for name, target in both.items() if target is not None}

    def _map(self, function: Callable[[Inputs], Inputs]) -> "Rows":
        labels = None if self.labels is None else function(self.labels)
        clean = None if self.clean is None else function(self.clean)
        return Rows(function(self.x), labels, clean, function(self.weights))


def unwrap(inputs: Inputs) -> tuple[Inputs, bool]:
    """A batch's inputs, and whether their origins are already taken off."""
    if _is_centered(inputs):
        return inputs[CENTERED], True
    return inputs, False


def are_user_arrays(inputs: Inputs) -> bool:
    """Whether a model is called on arrays that nothing has checked yet, rather than on a batch."""
    parts = arrays.parts(inputs)
    if _is_centered(inputs) or any(map(keras.ops.is_tensor, parts)):
        return False
    return all(map(arrays.is_array, parts)) and not isinstance(parts[0], keras.KerasTensor)


def symbolic(shapes: Shapes, dtype: str = "float32") -> Inputs:
    """A symbolic batch of rows of these shapes, on which layers can be built."""
    return arrays.map_inputs(lambda shape: keras.KerasTensor((None, *shape), dtype), shapes)


def _is_centered(inputs: Inputs) -> bool:
    return isinstance(inputs, dict) and CENTERED in inputs
