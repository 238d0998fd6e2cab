"""Recognising the rows whose labels an estimator trained on, so that no score counts them.

A row's key is its projection on a few fixed axes, which rounding hardly moves. The key would give a
narrow row away, so only a salted hash of the grid cell that holds it is stored. All of that is
stored format.
"""

import hashlib
import itertools
import secrets
import struct
from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple, Self

import numpy as np

_KEY_SIZE = 4  # enough to tell rows apart
_KEY_DECIMALS = 6
_SAME_ROW_DISTANCE = 1e-5  # along each axis
# In units of the features. An encoder's vectors differ a little from machine to machine.
_SAME_VECTOR_DISTANCE = 1e-3
_CELL_WIDTH = 3  # in such distances; from 2 on, a key is near at most two cells along an axis
_HASH_BYTES = 8
_OFTEN_EQUAL = 0.05  # of the labeled rows, once their copies are joined


class LabeledRows(NamedTuple):
    """The hashes of the labeled rows.

    Attributes:
        counts: How many labeled rows have each hash.
        tolerance: How far a row's key may move.
        are_often_equal: Whether rows are equal by chance, as those of a few categories are.
    """

    axes: np.ndarray
    salt: str
    counts: dict[str, int]
    tolerance: float
    are_often_equal: bool

    @classmethod
    def of(cls, x: np.ndarray, copies: np.ndarray, has_vectors: bool) -> Self:
        """`x` has the distinct labeled rows, each of which stands for so many `copies`."""
        axes = _axes(x.shape[1])
        keys = x @ axes
        distinct = len(np.unique(keys.round(_KEY_DECIMALS), axis=0))
        are_often_equal = distinct < (1 - _OFTEN_EQUAL) * len(x)
        tolerance = _SAME_ROW_DISTANCE
        if has_vectors and x.any():
            tolerance = _SAME_VECTOR_DISTANCE * float(np.sqrt(np.square(x).mean()))
        return cls.of_keys(keys, copies, axes, tolerance, are_often_equal)

    @classmethod
    def of_keys(
        cls,
        keys: np.ndarray,
        copies: np.ndarray,
        axes: np.ndarray,
        tolerance: float,
        are_often_equal: bool,
    ) -> Self:
        salt = secrets.token_hex(16)
        counts: Counter[str] = Counter()
        for cell, count in zip(_cells(keys, tolerance), copies, strict=True):
            counts[_hash(cell, salt)] += int(count)
        return cls(axes, salt, dict(sorted(counts.items())), tolerance, are_often_equal)

    @classmethod
    def from_json(cls, stored: Any, width: int) -> Self:
        return cls(_axes(width), **stored)

    def to_json(self) -> dict[str, Any]:
        return {name: value for name, value in self._asdict().items() if name != "axes"}

    def keys_of(self, x: np.ndarray) -> np.ndarray:
        return x @ self.axes.astype(float)

    def among(self, keys: np.ndarray) -> np.ndarray:
        """A mask of the rows with these keys. Each labeled row accounts for one at most."""
        unclaimed = Counter(self.counts)
        is_labeled = np.zeros(len(keys), bool)
        lowest = _cells(keys - self.tolerance, self.tolerance)
        highest = _cells(keys + self.tolerance, self.tolerance)
        for row, (low, high) in enumerate(zip(lowest, highest, strict=True)):
            near_cells = itertools.product(*map(set, zip(low, high, strict=True)))
            hashes = (_hash(cell, self.salt) for cell in near_cells)
            if found := next((hashed for hashed in hashes if unclaimed[hashed]), None):
                unclaimed[found] -= 1
                is_labeled[row] = True
        if self.are_often_equal and unclaimed.total():
            return np.zeros(len(keys), bool)  # only all of them together show more than chance
        return is_labeled


def _axes(width: int) -> np.ndarray:
    """NumPy keeps the draws of `RandomState` the same in every release."""
    return np.random.RandomState(0).normal(size=(width, _KEY_SIZE)) / width**0.5


def _cells(keys: np.ndarray, tolerance: float) -> list[list[int]]:
    return np.floor(keys.astype(float) / (_CELL_WIDTH * tolerance)).astype("int64").tolist()


def _hash(cell: Iterable[int], salt: str) -> str:
    content = struct.pack(f"<{_KEY_SIZE}q", *cell)
    return hashlib.blake2b(content, digest_size=_HASH_BYTES, key=salt.encode()).hexdigest()
