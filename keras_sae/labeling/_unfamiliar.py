"""Saying which new rows are unlike anything seen: how many, in what groups, and examples."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from keras_sae import _tables
from keras_sae._numerics.neighbors import nearest, roughly_nearest_others
from keras_sae._prediction import Predictor
from keras_sae._tables import FileTable
from keras_sae._utils.warnings import silenced
from keras_sae.labeling import _groups
from keras_sae.labeling._space import Space
from keras_sae.labeling._state import State

# Bounds on time and memory.
_MOST_ROWS = 2000  # that are grouped, or compared with, or judged as they are added
_MOST_GROUPS = 5  # that are listed
_EXAMPLES = 2  # of a group
_LEAST_GROUPED = 10  # fewer rows are only listed
_LONE_EXAMPLES = 3
_NEIGHBORS = 5
_LEAST_OLD_ROWS = 50
_FAMILIAR_SHARE = 0.99  # of the old rows
_ROUNDING = 1e-2


class Tally:
    """Keeps count over any number of chunks, and enough rows to say what they have in common."""

    def __init__(self) -> None:
        self.count = 0
        self._rows = 0
        self._unfamiliar: list[FileTable] = []
        self._familiar: list[FileTable] = []

    def add(self, x: FileTable, is_unfamiliar: np.ndarray, is_new: np.ndarray) -> None:
        """Rows that are not new are only compared with."""
        is_counted = is_unfamiliar & is_new
        self._rows += int(is_new.sum())
        self.count += int(is_counted.sum())
        for kept, is_own in ((self._unfamiliar, is_counted), (self._familiar, ~is_unfamiliar)):
            room = _MOST_ROWS - sum(map(len, kept))
            if room and is_own.any():
                kept.append(x.take(np.flatnonzero(is_own)[:room]))

    def summary(self, space_of: Callable[[FileTable], Space], rows: str = "rows") -> str:
        """It is "" if there is none. `rows` is what they are called."""
        if not self.count:
            return ""
        kept = sum(map(len, self._unfamiliar))
        is_grouped = kept >= _LEAST_GROUPED
        parts = self._unfamiliar + self._familiar if is_grouped else self._unfamiliar
        cells = pd.concat([part.cells for part in parts])
        with silenced():  # all there is on these rows has been said
            space = space_of(FileTable(cells, parts[0].origin))

        share = self.count / self._rows
        start = f"{self.count:,} of {self._rows:,} {rows} are unlike anything seen"
        start += f" ({share:.1%}, where 1 to 3% are usual)"
        if not is_grouped:
            examples = _examples(space, np.arange(min(kept, _LONE_EXAMPLES)), "  ")
            return "\n".join([f"{start}, such as:", *examples])
        groups = _groups.of(space, np.arange(kept), others=np.arange(kept, len(space)))
        lines = [f"{start}:" if kept == self.count else f"{start}. Among the first {kept:,}:"]
        for group in groups[:_MOST_GROUPS]:
            lines.append(f"  {len(group.rows):,} row(s): {'; '.join(group.telling) or 'such as'}")
            lines += _examples(space, _groups.typical_rows(group, space)[:_EXAMPLES], "    ")
        if others := sum(len(group.rows) for group in groups[_MOST_GROUPS:]):
            lines.append(f"  And {others:,} in smaller groups.")
        return "\n".join(lines)


def space_for(model: Predictor) -> Callable[[FileTable], Space]:
    """From some rows to their space, as this model reads them."""
    return lambda x: Space(model.read_table(x))


def of_added(state: State, count: int, model: Predictor | None, verbose: bool) -> str:
    """A summary of the project's last `count` rows: by its model, or else by its other rows."""
    rng = np.random.default_rng(0)
    first = len(state.rows) - count
    new = first + np.sort(rng.permutation(count)[:_MOST_ROWS])
    x = state.rows.table.take(np.r_[new, rng.permutation(first)[:_MOST_ROWS]])
    is_new = np.arange(len(x)) < len(new)
    is_unfamiliar = np.zeros(len(x), bool)
    with silenced():  # `fit` and `predict` say how the rows were read
        if model is None:
            space = Space.of(x, **state.arguments, verbose=verbose)
            old = np.flatnonzero(~is_new)
            is_unfamiliar[is_new] = _by_neighbors(space, np.flatnonzero(is_new), old)
        else:
            is_unfamiliar[is_new] = model.is_unfamiliar(state.rows.table.take(new))
    tally = Tally()
    tally.add(x, is_unfamiliar, is_new)
    called = "new rows" if len(new) == count else "new rows, drawn at random,"
    return tally.summary(space.of_some if model is None else space_for(model), called)


def _by_neighbors(space: Space, new: np.ndarray, old: np.ndarray) -> np.ndarray:
    """Which new rows lie further from the old ones than those do from each other."""
    if len(old) < _LEAST_OLD_ROWS:
        return np.zeros(len(new), bool)
    points = space.points(old)
    usual = roughly_nearest_others(points - points.mean(0), _NEIGHBORS).distances.mean(1)
    distances = nearest(space.points(new), points, _NEIGHBORS).distances.mean(1)
    return distances > np.quantile(usual, _FAMILIAR_SHARE) + _ROUNDING


def _examples(space: Space, rows: np.ndarray, indent: str) -> list[str]:
    index = space.cells.index
    return [f"{indent}{_tables.place(index, row)}: {_groups.gist(space, row)}" for row in rows]
