"""Reading arrays a slice at a time, so that large ones are never copied whole."""

import math
from collections.abc import Iterator
from typing import Any

import keras
import numpy as np

_VALUES_PER_SLICE = 2**21


def is_array(data: Any) -> bool:
    return hasattr(data, "__array__") or isinstance(data, list)


def to_numpy(data: Any) -> np.ndarray:
    return keras.ops.convert_to_numpy(data) if keras.ops.is_tensor(data) else np.asarray(data)


def rows_per_slice(array: np.ndarray) -> int:
    return max(1, min(4096, _VALUES_PER_SLICE // max(1, math.prod(array.shape[1:]))))


def slices(array: np.ndarray, rows: int | None = None) -> Iterator[np.ndarray]:
    rows = rows or rows_per_slice(array)
    for start in range(0, len(array), rows):
        yield array[start : start + rows]
