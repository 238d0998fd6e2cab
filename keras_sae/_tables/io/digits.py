"""Many float32 numbers as text, as "%.6g" writes them, but without a call for each."""

import itertools
import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow
from pyarrow import compute

_VALUES_AT_ONCE = 2**16  # which stay in the processor's cache
_DIGITS = 6  # that a float32 is sure to hold
_LEAST_PLAIN_EXPONENT = -4
_EXPONENTS = np.arange(-50, 50)  # beyond float32's range
_IS_PLAIN = (_EXPONENTS >= _LEAST_PLAIN_EXPONENT) & (_EXPONENTS < _DIGITS)
# For each exponent: what brings the digits before the point, where it is shown, and what follows.
_TO_DIGITS = 10.0 ** (_DIGITS - 1 - _EXPONENTS)
_TO_SHOWN = 10.0 ** (np.where(_IS_PLAIN, _EXPONENTS, 0) + 1 - _DIGITS)
_ENDINGS = np.where(_IS_PLAIN, "", [f"e{exponent:+03}" for exponent in _EXPONENTS]).tolist()


def joined_rows(values: np.ndarray, delimiter: str) -> list[str]:
    """For each row of finite numbers, each of them with a delimiter before it."""
    if values.size <= _VALUES_AT_ONCE:
        return _joined(values, delimiter)
    blocks = np.array_split(values, math.ceil(values.size / _VALUES_AT_ONCE))
    with ThreadPoolExecutor(pyarrow.cpu_count()) as threads:
        parts = threads.map(_joined, blocks, itertools.repeat(delimiter))
        return list(itertools.chain.from_iterable(parts))


def _joined(values: np.ndarray, delimiter: str) -> list[str]:
    rows, width = values.shape
    shown, places = _rounded(values.ravel())
    # Arrow writes a number's shortest digits, which are now those that are wanted.
    digits = pyarrow.array(shown).cast(pyarrow.string())
    endings = pyarrow.array(_ENDINGS).take(places)
    cells = compute.binary_join_element_wise(delimiter, digits, endings, "")
    by_row = pyarrow.ListArray.from_arrays(np.arange(rows + 1) * width, cells)
    return compute.binary_join(by_row, "").to_pylist()


def _rounded(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """What stands before any exponent, and that exponent's place in the tables."""
    sizes = np.where(values == 0, 1, np.abs(values))
    places = np.floor(np.log10(sizes, dtype=float)).astype(int) - _EXPONENTS[0]
    digits = np.rint(values * _TO_DIGITS[places])
    is_carried = np.abs(digits) == 10**_DIGITS  # as when 9.999999 becomes 10
    digits[is_carried] /= 10
    places += is_carried
    return (digits * _TO_SHOWN[places]).astype("float32"), places
