"""A model's one input or its dict of inputs, handled alike, and read a slice at a time.

Slices keep a large or sparse array from being copied whole.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = Any  # NumPy's, or a SciPy sparse matrix
PerInput: TypeAlias = Any  # one thing for a model's one input, or a dict of them by input name

# Bounds on the memory of one slice.
_MOST_VALUES_PER_SLICE = 2**21
_MOST_ROWS_PER_SLICE = 4096


def is_array(data: object) -> bool:
    """Whether all rows are at hand, as they are not in a stream. A dict may hold several arrays."""
    return hasattr(data, "__array__") or isinstance(data, list | dict) or is_sparse(data)


def is_sparse(data: object) -> bool:
    return hasattr(data, "tocsr")


def map_inputs(function: Callable[..., object], x: PerInput, *others: PerInput) -> PerInput:
    """Apply a function to each input in `x`, along with that input's entry in each of `others`."""
    if not isinstance(x, dict):
        return function(x, *others)
    return {name: function(x[name], *(other[name] for other in others)) for name in x}


def parts(x: PerInput) -> list[Any]:
    """Each input's entry, in the order of their names."""
    if not isinstance(x, dict):
        return [x]
    return [x[name] for name in sorted(x)]


def row_count(x: PerInput) -> int:
    """The number of rows."""
    return parts(x)[0].shape[0]


def row_size(x: PerInput) -> int:
    """The number of values in one row, over all inputs."""
    return sum(math.prod(part.shape[1:]) for part in parts(x))


def take(x: PerInput, index: slice | Array) -> PerInput:
    """Dense rows, at a slice or at an array of positions with any number of axes."""
    return map_inputs(lambda array: _dense_rows(array, index), x)


def rows_per_slice(x: PerInput) -> int:
    """As many rows as fit the memory bounds, and at least one."""
    fitting = _MOST_VALUES_PER_SLICE // max(1, row_size(x))
    return max(1, min(fitting, _MOST_ROWS_PER_SLICE))


def slices(x: PerInput, rows: int | None = None) -> Iterator[PerInput]:
    """All rows in order, dense, and `rows` at a time."""
    rows = rows or rows_per_slice(x)
    for start in range(0, row_count(x), rows):
        yield take(x, slice(start, start + rows))


def _dense_rows(array: Array, index: slice | np.ndarray) -> np.ndarray:
    if not is_sparse(array):
        return array[index]
    if isinstance(index, slice):
        return array[index].toarray()
    return array[index.ravel()].toarray().reshape(*index.shape, -1)
