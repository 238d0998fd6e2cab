"""Rows of data, and the forms in which users give them."""

import math
from typing import Any, NamedTuple

import keras
import numpy as np

from keras_sae._backend.tensors import to_numpy
from keras_sae._utils import arrays
from keras_sae._utils.arguments import Shape

OUTPUTS = ("prediction", "reconstruction")
# The key, among a batch's sample weights, of how much each row counts: padding counts for nothing.
ROW_WEIGHT = "_row_weight"
# The key around a batch's inputs when offsets too large for float32 are already taken off.
CENTERED = "_centered"


class Rows(NamedTuple):
    """Checked data. `x` and `clean`, a reconstruction's own target, may be dicts of arrays."""

    x: Any
    labels: np.ndarray | None = None
    clean: Any = None
    weights: dict[str, np.ndarray] = {}  # noqa: RUF012 (by output; never changed in place)

    @property
    def size(self) -> int:
        return arrays.count(self.x)

    def take(self, index: Any) -> "Rows":
        return Rows._make(None if part is None else arrays.take(part, index) for part in self)

    def subset(self, positions: Any) -> "Rows":
        """Like `take`, but sparse rows stay sparse."""
        pick = lambda array: array[positions]  # noqa: E731
        return Rows._make(None if part is None else arrays.each(pick, part) for part in self)

    def targets(self) -> dict[str, Any]:
        """As `fit` takes them for `y`."""
        both = zip(OUTPUTS, (self.labels, self.clean), strict=True)
        return {name: target for name, target in both if target is not None}


def by_output(value: Any) -> dict[str, Any]:
    """A bare target, weight, loss or metric is the prediction's."""
    if value is None:
        return {}
    return dict(value) if isinstance(value, dict) else {"prediction": value}


def known_keys(argument: str, value: dict[str, Any]) -> dict[str, Any]:
    if unknown := sorted(set(value) - set(OUTPUTS)):
        raise ValueError(f"`{argument}` has the unknown key {unknown[0]!r}. Use {list(OUTPUTS)}.")
    return value


def same_rows(shape: Shape, expected: Shape) -> bool:
    """Whether rows of `shape` are rows of `expected`, flattened or with axes of size 1."""
    if tuple(shape) == (math.prod(expected),):
        return True
    return [size for size in shape if size != 1] == [size for size in expected if size != 1]


def check_shape(name: str, shape: Shape, expected: Shape) -> None:
    if not shape or not same_rows(shape[1:], expected):
        raise ValueError(
            f"`{name}` must have the shape (rows, {', '.join(map(str, expected))}). "
            f"Received: shape={tuple(shape)}"
        )


def numeric(name: str, data: Any) -> Any:
    """A NumPy array, or a SciPy one in rows, in the precision that it came in."""
    if isinstance(data, dict):
        raise ValueError(f"`{name}` must be one array. Received a dict of {list(data)}.")
    if arrays.is_sparse(data):
        return data.tocsr()
    array = to_numpy(data)
    if array.dtype.kind in "OUS":
        try:
            array = array.astype("float64")
        except (TypeError, ValueError) as error:
            raise ValueError(f"`{name}` must hold numbers only, but: {error}") from None
    if array.dtype.kind in "cmM":
        raise ValueError(f"`{name}` must hold real numbers. Received: dtype={array.dtype}")
    if array.ndim == 0:
        raise ValueError(
            f"`{name}` must be an array with an entry for each row. Received: {data!r}"
        )
    return array


def narrow(array: np.ndarray) -> np.ndarray:
    """Wider types would only double the traffic to the device."""
    return array if array.itemsize < 4 else array.astype(keras.config.floatx(), copy=False)
