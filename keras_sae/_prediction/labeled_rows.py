"""Recognising the rows whose labels an estimator trained on, so that no score counts them."""

from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from keras_sae._numerics.neighbors import nearest

_KEY_SIZE = 4  # enough to tell rows apart, and far smaller than the rows
_KEY_DECIMALS = 6
_SAME_ROW_DISTANCE = 1e-5
_SAME_VECTOR_DISTANCE = 1e-3  # an encoder's vectors differ a little from machine to machine
_OFTEN_EQUAL = 0.05  # of the labeled rows, once their copies are joined
_PREFIX = "labeled_"  # of the stored names


class LabeledRows(NamedTuple):
    """Each row is known by its key: its projection on a few random axes.

    Attributes:
        counts: How many labeled rows have each of the `keys`.
        are_often_equal: Whether rows are equal by chance, as those of a few categories are.
    """

    axes: np.ndarray
    keys: np.ndarray
    counts: np.ndarray
    tolerance: np.ndarray
    are_often_equal: np.ndarray

    @classmethod
    def of(cls, x: np.ndarray, copies: np.ndarray, has_vectors: bool) -> Self:
        """`x` has the distinct labeled rows, each of which stands for so many `copies`."""
        width = x.shape[1]
        axes = np.random.default_rng(0).normal(size=(width, _KEY_SIZE)) / width**0.5
        axes = axes.astype("float32")
        keys, groups = np.unique(_keys(x, axes), axis=0, return_inverse=True)
        counts = np.bincount(groups.ravel(), copies)
        tolerance = _SAME_VECTOR_DISTANCE if has_vectors else _SAME_ROW_DISTANCE
        are_often_equal = len(keys) < (1 - _OFTEN_EQUAL) * len(x)
        return cls(axes, keys, counts, np.array(tolerance), np.array(are_often_equal, float))

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self | None:
        if f"{_PREFIX}keys" not in arrays:
            return None
        return cls(*(arrays[_PREFIX + name] for name in cls._fields))

    def to_arrays(self) -> dict[str, np.ndarray]:
        return {_PREFIX + name: values for name, values in self._asdict().items()}

    def keys_of(self, x: np.ndarray) -> np.ndarray:
        return _keys(x, self.axes)

    def among(self, keys: np.ndarray) -> np.ndarray:
        """A mask of these rows. Each labeled row accounts for one at most, the first."""
        if not len(self.keys):
            return np.zeros(len(keys), bool)
        found = nearest(keys, self.keys, 1)
        groups = np.where(found.distances[:, 0] < self.tolerance, found.indices[:, 0], -1)
        earlier = pd.Series(groups).groupby(groups).cumcount().to_numpy()
        is_labeled = (groups >= 0) & (earlier < self.counts[groups])
        if self.are_often_equal and is_labeled.sum() < self.counts.sum():
            return np.zeros(len(keys), bool)  # only all of them together show more than chance
        return is_labeled


def _keys(x: np.ndarray, axes: np.ndarray) -> np.ndarray:
    return (x @ axes.astype(float)).round(_KEY_DECIMALS)
