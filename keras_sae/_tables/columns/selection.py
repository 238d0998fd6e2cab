"""Letting the labels say what counts: free text, its sentences and encoders, and dates.

Scores are those of `dependence.distance_correlation_score`. The limits are rules of thumb.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from keras_sae._numerics import copies
from keras_sae._numerics.dependence import distance_correlation_score
from keras_sae._tables.columns.base import Column, Encoders, IgnoredColumn, Source, UsedColumn
from keras_sae._tables.columns.embedded import EmbeddedColumn
from keras_sae._tables.columns.inference import FREE_TEXT_REASON
from keras_sae._tables.columns.learning import LearnedTable
from keras_sae._tables.columns.numeric import DateColumn
from keras_sae._tables.columns.preparation import Preparation
from keras_sae._tables.columns.texts import TextColumn
from keras_sae._tables.parsing.cells import Cells
from keras_sae._utils.warnings import column_as, silenced, warn

_IDLE = "no bearing on the labels"
_MOST_LABELS = 600  # a score's time grows with their square
_MOST_SCORED_COLUMNS = 50  # more are scored together only
_COUNTS = 3.0  # chance passes this for one column in fifty, at worst
_CLEARLY_COUNTS = 5.0
_MAY_COUNT = 1.0
_ENOUGH_LABELS = 40  # from so many, a text that mattered would at least reach `_MAY_COUNT`


class _Evidence:
    """A sample of the labels, without copies, against which columns are scored."""

    def __init__(self, learned: LearnedTable, known: np.ndarray, y: np.ndarray) -> None:
        self._preparation = learned.preparation
        self._typed = learned.typed
        labeled = np.flatnonzero(known)
        distinct = copies.first_rows(self._preparation.copy_groups(self._typed, labeled))
        sample = np.random.default_rng(0).permutation(distinct)[:_MOST_LABELS]
        self.rows = labeled[sample]
        self._y = y[sample].astype(float)
        if y.dtype != bool:  # regression targets, each in its own unit
            self._y /= np.maximum(self._y.std(0), 1e-12)

    def of_used(self, places: list[int]) -> float:
        """The joint score of these columns among the used ones."""
        if not places:
            return 0.0
        columns: list[Column] = [self._preparation.used[place] for place in places]
        typed = [self._typed[place] for place in places]
        return self._score(Preparation(columns, {}).matrix(typed, self.rows))

    def of_each(self, places: list[int]) -> dict[int, float]:
        if len(places) > _MOST_SCORED_COLUMNS:
            return dict.fromkeys(places, 0.0)
        return {place: self.of_used([place]) for place in places}

    def of_text(self, values: pd.Series, source: Source, encoders: Encoders) -> float:
        """Of a column that is not used yet. Only the sample's texts are embedded."""
        if len(self.rows) < 2:
            return 0.0
        column = TextColumn(str(values.name))
        cells = column.cells_of(values.iloc[self.rows], source.notation)
        with silenced():  # they come again if it is used
            vectors = column.learn(cells, source, encoders)
        if attending := column.attending(cells, np.arange(len(self.rows)), self._y):
            column = attending
            vectors = column.learn_anew(cells, source)
        if not column.width:
            return 0.0
        return self._score(Preparation([column], {}).matrix([vectors], slice(None)))

    def attending(self, column: TextColumn, cells: Cells) -> TextColumn | None:
        return column.attending(cells, self.rows, self._y)

    def weighed(self, column: EmbeddedColumn, vectors: np.ndarray) -> EmbeddedColumn:
        return column.weighed(vectors[self.rows], self._y)

    def _score(self, x: np.ndarray) -> float:
        return distance_correlation_score(x, self._y)


def with_columns_that_count(
    learned: LearnedTable, known: np.ndarray, y: np.ndarray, encoders: Encoders, verbose: bool
) -> LearnedTable:
    """`y` has one-hot labels, tags or targets for the `known` rows."""
    if _free_texts(learned.preparation):
        learned = _with_free_text(learned, _Evidence(learned, known, y), encoders, verbose)
    if learned.preparation.has_text:
        learned = _attending(learned, known, y, verbose)
    if any(isinstance(c, EmbeddedColumn | DateColumn) for c in learned.preparation.used):
        learned = _without_idle_columns(learned, known, y)
    return learned


def with_encoders_weighed(learned: LearnedTable, known: np.ndarray, y: np.ndarray) -> LearnedTable:
    """Where a column has several encoders, those count more that explain the labels better."""
    if not learned.preparation.has_vectors:
        return learned
    evidence = _Evidence(learned, known, y)
    columns = list(learned.preparation.columns)
    for position, vectors in zip(learned.preparation.positions, learned.typed, strict=True):
        if isinstance(column := columns[position], EmbeddedColumn):
            columns[position] = evidence.weighed(column, vectors)
    return learned._replace(preparation=replace(learned.preparation, columns=columns))


def with_all_texts(learned: LearnedTable, encoders: Encoders, verbose: bool) -> LearnedTable:
    """With no labels to go by, every column of free text is used, and no column is left out."""
    if not _free_texts(learned.preparation):
        return learned
    no_labels = _Evidence(learned, np.zeros(len(learned.table), bool), np.zeros((0, 1), bool))
    learned = _with_free_text(learned, no_labels, encoders, verbose)
    learned.preparation.weigh_vectors(learned.typed)
    return learned


def _free_texts(preparation: Preparation) -> list[int]:
    """The positions of those that stand beside other columns, and so are not used yet."""
    return [
        position
        for position, column in enumerate(preparation.columns)
        if isinstance(column, IgnoredColumn) and column.reason == FREE_TEXT_REASON
    ]


def _with_free_text(
    learned: LearnedTable, evidence: _Evidence, encoders: Encoders, verbose: bool
) -> LearnedTable:
    preparation = learned.preparation
    source = Source(learned.notation, verbose)
    columns = list(preparation.columns)
    typed = dict(zip(preparation.positions, learned.typed, strict=True))
    candidates = _free_texts(preparation)
    try:
        for position in _texts_that_count(learned, candidates, evidence, source, encoders):
            column = TextColumn(columns[position].name, is_optional=True)
            cells = Cells(learned.table.iloc[:, position])
            typed[position] = column.learn(cells, source, encoders)
            columns[position] = column
        cause = "the labels do not seem to depend on it"
    except (ImportError, OSError) as error:  # the other columns can do without an encoder
        cause = f"it cannot be embedded ({error})"

    for position in candidates:
        if position not in typed:
            name = columns[position].name
            warn(
                f"Column {name!r} holds free text, and is left out, since {cause}. To insist on "
                f"it, say {column_as(name, 'text')}."
            )
    values = [typed[position] for position in sorted(typed)]
    return learned._replace(preparation=replace(preparation, columns=columns), typed=values)


def _texts_that_count(
    learned: LearnedTable,
    candidates: list[int],
    evidence: _Evidence,
    source: Source,
    encoders: Encoders,
) -> list[int]:
    """In doubt a text is used, unless something else clearly explains the labels."""
    quiet = source._replace(verbose=False)
    scores = {i: evidence.of_text(learned.table.iloc[:, i], quiet, encoders) for i in candidates}
    used = list(range(len(learned.preparation.used)))
    best = max(evidence.of_used(used), *evidence.of_each(used).values(), *scores.values())
    if best > _CLEARLY_COUNTS:
        least = _COUNTS
    elif len(evidence.rows) >= _ENOUGH_LABELS:
        least = _MAY_COUNT
    else:
        return candidates
    return [position for position, score in scores.items() if score > least]


def _attending(
    learned: LearnedTable, known: np.ndarray, y: np.ndarray, verbose: bool
) -> LearnedTable:
    """With long texts read by the sentences that decide their labels, where they have such."""
    source = Source(learned.notation, verbose)
    columns = list(learned.preparation.columns)
    typed = list(learned.typed)
    for place, position in enumerate(learned.preparation.positions):
        column = columns[position]
        if not isinstance(column, TextColumn):
            continue
        cells = column.cells_of(learned.table.iloc[:, position], learned.notation)
        if not column.has_long_texts(cells, np.flatnonzero(known)):
            continue
        if attending := _Evidence(learned, known, y).attending(column, cells):
            columns[position] = attending
            typed[place] = attending.learn_anew(cells, source)
    return learned._replace(preparation=replace(learned.preparation, columns=columns), typed=typed)


def _without_idle_columns(learned: LearnedTable, known: np.ndarray, y: np.ndarray) -> LearnedTable:
    """Beside vectors, a column without a say is left out. Alone, such a date stops aging."""
    preparation = learned.preparation
    used = preparation.used
    dates = [i for i, column in enumerate(used) if isinstance(column, DateColumn)]
    vectors = [i for i, column in enumerate(used) if isinstance(column, EmbeddedColumn)]
    others = [i for i in range(len(used)) if i not in {*dates, *vectors}]
    changed: dict[int, Column] = {}
    if dates or others:
        evidence = _Evidence(learned, known, y)
        idle = [place for place, score in evidence.of_each(dates).items() if score < _COUNTS]
        if vectors:
            idle += _idle_beside_vectors(evidence, others, vectors)
            changed = {place: IgnoredColumn(used[place].name, _IDLE) for place in idle}
        else:
            changed = {place: _without_aging(used[place]) for place in idle}

    columns = list(preparation.columns)
    for place, column in changed.items():
        columns[preparation.positions[place]] = column
    preparation = replace(preparation, columns=columns)
    left_out = {place for place, column in changed.items() if isinstance(column, IgnoredColumn)}
    typed = [values for place, values in enumerate(learned.typed) if place not in left_out]
    preparation.weigh_vectors(typed)
    return learned._replace(preparation=preparation, typed=typed)


def _idle_beside_vectors(evidence: _Evidence, plain: list[int], vectors: list[int]) -> list[int]:
    """Columns that are weak alone may count together, and too few labels rule none out."""
    if not len(evidence.rows):
        return plain
    if evidence.of_used(vectors) < _COUNTS or evidence.of_used(plain) > _COUNTS:
        return []
    return [place for place, score in evidence.of_each(plain).items() if score < _COUNTS]


def _without_aging(column: UsedColumn) -> UsedColumn:
    assert isinstance(column, DateColumn)
    return replace(column, extrapolates=False)
