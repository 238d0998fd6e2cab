"""Columns of categories."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from keras_sae._tables.columns.base import Encoders, Oddity, Source, UsedColumn, is_beyond_chance
from keras_sae._tables.parsing import categories
from keras_sae._tables.parsing.cells import Cells
from keras_sae._tables.parsing.notation import Notation

MOST_CATEGORIES = 50  # bounds one column's width; rarer categories count as unseen
_MOST_MORE_UNSEEN = 0.1  # a rule of thumb: the expected share may double, but not rise by more


@dataclass(kw_only=True)
class CategoryColumn(UsedColumn):
    """Read as places among `categories`, or -1 for an unseen one. Its features are one-hot.

    Attributes:
        categories: The commonest, sorted. A gap is the category "".
        unseen: The share of new rows that is expected to be in none of them.
        keeps_case: Whether spellings that differ in case are different categories.
    """

    kind = "category"
    title = "Categories"

    categories: list[str] = field(default_factory=list)
    unseen: float = 0.0
    keeps_case: bool = False

    @property
    def width(self) -> int:
        return len(self.categories)

    def cells_of(self, values: pd.Series, notation: Notation) -> Cells:
        marks = [mark for mark in notation.marks if mark != "none"]  # "None" is often a category
        return Cells(values.infer_objects(), marks)

    def learn(self, cells: Cells, source: Source, encoders: Encoders) -> np.ndarray:
        cells = self.cells_of(cells.values, source.notation)
        self.keeps_case = source.notation.keeps_case(self.name)
        self._learn_categories(cells.by_row(categories.merged(cells, self.keeps_case), ""))
        return self.read(cells, source)

    def read(self, cells: Cells, source: Source) -> np.ndarray:
        return categories.positions(cells, self.categories, self.keeps_case)

    def write_features(self, places: np.ndarray, out: np.ndarray) -> None:
        """Into `out`, which holds zeros. The row of an unseen category stays so."""
        is_seen = places >= 0
        out[is_seen, places[is_seen].astype(int)] = 1

    def oddities(self, values: np.ndarray, cells: Cells) -> dict[Oddity, np.ndarray]:
        is_gap = cells.codes < 0
        return {"unseen": (values < 0) & ~is_gap, "gaps": is_gap}

    def drift_note(self, oddity: Oddity, count: int, rows: int) -> str | None:
        if oddity != "unseen":
            return super().drift_note(oddity, count, rows)
        if not self.rows and self.width >= MOST_CATEGORIES:
            return None  # format 1 kept no count of the categories that were cut off
        expected = min(2 * self.unseen, self.unseen + _MOST_MORE_UNSEEN)
        if is_beyond_chance(count, rows, expected):
            return "a category that `fit` did not see"
        return None

    def _learn_categories(self, names: np.ndarray) -> None:
        counts = pd.Series(names).value_counts(sort=False).sort_index()
        ranked = counts.sort_values(ascending=False, kind="stable")
        kept = ranked.iloc[:MOST_CATEGORIES]
        cut_off = ranked.iloc[MOST_CATEGORIES:]
        if len(counts) > 1:
            self.categories = sorted(kept.index)
        self.rows = len(names)
        self.gaps = float(counts.get("", 0) / len(names))
        # Good and Turing: new values come about as often as values that were seen once.
        self.unseen = float((cut_off.sum() + (kept == 1).sum()) / len(names))
