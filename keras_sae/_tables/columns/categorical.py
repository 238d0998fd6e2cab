"""Columns of categories."""

import hashlib
import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from keras_sae._tables.columns.base import (
    Column,
    Encoders,
    Oddity,
    Source,
    UsedColumn,
    is_beyond_chance,
)
from keras_sae._tables.parsing import categories
from keras_sae._tables.parsing.cells import Cells
from keras_sae._tables.parsing.notation import Notation

MOST_NAMED = 50  # categories of a column; of rarer ones only hashes are kept
# Bounds on the features of those rarer ones.
_MOST_RARE_WIDTH = 256
_MOST_RARE_WIDTH_OF_TABLE = 1024
_LEAST_RARE_WIDTH = 16
_MOST_MORE_UNSEEN = 0.1  # a rule of thumb: the expected share may double, but not rise by more


@dataclass(kw_only=True)
class CategoryColumn(UsedColumn):
    """Read as places among `categories` and then `rare`, or -1 for an unseen one.

    Its features are one-hot. Where the rare ones outnumber theirs, each has a random direction.

    Attributes:
        categories: The commonest, sorted. A gap is the category "".
        rare: A hash of each of the others.
        rare_width: How many features those have.
        unseen: The share of new rows that is expected to be in none of them.
        keeps_case: Whether spellings that differ in case are different categories.
        shares: Each of `categories`' rounded share of the training rows. Empty before format 11.
    """

    kind = "category"
    title = "Categories"

    categories: list[str] = field(default_factory=list)
    rare: list[str] = field(default_factory=list)
    rare_width: int = 0
    unseen: float = 0.0
    keeps_case: bool = False
    shares: list[float] = field(default_factory=list)

    @property
    def width(self) -> int:
        return len(self.categories) + self.rare_width

    def cells_of(self, values: pd.Series, notation: Notation) -> Cells:
        marks = [mark for mark in notation.marks if mark != "none"]  # "None" is often a category
        return Cells(values.infer_objects(), marks)

    def learn(self, cells: Cells, source: Source, encoders: Encoders) -> np.ndarray:
        cells = self.cells_of(cells.values, source.notation)
        self.keeps_case = source.notation.keeps_case(self.name)
        self._learn_categories(cells.by_row(categories.merged(cells, self.keeps_case), ""))
        return self.read(cells, source)

    def read(self, cells: Cells, source: Source) -> np.ndarray:
        return categories.positions(cells, self.categories, self.keeps_case, self._rare_places)

    def write_features(self, places: np.ndarray, out: np.ndarray) -> None:
        """Into `out`, which holds zeros. The row of an unseen category stays so."""
        named = len(self.categories)
        is_coded = (places >= named) & (len(self.rare) > self.rare_width)
        is_one_hot = (places >= 0) & ~is_coded
        out[is_one_hot, places[is_one_hot].astype(int)] = 1
        if is_coded.any():
            out[is_coded, named:] = _directions(places[is_coded], self.rare_width)

    def mean_features(self) -> np.ndarray:
        """Of the training rows, roughly."""
        named = len(self.categories)
        return np.r_[self.shares or np.full(named, 1 / max(named, 1)), np.zeros(self.rare_width)]

    def oddities(self, values: np.ndarray, cells: Cells) -> dict[Oddity, np.ndarray]:
        is_gap = cells.codes < 0
        return {"unseen": (values < 0) & ~is_gap, "gaps": is_gap}

    def drift_note(self, oddity: Oddity, count: int, rows: int) -> str | None:
        if oddity != "unseen":
            return super().drift_note(oddity, count, rows)
        if not self.rows and self.width >= MOST_NAMED:
            return None  # format 1 kept no count of the categories that were cut off
        expected = min(2 * self.unseen, self.unseen + _MOST_MORE_UNSEEN)
        if is_beyond_chance(count, rows, expected):
            return "a category that `fit` did not see"
        return None

    @cached_property
    def _rare_places(self) -> dict[str, int]:
        return {key: place for place, key in enumerate(self.rare, len(self.categories))}

    def _learn_categories(self, names: np.ndarray) -> None:
        counts = pd.Series(names).value_counts(sort=False).sort_index()
        ranked = counts.sort_values(ascending=False, kind="stable").index.tolist()
        if "" in ranked[MOST_NAMED:]:  # a gap is found by no hash
            ranked.sort(key=bool)
        if len(counts) > 1:
            self.categories = sorted(ranked[:MOST_NAMED])
            self.shares = (counts[self.categories] / len(names)).round(3).tolist()
        self.rare = categories.hashes(ranked[MOST_NAMED:], ranked, self.keeps_case)
        self.rare_width = min(len(self.rare), _MOST_RARE_WIDTH)
        self.rows = len(names)
        self.gaps = float(counts.get("", 0) / len(names))
        # Good and Turing: new values come about as often as values that were seen once.
        self.unseen = float((counts == 1).sum() / len(names))


def share_width(columns: Iterable[Column]) -> None:
    """Narrow the columns with rare categories, if together they are too wide."""
    with_rare = [c for c in columns if isinstance(c, CategoryColumn) and c.rare]
    if sum(column.rare_width for column in with_rare) <= _MOST_RARE_WIDTH_OF_TABLE:
        return
    most = max(_LEAST_RARE_WIDTH, _MOST_RARE_WIDTH_OF_TABLE // len(with_rare))
    for column in with_rare:
        column.rare_width = min(column.rare_width, most)


def _directions(places: np.ndarray, width: int) -> np.ndarray:
    """Of length 1, with the signs of each place's hash. Stored models depend on them."""
    distinct, inverse = np.unique(places, return_inverse=True)
    size = math.ceil(width / 8)
    digests = b"".join(hashlib.shake_128(b"%d" % place).digest(size) for place in distinct.tolist())
    bits = np.unpackbits(np.frombuffer(digests, "uint8").reshape(-1, size), axis=1)[:, :width]
    return np.where(bits, 1, -1).astype("float32")[inverse] / width**0.5
