"""The rows that a draft works on: a small table whole, and a sample of a large one."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from keras_sae._numerics import geometry
from keras_sae.labeling import _suggesting
from keras_sae.labeling._space import Space
from keras_sae.labeling._state import State

if TYPE_CHECKING:
    from keras_sae._numerics.propagation import Propagation

MOST_ROWS = _suggesting.MOST_ROWS
_MOST_LABELS = 5000  # beside the unlabeled rows


class Pool:
    """Making one reads its rows, and embeds their texts or photos.

    Attributes:
        rows: Their positions, in order.
        space: Of those rows alone.
    """

    def __init__(self, state: State, most_rows: int, verbose: bool) -> None:
        self._most_rows = most_rows
        self._rows_key = state.rows_key
        self.rows = np.sort(np.concatenate(_sample(state, most_rows)))
        if len(self.rows) < 2:
            raise ValueError(f"The table has {len(self.rows)} row(s).")
        self.space = Space.of(state.rows.table.take(self.rows), **state.arguments, verbose=verbose)

    def is_of(self, state: State) -> bool:
        """Whether the project's rows, and the way that they are read, are still the same."""
        return self._rows_key == state.rows_key

    def serves(self, state: State, most_rows: int) -> bool:
        """Whether it also has the labels, and half of the open rows, that a new one would have."""
        if not self.is_of(state):
            return False
        labeled, open_rows = _sample(state, most_rows)
        is_held = np.isin(open_rows, self.rows)
        is_large_enough = is_held.all() or most_rows <= self._most_rows
        has_labels = np.isin(labeled, self.rows).all()
        return bool(has_labels and is_large_enough and 2 * is_held.sum() >= len(open_rows))

    @cached_property
    def points(self) -> np.ndarray:
        """Coordinates in which near rows are alike."""
        points = self.space.points(np.arange(len(self.rows)))
        return geometry.principal_directions(points) if self.space.preparation.is_wide else points

    @cached_property
    def plain_points(self) -> np.ndarray:
        """By the numbers, dates and categories alone."""
        return self.space.plain_points(np.arange(len(self.rows)))

    @cached_property
    def propagation(self) -> "Propagation":
        from keras_sae._numerics.propagation import Propagation  # it imports scikit-learn

        return Propagation(self.space.points(np.arange(len(self.rows))))


def _sample(state: State, most_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Labeled rows, those in bulk last, and unlabeled ones. A larger sample holds a smaller."""
    order = np.random.default_rng(state.settings.seed).permutation(len(state.rows))
    most_rows = min(most_rows, _suggesting.MOST_CELLS // state.rows.cells.shape[1])
    labeled = order[state.is_teaching[order]]
    labeled = labeled[np.argsort(state.is_bulk[labeled], kind="stable")]
    return labeled[:_MOST_LABELS], order[state.is_open[order]][:most_rows]
