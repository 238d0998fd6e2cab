"""A table's rows as points and as words, in which to search and to group them."""

from collections.abc import Iterator
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
import scipy  # which imports `sparse` on first use, so that a prediction is spared it

from keras_sae import _tables
from keras_sae._embedding import for_captions
from keras_sae._numerics.dependence import distance_correlation_score
from keras_sae._numerics.geometry import in_metric, unit_length
from keras_sae._numerics.neighbors import SquaredDistances
from keras_sae._prediction.fitted import rows_at_once
from keras_sae._tables import Encoders, LearnedTable

_SCALE_ROWS = 2000  # about so many tell the columns' mean and spread
_VALUES_A_ROW = 2000  # that a caller may hold beside its features, such as similarities
_MANY_COLUMNS = 50  # a table with so many is not searched for blank rows
_WORD_WEIGHT = 0.5  # of the words that a row shares with a text, beside 1 for their meaning
_COLUMNS_COUNT = 3.0  # as a `distance_correlation_score`, from which they join a text or a photo
_MOST_SCORED_ROWS = 1500  # that score's time grows with their square


class Space:
    """Near points are alike. Two rows' squared distance is about 2 on average.

    Attributes:
        preparation: How the columns were read.
        cells: Those of the columns that are used.
    """

    def __init__(
        self, learned: LearnedTable, encoders: Encoders | None = None, verbose: bool = False
    ) -> None:
        self.preparation = learned.preparation
        self.cells = learned.table.iloc[:, self.preparation.positions]
        self._learned = learned
        self._encoders = encoders or {}
        self._verbose = verbose

    @classmethod
    def of(
        cls,
        rows: pd.DataFrame | _tables.FileTable,
        column_types: _tables.ColumnTypes | None = None,
        reading: _tables.Reading | None = None,
        encoders: Encoders | None = None,
        verbose: bool = False,
    ) -> Self:
        """It depends on no label, so one serves a whole project."""
        learned = _tables.learn_unlabeled(rows, column_types, reading, encoders, verbose)
        return cls(_tables.with_all_texts(learned, encoders or {}, verbose), encoders, verbose)

    def __len__(self) -> int:
        return len(self.cells)

    @property
    def takes_words(self) -> bool:
        """Whether the rows have texts or photos, which words can describe."""
        return self.preparation.has_vectors

    @cached_property
    def is_blank(self) -> np.ndarray:
        return are_blank(self.cells)

    @cached_property
    def has_no_point(self) -> np.ndarray:
        """Whether a row is blank, or among texts or photos has none that can be read."""
        if not self.takes_words:
            return self.is_blank
        vectors = [values for values in self._learned.typed if values.ndim == 2]
        return ~np.any([values.any(1) for values in vectors], axis=0)

    def of_some(self, rows: _tables.FileTable) -> "Space":
        """Of some of its rows, which are known by their index."""
        learned = self._learned
        positions = learned.table.index.get_indexer(rows.cells.index)
        typed = [values[positions] for values in learned.typed]
        return Space(learned._replace(typed=typed, table=rows.cells), self._encoders)

    def blocks(self, rows: np.ndarray, beside: int = _VALUES_A_ROW) -> Iterator[np.ndarray]:
        """These positions, as many at a time as fit in memory `beside` so many values each."""
        size = rows_at_once(self.preparation.width + beside)
        return (rows[start : start + size] for start in range(0, len(rows), size))

    def features(self, rows: np.ndarray) -> np.ndarray:
        return self.preparation.matrix(self._learned.typed, rows)

    def points(self, rows: np.ndarray) -> np.ndarray:
        """Beside texts or photos, other columns do not count."""
        if not self.preparation.has_vectors:
            return self.plain_points(rows)
        return unit_length(self.features(rows)[:, self.preparation.plain_width :])

    def similarities(self, rows: np.ndarray, others: np.ndarray) -> np.ndarray:
        """Of each row to each of the others: 1 for a copy, about 0 at random, or minus infinity."""
        squared = SquaredDistances(self.points(others)).of(self.points(rows)).clip(0)
        is_void = self.has_no_point[rows, None] | self.has_no_point[others]
        return np.where(is_void, -np.inf, 1 - squared / 2)

    def plain_points(self, rows: np.ndarray) -> np.ndarray:
        """By the numbers, dates and categories alone."""
        mean, spread = self._plain_scale
        return (self._plain(rows) - mean) / spread

    def do_columns_count(self, rows: np.ndarray, y: np.ndarray) -> bool:
        """Whether these rows' labels depend on numbers and categories that stand beside vectors."""
        if not (self.takes_words and self.preparation.plain_width):
            return False
        x = self.plain_points(rows[:_MOST_SCORED_ROWS])
        return distance_correlation_score(x, y[:_MOST_SCORED_ROWS]) > _COLUMNS_COUNT

    def words(self, rows: np.ndarray) -> "scipy.sparse.csr_array":
        """The TF-IDF of each row's words and pairs of words. It has no columns without a text."""
        if not self.preparation.has_text:
            return scipy.sparse.csr_array((len(rows), 0), dtype="float32")
        return self._vocabulary.of_rows[rows]

    def texts(self, rows: np.ndarray | slice) -> list[str]:
        """Each row's texts as one."""
        is_text = [column.kind == "text" for column in self.preparation.used]
        cells = self.cells.iloc[rows, is_text].astype("str").fillna("")
        return [" ".join(row) for row in cells.to_numpy(object)]

    def likeness(self, texts: list[str], rows: np.ndarray) -> np.ndarray:
        """How well each text describes each of these rows, in a column a text."""
        if not self.preparation.has_text:
            embedder = for_captions(_tables.presets_for("image", self._encoders))
            return _tables.captions.likeness(self._learned, rows, texts, embedder, self._verbose)
        start = self.preparation.plain_width
        asked = unit_length(self.preparation.rows_of_texts(texts)[:, start:])
        by_meaning = np.concatenate([self.points(block) @ asked.T for block in self.blocks(rows)])
        by_words = (self.words(rows) @ self._vocabulary.of(texts).T).toarray()
        return (by_meaning + _WORD_WEIGHT * by_words) / (1 + _WORD_WEIGHT)

    def _plain(self, rows: np.ndarray) -> np.ndarray:
        x = self.features(rows)
        if self.preparation.has_vectors:
            return x[:, : self.preparation.plain_width]
        return in_metric(x, self.preparation.metric())

    @cached_property
    def _plain_scale(self) -> tuple[np.ndarray, float]:
        x = self._plain(np.arange(0, len(self), 1 + len(self) // _SCALE_ROWS))
        return x.mean(0), float(np.sqrt(x.var(0).sum())) or 1.0

    @cached_property
    def _vocabulary(self) -> "_Vocabulary":
        return _Vocabulary(self.texts(slice(None)))


def are_blank(cells: pd.DataFrame) -> np.ndarray:
    """A row with nothing in it gives a person nothing to go by."""
    if cells.shape[1] >= _MANY_COLUMNS:
        return np.zeros(len(cells), bool)
    is_blank = np.ones(len(cells), bool)
    for _, values in cells.items():
        is_blank &= (values.isna() | values.isin([""])).to_numpy()
    return is_blank


class _Vocabulary:
    """Words are hashed, so that memory grows with the texts and not with their variety."""

    def __init__(self, texts: list[str]) -> None:
        from sklearn.feature_extraction.text import HashingVectorizer, TfidfTransformer

        self._counter = HashingVectorizer(
            ngram_range=(1, 2), alternate_sign=False, norm=None, dtype=np.float32
        )
        self._weighting = TfidfTransformer(sublinear_tf=True)
        self.of_rows = scipy.sparse.csr_array(
            self._weighting.fit_transform(self._counter.transform(texts))
        )

    def of(self, texts: list[str]) -> "scipy.sparse.csr_array":
        return scipy.sparse.csr_array(self._weighting.transform(self._counter.transform(texts)))
