"""Honest probabilities for the unlabeled rows that the network of a wide table trained on.

The network is confident of every pseudo-label, right or wrong, and those rows are often the very
ones that the user wants sorted. So they are recognised, and get at most their teacher's confidence.
"""

from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np

from keras_sae._numerics.calibration import with_confidence_capped
from keras_sae._numerics.neighbors import nearest

_KEY_SIZE = 4  # enough to tell rows apart, and far smaller than the rows
_SAME_ROW_DISTANCE = 1e-3  # an encoder's vectors differ a little from machine to machine
_STORED_NAMES = ("taught_axes", "taught_keys", "taught_sureness")  # of the fields, in their order


class PseudoLabeledRows(NamedTuple):
    """Each row is known by its key: its projection on a few random axes."""

    axes: np.ndarray
    keys: np.ndarray
    confidence: np.ndarray

    @classmethod
    def of(cls, x: np.ndarray, confidence: np.ndarray, rng: np.random.Generator) -> Self:
        width = x.shape[1]
        axes = (rng.normal(size=(width, _KEY_SIZE)) / width**0.5).astype("float32")
        return cls(axes, x @ axes, confidence)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self | None:
        if _STORED_NAMES[0] not in arrays:
            return None
        return cls(*(arrays[name] for name in _STORED_NAMES))

    def to_arrays(self) -> dict[str, np.ndarray]:
        return dict(zip(_STORED_NAMES, self, strict=True))

    def capped(self, x: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
        """Other rows stay as they are, and so does every row's likeliest class."""
        found = nearest(x @ self.axes, self.keys, 1)
        is_known = found.distances[:, 0] < _SAME_ROW_DISTANCE
        caps = np.where(is_known, self.confidence[found.indices[:, 0]], np.inf)
        return with_confidence_capped(probabilities, caps)
