"""What `fit` keeps of each column, and how a column's values become features."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from keras_sae._embedding import Embedder
from keras_sae._tables.parsing.cells import Cells
from keras_sae._utils.warnings import warn

EMBEDDED = ("text", "image")
_MOST_CATEGORIES = 50  # of one column; rarer ones count as unseen
_PERIODS_IN_DAYS = (365.2425, 7, 1)
_WILD_GAP, _MOST_WILD = 5, 0.05
# In a column that is nearly all one value, such as 0, a few others say little of their range.
_FEW_OTHERS, _BEYOND_DOUBT = 30, 1000


@dataclass
class Part:
    """One feature of a number or a date. `index` says which: see `parts_of`."""

    index: int
    mean: float
    spread: float
    has_gaps: bool


@dataclass
class Column:
    """Stored with the model. A file of format 1 has only the first five fields.

    Attributes:
        reason: Why it is left out, if it is.
        rows: How many the training table had.
        gaps: The share of those with no value.
        unseen: The share of new rows that is expected to be in none of the `categories`.
        span: The least and the greatest value.
        usual: Values beyond these two are far outside the training range.
        wild_from: Values from these two outwards were wild in training, and are drawn in to `span`.
        unit: "%", a currency, or "" for none.
        center: Of its vectors, which are then made as long as `weight`.
    """

    name: str
    kind: str
    reason: str = ""
    parts: list[Part] = field(default_factory=list)
    categories: list[str] = field(default_factory=list)
    rows: int = 0
    gaps: float = 0.0
    unseen: float = 0.0
    span: list[float] | None = None
    usual: list[float] | None = None
    wild_from: list[float] | None = None
    unit: str | None = None
    keeps_case: bool = False
    embedder: Embedder | None = None
    center: list[float] = field(default_factory=list)
    weight: float = 1.0

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        parts = [Part(**part) for part in stored.get("parts", [])]
        embedder = Embedder(**stored["embedder"]) if "embedder" in stored else None
        return replace(cls(**stored), parts=parts, embedder=embedder)

    def to_json(self) -> dict[str, Any]:
        default = asdict(Column("", ""))
        kept = {key: value for key, value in asdict(self).items() if value != default[key]}
        return {"name": self.name, **kept}

    def learn_numbers(self, values: np.ndarray, cells: Cells) -> np.ndarray:
        """Return the values, with wild ones drawn in to the range of the others."""
        known = values[~np.isnan(values)]
        self.gaps = 1 - len(known) / len(values)
        if len(known) and (is_wild := wild(values)).any():
            others = f", and {is_wild.sum() - 1} more like it" * bool(is_wild.sum() > 1)
            warn(
                f"{cells.at(int(is_wild.argmax()))}{others}, far beyond its other values. That "
                "does not set the column's scale. If it marks a missing value, name it with "
                "--missing."
            )
            self.span = [float(np.nanmin(values[~is_wild])), float(np.nanmax(values[~is_wild]))]
            self.wild_from = [
                float(np.max(known, initial=-1e300, where=known < self.span[0])),
                float(np.min(known, initial=1e300, where=known > self.span[1])),
            ]
            values = self.drawn_in(values)
        for index, part in enumerate(parts_of(values, self.kind) if len(known) else []):
            part = part[~np.isnan(part)]
            if np.ptp(part) or self.gaps:
                spread = float(part.std()) if np.ptp(part) else 1.0
                self.parts.append(Part(index, float(part.mean()), spread, bool(self.gaps)))
        if self.parts:
            low, near_low, near_high, high = np.nanquantile(values, [0, 0.05, 0.95, 1]).tolist()
            self.span = [low, high]
            is_sparse = near_low == near_high and np.sum(known != near_low) < _FEW_OTHERS
            reach = (_BEYOND_DOUBT if is_sparse else 1.5) * (high - low)
            # A long tail may well go further in the next table.
            below, above = (max(reach, 8 * tail) for tail in (near_low - low, high - near_high))
            self.usual = [
                min(low - below, float(known.min())),
                max(high + above, float(known.max())),
            ]
        return values

    def drawn_in(self, values: np.ndarray) -> np.ndarray:
        if not (self.wild_from and self.span):
            return values
        is_wild = (values <= self.wild_from[0]) | (values >= self.wild_from[1])
        return np.where(is_wild, np.clip(values, self.span[0], self.span[1]), values)

    def learn_categories(self, names: np.ndarray) -> None:
        counts = pd.Series(names).value_counts(sort=False).sort_index()
        ranked = counts.sort_values(ascending=False, kind="stable")
        if len(counts) > 1:
            self.categories = sorted(ranked.index[:_MOST_CATEGORIES])
        self.gaps = float(counts.get("", 0) / len(names))
        # Good and Turing: new values come about as often as values that were seen once.
        rare = ranked.iloc[_MOST_CATEGORIES:].sum() + (ranked.iloc[:_MOST_CATEGORIES] == 1).sum()
        self.unseen = float(rare / len(names))

    def learn_vectors(self, vectors: np.ndarray) -> None:
        present = vectors.any(1)
        self.gaps = float(1 - present.mean())
        if present.any() and np.ptp(vectors[present], axis=0).any():
            self.center = _unit(vectors[present]).mean(0, dtype=float).round(7).tolist()

    def on_sphere(self, vectors: np.ndarray) -> np.ndarray:
        """Directions from the mean, which suit pretrained vectors. A gap stays at the centre."""
        present = vectors.any(1, keepdims=True)
        return self.weight * present * _unit(_unit(vectors) - np.array(self.center, "float32"))


def wild(values: np.ndarray, gap: float = _WILD_GAP) -> np.ndarray:
    """The few values that lie several times as far from the median as any of the others.

    One of them, such as 999999 for "unknown", may fill up to half the rows if it is further out.
    """
    is_wild = _far_out(values, gap)
    ends = np.nanmin(values, initial=np.inf), np.nanmax(values, initial=-np.inf)
    if any(_MOST_WILD / 2 < np.mean(values == end) < 0.5 for end in ends):
        distinct = np.unique(values)
        is_wild |= np.isin(values, distinct[_far_out(distinct, 10 * gap)])
    return is_wild


def _far_out(values: np.ndarray, gap: float) -> np.ndarray:
    distances = np.abs(values - np.nanmedian(values))
    known = distances[~np.isnan(distances)]
    most = max(1, int(_MOST_WILD * len(known)))
    if len(known) < 10:
        return np.zeros(len(values), bool)
    top = -np.sort(np.partition(-known, most)[: most + 1])
    others = np.count_nonzero(known)
    is_few = np.arange(most) < max(1, int(_MOST_WILD * others))
    is_few &= others >= min(_FEW_OTHERS, len(known) / 3)
    gaps = np.where(is_few, gap, _BEYOND_DOUBT)
    breaks = np.flatnonzero((top[:-1] > gaps * top[1:]) & (top[1:] > 0))
    return distances >= top[breaks[-1]] if len(breaks) else np.zeros(len(values), bool)


def parts_of(values: np.ndarray, kind: str) -> list[np.ndarray]:
    """A number is itself. A date is its age, and its place in the year, the week and the day."""
    if kind == "number":
        return [values]
    angles = [2 * np.pi * (values % period).round(6) / period for period in _PERIODS_IN_DAYS]
    return [values, *(wave(angle) for angle in angles for wave in (np.sin, np.cos))]


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
