"""What a member is, before and after it is fitted."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from keras_sae._utils import arrays

# A fitted member: from prepared rows to logits, or to standardised targets.
Scorer: TypeAlias = Callable[[np.ndarray], np.ndarray]

# Bounds on the time and memory of one fit of a shallow member.
_MOST_LABELS = 10_000
_MOST_VALUES = 2**24


class Member(ABC):
    """A kind of model, which can be fitted again and again on some labels of the same rows.

    Args:
        x: All training rows.
        row_weights: Their sample weights, if they have any.

    Attributes:
        follows_class_shares: Whether its scores suit the classes' shares of all rows as they are.
            Otherwise they suit the labels' shares, and are shifted.
    """

    follows_class_shares = False

    def __init__(self, x: np.ndarray, row_weights: np.ndarray | None = None) -> None:
        self._x = x
        self._row_weights = row_weights

    @abstractmethod
    def fit(self, rows: np.ndarray, y: np.ndarray) -> Scorer:
        """`rows` are positions, in random order, and `y` has their one-hot labels or targets."""

    def held_out_scores(self, rows: np.ndarray, y: np.ndarray, held_out: np.ndarray) -> np.ndarray:
        """The scores of the rows at `held_out`, after a fit on `rows`."""
        scorer = self.fit(rows, y)
        return np.concatenate([scorer(part) for part in arrays.slices(self._x[held_out])])


class ShallowMember(Member):
    """A member that is solved outside Keras, in float64.

    Args:
        sample: Some of the rows, labeled or not, in random order. The member uses only as many
            columns of `x` as this has.
    """

    def __init__(
        self, x: np.ndarray, sample: np.ndarray, row_weights: np.ndarray | None = None
    ) -> None:
        super().__init__(x, row_weights)
        self._sample = sample

    def fit(self, rows: np.ndarray, y: np.ndarray) -> Scorer:
        most = min(_MOST_LABELS, _MOST_VALUES // self._x.shape[1])
        columns = self._sample.shape[1]
        rows = rows[:most]
        row_weights = None if self._row_weights is None else self._row_weights[rows]
        scorer = self._solve(self._x[rows, :columns].astype(float), y[:most], row_weights)
        return lambda x: scorer(x[:, :columns])

    @abstractmethod
    def _solve(self, x: np.ndarray, y: np.ndarray, row_weights: np.ndarray | None) -> Scorer:
        """Fit to these labeled rows."""
