"""A sample of rows that arrive in parts."""

import random

import numpy as np

from keras_sae._inputs._rows import Inputs
from keras_sae._utils import arrays


class Reservoir:
    """A uniform sample of up to `size` rows: those that drew the smallest random keys.

    Attributes:
        rows: The sample so far, or None while it is empty.
    """

    def __init__(self, size: int) -> None:
        self._size = size
        self._keys = np.empty(0)
        self._rng = np.random.default_rng(random.getrandbits(64)) if size else None
        self.rows: Inputs | None = None

    def add(self, rows: Inputs) -> None:
        if self._rng is None:
            return
        keys = np.concatenate([self._keys, self._rng.random(arrays.row_count(rows))])
        if self.rows is not None:
            rows = arrays.map_inputs(lambda old, new: np.concatenate([old, new]), self.rows, rows)
        kept = np.argsort(keys)[: self._size]
        self._keys = keys[kept]
        self.rows = arrays.take(rows, kept)
