"""What a model expects of one array, and the checks of it."""

import math
from dataclasses import dataclass

import keras
import numpy as np

from keras_sae._backend.tensors import to_numpy
from keras_sae._inputs._rows import UserData
from keras_sae._utils import arrays
from keras_sae._utils.arguments import Shape
from keras_sae._utils.arrays import Array


@dataclass
class Field:
    """What a model expects of one array.

    Attributes:
        shape: Of a row.
        ids: How many, if the values are ids from 0 up.
        columns: Their names, if the model was adapted to a DataFrame.
        origin: The training mean, if float32 is too coarse to take it off.
        may_have_gaps: Whether NaN is allowed, as a missing value.
    """

    shape: Shape
    ids: int | None = None
    columns: list[str] | None = None
    origin: np.ndarray | None = None
    may_have_gaps: bool = False

    def check(self, name: str, data: UserData) -> Array:
        """Return the data as an array that suits this field. Errors call it `name`."""
        data = self._in_order(name, data)
        x = numeric(name, _with_nan_for_gaps(data) if self.may_have_gaps else data)
        check_shape(name, x.shape, self.shape)
        if x.shape[0] == 0:
            raise ValueError(f"`{name}` has no rows.")
        if x.dtype.kind == "f" or self.ids:
            self._check_values(name, x)
        return x

    def centered(self, x: np.ndarray, leading_axes: int) -> np.ndarray:
        """The rows less the origin, if there is one."""
        if self.origin is None:
            return x
        return x - self.origin.reshape(x.shape[leading_axes:])

    def _in_order(self, name: str, data: UserData) -> UserData:
        """A DataFrame's columns, as the training table had them."""
        given = column_names(data)
        if not (self.columns and given) or given == self.columns:
            return data
        absent = [column for column in self.columns if given.count(column) != 1]
        if absent:
            raise ValueError(
                f"`{name}` must have one column named {absent[0]!r}, as the training table did. "
                "To match columns by position instead, pass an array."
            )
        return data[self.columns]

    def _check_values(self, name: str, x: Array) -> None:
        is_sparse = arrays.is_sparse(x)
        values = x.data if is_sparse else x
        start = 0
        for part in arrays.slices(values):
            position = self._first_invalid(part)
            if position is not None:
                row = start + position[0]
                if is_sparse:  # so far it counts stored values
                    row = int(np.searchsorted(x.indptr, row, "right")) - 1
                raise ValueError(self._complaint(name, part[position], row))
            start += len(part)

    def _first_invalid(self, values: np.ndarray) -> tuple[int, ...] | None:
        """The position of the first value that is out of range, or is no whole id."""
        low, high = self._bounds()
        # The extremes are far quicker to find than a mask. NaN fails both comparisons.
        is_in_range = low <= values.min() and values.max() <= high
        if is_in_range and not (self.ids and (values % 1).any()):
            return None
        is_valid = (low <= values) & (values <= high)
        if self.ids:
            is_valid &= values % 1 == 0
        if self.may_have_gaps:
            is_valid |= np.isnan(values)
        return None if is_valid.all() else tuple(np.argwhere(~is_valid)[0])

    def _bounds(self) -> tuple[float, float]:
        if self.ids:
            return 0, self.ids - 1
        largest = np.finfo(keras.config.floatx()).max
        return -largest, largest

    def _complaint(self, name: str, value: float, row: int) -> str:
        if not np.isfinite(value):
            remedy = "Fill or drop them first."
            if self.may_have_gaps:
                remedy = "Write NaN in place of the infinite ones."
            elif np.isnan(value) and not self.ids:
                remedy = "Fill or drop them first, or build the model with missing=True."
            return f"`{name}` holds NaN or infinite values, first in row {row}. {remedy}"
        if self.ids:
            return f"`{name}` must hold ids from 0 to {self.ids - 1}, but row {row} has {value}."
        return f"`{name}` holds {value:g} in row {row}, which is too large for float32."


def _with_nan_for_gaps(data: UserData) -> UserData:
    """Masked arrays and pandas have marks of their own."""
    if np.ma.is_masked(data):
        return data.astype(np.result_type(data, "float32")).filled(np.nan)
    if hasattr(data, "notna"):
        return np.where(data.notna(), data, np.nan)
    return data


def column_names(data: object) -> list[str] | None:
    """A DataFrame's, if all are strings."""
    names = list(getattr(data, "columns", ()))
    if names and all(isinstance(name, str) for name in names):
        return names
    return None


def same_rows(shape: Shape, expected: Shape) -> bool:
    """Whether rows of `shape` are rows of `expected`, flattened or with axes of size 1."""
    if tuple(shape) == (math.prod(expected),):
        return True
    return [size for size in shape if size != 1] == [size for size in expected if size != 1]


def check_shape(name: str, shape: Shape, row_shape: Shape) -> None:
    if not shape or not same_rows(shape[1:], row_shape):
        raise ValueError(
            f"`{name}` must have the shape (rows, {', '.join(map(str, row_shape))}). "
            f"Received: shape={tuple(shape)}"
        )


def numeric_labels(y: UserData) -> Array:
    """Like `numeric`, with NaN, which is no label in any task, for each masked entry."""
    if np.ma.is_masked(y):
        return np.where(y.mask, np.nan, numeric("y", y.filled(0)))
    return numeric("y", y)


def numeric(name: str, data: UserData) -> Array:
    """A NumPy array, or a SciPy one in rows, in the precision that it came in."""
    if isinstance(data, dict):
        raise ValueError(f"`{name}` must be one array. Received a dict of {list(data)}.")
    if arrays.is_sparse(data):
        return data.tocsr()
    if np.ma.is_masked(data):
        row = np.argwhere(data.mask)[0][0]
        raise ValueError(f"`{name}` has masked values, first in row {row}. Fill or drop them.")
    array = to_numpy(data)
    if array.dtype.kind in "OUS":  # objects or strings
        try:
            array = array.astype("float64")
        except (TypeError, ValueError) as error:
            raise ValueError(f"`{name}` must hold numbers only, but: {error}") from None
    if array.dtype.kind in "cmM":  # complex numbers, durations or dates
        raise ValueError(f"`{name}` must hold real numbers. Received: dtype={array.dtype}")
    if array.ndim == 0:
        raise ValueError(
            f"`{name}` must be an array with an entry for each row. Received: {data!r}"
        )
    return array
