"""Reading arrays a slice at a time, so that large ones are never copied whole."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

_VALUES_PER_SLICE = 2**21


def is_array(data: Any) -> bool:
    """Whether all rows are at hand, as they are not in a stream. A dict may hold several arrays."""
    return hasattr(data, "__array__") or isinstance(data, list | dict) or is_sparse(data)


def is_sparse(data: Any) -> bool:
    return hasattr(data, "tocsr")


def each(function: Callable[..., Any], x: Any, *others: Any) -> Any:
    """Apply a function to a model's one input, or to each in a dict of them."""
    if isinstance(x, dict):
        return {name: function(x[name], *(other[name] for other in others)) for name in x}
    return function(x, *others)


def parts(x: Any) -> list[Any]:
    return [x[name] for name in sorted(x)] if isinstance(x, dict) else [x]


def count(x: Any) -> int:
    return parts(x)[0].shape[0]


def row_size(x: Any) -> int:
    return sum(math.prod(part.shape[1:]) for part in parts(x))


def take(x: Any, index: Any) -> Any:
    """Dense rows, at a slice or at an array of positions with any number of axes."""

    def rows(array: Any) -> np.ndarray:
        if not is_sparse(array):
            return array[index]
        if isinstance(index, slice):
            return array[index].toarray()
        return array[index.ravel()].toarray().reshape(*index.shape, -1)

    return each(rows, x)


def rows_per_slice(x: Any) -> int:
    return max(1, min(4096, _VALUES_PER_SLICE // max(1, row_size(x))))


def slices(x: Any, rows: int | None = None) -> Iterator[Any]:
    rows = rows or rows_per_slice(x)
    for start in range(0, count(x), rows):
        yield take(x, slice(start, start + rows))
