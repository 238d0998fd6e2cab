"""Looking through a project's rows with no fit: searching, grouping, finding and drafting."""

import threading
from collections.abc import Iterable

import numpy as np
import pandas as pd

from keras_sae._numerics import geometry
from keras_sae._utils.arguments import positive_int
from keras_sae._utils.warnings import option
from keras_sae.labeling import _draft, _finding, _groups, _remaining
from keras_sae.labeling._draft import Draft
from keras_sae.labeling._finding import Finder
from keras_sae.labeling._pool import Pool
from keras_sae.labeling._space import Space
from keras_sae.labeling._state import State

_MOST_SEARCHED_FOR = 1000  # rows that a search may be like
_MAPPED_ROWS = 1500
_MOST_PERPLEXITY = 30


class Exploring:
    """It keeps the rows' `Space` while they, and the way that they are read, stay the same.

    Attributes:
        pool: The latest that `read_pool` gave.
    """

    def __init__(self, verbose: bool) -> None:
        self.pool: Pool | None = None
        self._verbose = verbose
        self._cached: tuple[str, Space] | None = None
        self._reading = threading.Lock()  # so that two threads do not embed the same rows

    def space(self, state: State) -> Space:
        with self._reading:
            if self._cached and self._cached[0] == state.rows_key:
                return self._cached[1]
            if len(state.rows) < 2:
                raise ValueError(f"The table has {len(state.rows)} row(s).")
            space = Space.of(state.rows.table, **state.arguments, verbose=self._verbose)
            self._cached = (state.rows_key, space)
        return space

    def read_pool(self, state: State, most_rows: int) -> Pool:
        with self._reading:
            if not (self.pool and self.pool.serves(state, most_rows)):
                self.pool = Pool(state, most_rows, self._verbose)
            return self.pool

    def draft(self, state: State) -> Draft | None:
        """On the pool that has been read, if that is of these rows."""
        pool = self.pool
        return _draft.of(state, pool) if pool and pool.is_of(state) else None

    def map(self, state: State) -> pd.DataFrame:
        from sklearn.manifold import TSNE

        space = self.space(state)
        rng = np.random.default_rng(state.settings.seed)
        rows = np.sort(rng.permutation(np.flatnonzero(~space.has_no_point))[:_MAPPED_ROWS])
        points = space.points(rows)
        if space.preparation.is_wide:
            points = geometry.principal_directions(points)
        plane = np.pad(points, [(0, 0), (0, 1)])[:, :2]
        if points.shape[1] > 2 and len(np.unique(points, axis=0)) > 3:
            perplexity = min(_MOST_PERPLEXITY, (len(rows) - 1) / 3)
            plane = TSNE(perplexity=perplexity, random_state=0).fit_transform(points)
        plane = (plane - plane.min(0)) / np.maximum(np.ptp(plane, axis=0), 1e-9)
        return pd.DataFrame(plane, state.rows.cells.index[rows], ["x", "y"])

    def found(self, state: State, name: object, count: int) -> np.ndarray:
        """The positions of the rows to label next, in a search for this class."""
        count = _finding.checked_count(count)
        return self._finder(state, name).chosen(state.is_open, count)

    def audited(self, state: State, name: object, count: int) -> tuple[np.ndarray, np.ndarray]:
        """The positions of an audit that favours this class's likely rows, and their ranks."""
        ranked = self._finder(state, name).ranked(state.is_open)
        rng = np.random.default_rng([state.settings.seed, len(ranked)])
        ranks = _remaining.drawn_ranks(len(ranked), count, rng)
        return ranked[ranks], ranks

    def groups(self, state: State, count: int | None) -> pd.DataFrame:
        if count is not None and positive_int("count", count) > _groups.MOST_GROUPS:
            raise ValueError(f"{option('count')} can be {_groups.MOST_GROUPS} at most.")
        space = self.space(state)
        groups = _groups.of(space, np.arange(len(space)), count)
        return _groups.as_frame(groups, space, state.rows.cells.index)

    def similarities(self, state: State, text: str | None, like: Iterable[object]) -> pd.Series:
        """By position, of each row to the text, or of each other row to the nearest of `like`."""
        asked = state.positions_of(like)
        if (text is None) == (not len(asked)):
            raise ValueError(f"Search either by a text, or for rows {option('like')} others.")
        if text is not None and not (isinstance(text, str) and text.strip()):
            raise ValueError(f"The text to search by must have words. Received: {text!r}")
        if len(asked) > _MOST_SEARCHED_FOR:
            raise ValueError(f"{option('like')} takes {_MOST_SEARCHED_FOR:,} rows at most.")
        space = self.space(state)
        rows = np.arange(len(space))
        if text is None:
            found = [space.similarities(block, asked).max(1) for block in space.blocks(rows)]
            similarities = pd.Series(np.concatenate(found)).drop(asked)
            return similarities[np.isfinite(similarities)]
        if not space.takes_words:
            raise ValueError(
                f"These rows have no free text or photo to search by words. Use {option('like')}."
            )
        return pd.Series(space.likeness([text], rows)[:, 0])[~space.has_no_point]

    def _finder(self, state: State, name: object) -> Finder:
        if state.task == "regression" or len(state.settings.targets) > 1:
            raise ValueError(
                f"{option('find')} takes a project with one column of classes or tags."
            )
        if not state.is_open.any():
            raise ValueError("Every row has a label already, or was skipped.")
        is_labeled = state.is_teaching
        is_found = is_labeled & state.has_class(name)
        known = state.items.unique().tolist()
        takes_others = state.settings.takes_other_classes
        sought = _finding.sought(name, state.classes, known, is_labeled, is_found, takes_others)
        return Finder(self.space(state), sought, np.random.default_rng(state.settings.seed))
