"""What is in a pile of rows: its groups, what tells each from the others, and typical rows."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from keras_sae import _tables
from keras_sae._numerics import clusters, geometry, summaries
from keras_sae._numerics.neighbors import SquaredDistances
from keras_sae.labeling._showing import shortened, shown
from keras_sae.labeling._space import Space

MOST_GROUPS = 200
_TYPICAL_ROWS = 3
_MOST_DESCRIBED = 5000  # rows of a group, and of the others, that its description goes by
_MOST_WORDS = 6
_MOST_COLUMNS = 3
_LONGEST_VALUE = 40  # characters
# Rules of thumb, for what is worth naming.
_LEAST_WORD_SHARE = 0.1  # of the group's rows
_LEAST_WORD_RATIO = 2  # of that share to the other rows'
_LEAST_SHIFT = 0.5  # of a number's mean, in deviations
_LEAST_CATEGORY_GAIN = 0.25  # of its share
_LEAST_ROWS_BESIDE_VECTORS = 20  # in fewer, some column differs by chance


class Group(NamedTuple):
    """`rows` are positions, the most typical first."""

    rows: np.ndarray
    telling: list[str]


def of(
    space: Space, rows: np.ndarray, count: int | None = None, others: np.ndarray | None = None
) -> list[Group]:
    """The groups of these rows, the largest first, each compared with `others` or all the rest."""
    rng = np.random.default_rng(0)
    is_void = space.has_no_point[rows]
    groups = [Group(rows[is_void], ["(blank)"])] if is_void.any() else []
    if not is_void.all():
        describer = _Describer(space, np.arange(len(space)) if others is None else others, rng)
        members = _members(space, rows[~is_void], count, rng)
        groups += [Group(own, describer.telling(own)) for own in members]
    return sorted(groups, key=lambda group: -len(group.rows))


def _members(
    space: Space, rows: np.ndarray, count: int | None, rng: np.random.Generator
) -> list[np.ndarray]:
    """Of each group, the nearest to its centre first."""
    sample = space.points(rng.permutation(rows)[: clusters.MOST_ROWS])
    is_wide = space.preparation.is_wide
    ids = clusters.of(geometry.principal_directions(sample) if is_wide else sample, count)
    centers = SquaredDistances(summaries.means(sample, ids))

    owners = []
    distances = []
    for block in space.blocks(rows):
        squared = centers.of(space.points(block))
        owners.append(squared.argmin(1))
        distances.append(squared.min(1))
    nearest_first = np.argsort(np.concatenate(distances), kind="stable")
    by_owner = pd.Series(rows[nearest_first]).groupby(np.concatenate(owners)[nearest_first])
    return [own.to_numpy() for _, own in by_owner]


def as_frame(groups: list[Group], space: Space, ids: pd.Index) -> pd.DataFrame:
    """What `Project.groups` gives."""
    typical = [typical_rows(group, space) for group in groups]
    columns = {
        "size": [len(group.rows) for group in groups],
        "telling": ["; ".join(group.telling) for group in groups],
        "example": [gist(space, rows[0]) for rows in typical],
        "typical": [ids[rows].tolist() for rows in typical],
        "rows": [ids[group.rows].tolist() for group in groups],
    }
    return pd.DataFrame(columns, pd.RangeIndex(1, len(groups) + 1, name="group"))


def typical_rows(group: Group, space: Space) -> np.ndarray:
    """No two of them are copies."""
    first = group.rows[:_MOST_DESCRIBED]
    return first[~space.cells.iloc[first].astype("str").duplicated().to_numpy()][:_TYPICAL_ROWS]


def gist(space: Space, row: int, length: int = 100) -> str:
    """A row's text, or else its first cells, on one short line."""
    if space.preparation.has_text:
        (text,) = space.texts(np.array([row]))
    else:
        cells = space.cells.iloc[[row]].astype(object).iloc[0].dropna()
        parts = [f"{name}: {shown(value)}" for name, value in cells.iloc[:length].items()]
        text = shown(cells.iloc[0]) if len(parts) == 1 else ", ".join(parts)
    return shortened(text, length)


class _Describer:
    """Compares a group's rows with a sample of the others."""

    def __init__(self, space: Space, others: np.ndarray, rng: np.random.Generator) -> None:
        self._space = space
        self._rng = rng
        self._sample = rng.permutation(others)[:_MOST_DESCRIBED]
        self._words = self._words_of(self._sample)
        self._features = self._plain_features(self._sample)

    def telling(self, group: np.ndarray) -> list[str]:
        is_other = ~np.isin(self._sample, group)
        if not is_other.any():
            return []
        rows = self._rng.permutation(group)[:_MOST_DESCRIBED]
        found = _telling_words(self._words_of(rows), self._words[is_other])
        if not self._space.takes_words or len(rows) >= _LEAST_ROWS_BESIDE_VECTORS:
            found += self._telling_columns(rows, is_other)
        return found

    def _words_of(self, rows: np.ndarray) -> pd.Series:
        """Each row's distinct words, less the commonest English ones."""
        from sklearn.feature_extraction.text import CountVectorizer

        if not self._space.preparation.has_text:
            return pd.Series([()] * len(rows))
        split = CountVectorizer(stop_words="english").build_analyzer()
        return pd.Series([sorted(set(split(text))) for text in self._space.texts(rows)])

    def _plain_features(self, rows: np.ndarray) -> np.ndarray:
        width = self._space.preparation.plain_width
        parts = [self._space.features(block)[:, :width] for block in self._space.blocks(rows)]
        return np.concatenate([np.zeros((0, width), "float32"), *parts])

    def _telling_columns(self, rows: np.ndarray, is_other: np.ndarray) -> list[str]:
        preparation = self._space.preparation
        own = self._plain_features(rows)
        others = self._features[is_other]
        shifts = pd.Series(own.mean(0) - others.mean(0))
        found = []
        for place, of_column in shifts.groupby(preparation.columns_of_features()):
            cells = self._space.cells.iloc[:, place]
            sides = (cells.iloc[rows], cells.iloc[self._sample[is_other]])
            if preparation.used[place].kind == "category":
                found.append(_telling_category(*sides))
            else:
                first = of_column.index[0]  # the number itself, or the date's age
                found.append(_telling_number(*sides, own[:, first], others[:, first]))
        strongest = sorted((pair for pair in found if pair[0] >= 1), reverse=True)
        return [text for _, text in strongest[:_MOST_COLUMNS]]


def _telling_words(own: pd.Series, others: pd.Series) -> list[str]:
    """Those that are in many of the group's rows, and in far fewer of the others."""
    counts = own.explode().dropna().value_counts()
    shares = counts[counts >= min(2, len(own))] / len(own)
    usual = others.explode().value_counts().reindex(shares.index, fill_value=0)
    ratios = shares / ((usual + 1) / (len(others) + 1))
    is_telling = (shares >= _LEAST_WORD_SHARE) & (ratios >= _LEAST_WORD_RATIO)
    return (shares * np.log(ratios))[is_telling].nlargest(_MOST_WORDS).index.tolist()


def _telling_category(own: pd.Series, others: pd.Series) -> tuple[float, str]:
    """How telling the column is, from 1 on for worth naming, and what it tells."""
    shares, usual = (
        cells.astype("str").fillna("").value_counts(normalize=True) for cells in (own, others)
    )
    usual = usual.reindex(shares.index, fill_value=0)
    gains = shares - usual
    best = gains.idxmax()
    value = shortened(best, _LONGEST_VALUE) or "blank"
    text = f"{own.name} = {value} ({shares[best]:.0%}, elsewhere {usual[best]:.0%})"
    return gains[best] / _LEAST_CATEGORY_GAIN, text


def _telling_number(
    own: pd.Series, others: pd.Series, values: np.ndarray, other_values: np.ndarray
) -> tuple[float, str]:
    """The same for a number or a date. The values are the cells', standardised."""
    shift = values.mean() - other_values.mean()
    middle = _median_cell(own, values)
    usual = _median_cell(others, other_values)
    if middle == usual:
        text = f"{own.name} {'higher' if shift > 0 else 'lower'} in some rows"
    else:
        text = f"{own.name} about {middle} (elsewhere {usual})"
    return abs(shift) / _LEAST_SHIFT, text


def _median_cell(cells: pd.Series, values: np.ndarray) -> str:
    """Of those that are filled."""
    in_order = cells.iloc[np.argsort(values, kind="stable")]
    filled = in_order[_tables.Cells(in_order).codes >= 0]
    return shortened(filled.iloc[len(filled) // 2], _LONGEST_VALUE) if len(filled) else "blank"
