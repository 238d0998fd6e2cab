"""Looking through a project's rows with no model: searching, grouping, and finding a class."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from keras_sae._utils.arguments import positive_int
from keras_sae._utils.warnings import option
from keras_sae.labeling import _finding, _groups, _remaining
from keras_sae.labeling._finding import Finder
from keras_sae.labeling._space import Space
from keras_sae.labeling._state import State

_MOST_SEARCHED_FOR = 1000  # rows that a search may be like


class Exploring:
    """It keeps the rows' `Space` while they, and the way that they are read, stay the same."""

    def __init__(self, verbose: bool) -> None:
        self._verbose = verbose
        self._cached: tuple[State, Space] | None = None

    def space(self, state: State) -> Space:
        if self._cached:
            earlier, space = self._cached
            if earlier.rows is state.rows and earlier.arguments == state.arguments:
                return space
        if len(state.rows) < 2:
            raise ValueError(f"The table has {len(state.rows)} row(s).")
        space = Space.of(state.rows.table, **state.arguments, verbose=self._verbose)
        self._cached = (state, space)
        return space

    def found(self, state: State, name: object, count: int) -> np.ndarray:
        """The positions of the rows to label next, in a search for this class."""
        count = _finding.checked_count(count)
        return self._finder(state, name).chosen(_are_open(state), count)

    def audited(self, state: State, name: object, count: int) -> tuple[np.ndarray, np.ndarray]:
        """The positions of an audit that favours this class's likely rows, and their ranks."""
        ranked = self._finder(state, name).ranked(_are_open(state))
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
        if not _are_open(state).any():
            raise ValueError("Every row has a label already, or was skipped.")
        # An audit that steered the next labels would no longer be independent of the model.
        is_labeled = state.is_labeled & ~(state.is_audit | state.is_test)
        is_found = is_labeled & state.has_class(name)
        known = state.items.unique().tolist()
        sought = _finding.sought(name, state.classes, known, is_labeled, is_found)
        return Finder(self.space(state), sought, np.random.default_rng(state.settings.seed))


def _are_open(state: State) -> np.ndarray:
    return ~(state.is_labeled | state.is_shown)
