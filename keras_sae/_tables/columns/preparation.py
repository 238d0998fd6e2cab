"""From a table to typed columns, and from those to the matrix that the model takes."""

import itertools
import textwrap
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self, TypeAlias, TypeVar

import numpy as np
import pandas as pd

from keras_sae._numerics import copies
from keras_sae._tables.columns import bulk, kinds
from keras_sae._tables.columns.base import Column, Encoders, IgnoredColumn, Source, UsedColumn
from keras_sae._tables.columns.categorical import CategoryColumn
from keras_sae._tables.columns.drift import Drift
from keras_sae._tables.columns.embedded import EmbeddedColumn, check_all_used
from keras_sae._tables.columns.numeric import DateColumn, NumberColumn, NumericColumn
from keras_sae._tables.columns.texts import TextColumn
from keras_sae._tables.frames import Origin
from keras_sae._tables.parsing.cells import Cells, listed
from keras_sae._tables.parsing.notation import Notation

Typed: TypeAlias = list[np.ndarray]  # for each used column: floats, categories' places, or vectors
Reading: TypeAlias = Mapping[str, object]  # the estimators' argument, which `Notation.of` checks
_Kind = TypeVar("_Kind", bound=UsedColumn)

_WIDE = 100  # a rule of thumb: from so many numbers on, a row is treated like a vector
_ONE_UNIT_RATIO = 5  # another: in one unit, the median spread is within this factor of a large one
_RARELY = 0.01  # as a share of the rows
_VARIANCE_ROWS = 2000  # about so many are enough to estimate the features' variance


@dataclass
class Preparation:
    """All that is learned of a training table. It is stored with the model.

    The matrix has numbers and dates first, then their gaps' flags, the categories and the vectors.

    Attributes:
        columns: One for each column of the training table, in its order.
        writing: That table's marks for "missing", its "notation", "delimiter" and "percent".
        used: The columns that are not left out.
        positions: Their places among `columns`.
        width: The number of features.
        plain_width: The number of those before the vectors.
    """

    columns: list[Column]
    writing: dict[str, Any]

    def __post_init__(self) -> None:
        used = {i: c for i, c in enumerate(self.columns) if isinstance(c, UsedColumn)}
        self.used = list(used.values())
        self.positions = list(used)
        self._numeric = _of_class(self.used, NumericColumn)  # type: ignore[type-abstract]
        self._categorical = _of_class(self.used, CategoryColumn)
        self._embedded = _of_class(self.used, EmbeddedColumn)
        self._scaler = bulk.Scaler([p for column in self._numeric.values() for p in column.parts])
        self.plain_width = self._scaler.width + sum(c.width for c in self._categorical.values())
        self.width = self.plain_width + sum(c.width for c in self._embedded.values())

    @classmethod
    def of(cls, columns: list[Column], notation: Notation) -> Self:
        """Of columns that have learned from a table, whose `notation` is settled."""
        writing = {
            "missing": list(notation.missing),
            "notation": {
                "decimal": notation.decimal or notation.shown.get("decimal"),
                "date_order": notation.date_order or notation.shown.get("date_order"),
            },
            "delimiter": notation.shown.get("delimiter"),
            "percent": notation.percent,
        }
        return cls(columns, writing)

    @classmethod
    def from_json(cls, columns: list[dict[str, Any]], writing: dict[str, Any]) -> Self:
        return cls([kinds.from_json(column) for column in columns], writing)

    def to_json(self) -> dict[str, Any]:
        return {"writing": self.writing, "columns": [kinds.to_json(c) for c in self.columns]}

    @cached_property
    def of_used(self) -> Self:
        """The same for a table that has only the used columns."""
        return replace(self, columns=list(self.used))

    @property
    def kinds(self) -> dict[str, str]:
        return {column.name: column.kind for column in self.columns}

    @property
    def left_out(self) -> dict[str, str]:
        """Each ignored column's reason."""
        return {c.name: c.reason for c in self.columns if isinstance(c, IgnoredColumn)}

    def describe(self) -> str:
        """A line for each kind, with the names of its columns."""
        lines = []
        for cls in kinds.CLASSES.values():
            names = [column.description for column in self.columns if isinstance(column, cls)]
            if names:
                text = f"{cls.title}: {listed(names, cls.most_listed)}"
                line = textwrap.fill(text, 100, initial_indent="  ", subsequent_indent="    ")
                lines.append(line)
        return "\n".join(lines)

    @property
    def is_wide(self) -> bool:
        """Whether its rows are vectors, or have as many numbers as vectors do."""
        return self.has_vectors or len(_of_class(self.used, NumberColumn)) >= _WIDE

    @property
    def has_vectors(self) -> bool:
        return bool(self._embedded)

    @property
    def has_text(self) -> bool:
        return any(isinstance(column, TextColumn) for column in self._embedded.values())

    @property
    def optional(self) -> list[str]:
        """The names of the columns that a table may lack."""
        return [column.name for column in self.used if column.is_optional]

    def copy_groups(self, typed: Typed, rows: np.ndarray) -> np.ndarray:
        """An id for each of these rows, which only its copies have too."""
        if not len(rows):
            return np.zeros(0, int)
        columns = [typed[place][rows] for place in self._numeric | self._categorical]
        has_vector = np.zeros(len(rows), bool)
        for place in self._embedded:
            vectors = typed[place][rows]
            columns.append(copies.of_vectors(vectors))
            has_vector |= vectors.any(1)
        return copies.groups(columns, has_vector)

    def rows_of_texts(self, texts: list[str]) -> np.ndarray:
        """The features of rows that have one text in each text column, and nothing else."""
        x = np.zeros((len(texts), self.width), "float32")
        start = self.plain_width
        for column in self._embedded.values():
            if isinstance(column, TextColumn):
                column.write_features(column.vectors(texts), x[:, start : start + column.width])
            start += column.width
        return x

    def columns_of_features(self) -> np.ndarray:
        """For each feature before the vectors, its column's place among `used`."""
        numeric = self._numeric.items()
        scaled = [place for place, column in numeric for _ in column.parts]
        flags = [place for place, column in numeric for part in column.parts if part.has_gaps]
        coded = [place for place, column in self._categorical.items() for _ in range(column.width)]
        return np.array([*scaled, *flags, *coded], int)

    def columns_of_all_features(self) -> np.ndarray:
        """The same, with the vectors' features too."""
        embedded = [place for place, column in self._embedded.items() for _ in range(column.width)]
        return np.r_[self.columns_of_features(), embedded].astype(int)

    def are_off_center(self, typed: Typed, rows: np.ndarray) -> np.ndarray:
        """A mask of these rows: whether a text or a photo is far from the training rows' mean."""
        is_off = np.zeros(len(rows), bool)
        for place, column in self._embedded.items():
            is_off |= column.are_off_center(typed[place][rows])
        return is_off

    def mean_features(self) -> np.ndarray:
        """Of a usual training row. Numbers and vectors are centred, and it has no gap."""
        means = np.zeros(self.width)
        for column, span in zip(self._categorical.values(), self.category_spans(), strict=True):
            means[span] = column.mean_features()
        return means

    def closed_category_spans(self) -> list[slice]:
        """Those of the `category_spans` whose columns hardly ever have a new category."""
        spans = zip(self._categorical.values(), self.category_spans(), strict=True)
        return [span for column, span in spans if column.unseen < _RARELY]

    def category_spans(self) -> list[slice]:
        """Where each category column's features are."""
        return _spans(self._categorical.values(), self._scaler.width)

    def vector_spans(self) -> list[slice]:
        """Where the features of each column of texts or photos are."""
        return _spans(self._embedded.values(), self.plain_width)

    def metric(self) -> np.ndarray:
        """A factor for each feature, under which near rows are alike."""
        metric = np.ones(self.width, "float32")
        if self._embedded:
            metric[: self.plain_width] = 0
        elif self.is_wide:
            spreads = self._scaler.spreads
            large = np.quantile(spreads, 0.95)
            if np.median(spreads) > large / _ONE_UNIT_RATIO:
                # Columns in one unit, such as pixels: standardising would magnify the quiet ones.
                metric[: len(spreads)] = np.minimum(spreads / large, 1)
        return metric

    def weigh_vectors(self, typed: Typed) -> None:
        """Make each column of vectors vary as much as the other features of these rows together."""
        if not self._embedded:
            return
        step = max(1, len(typed[0]) // _VARIANCE_ROWS)
        plain = self.matrix(typed, slice(None, None, step))[:, : self.plain_width]
        variance = plain.var(0).sum()
        for column in self._embedded.values():
            column.match_variance(variance)

    def with_encoders(self, encoders: Encoders) -> Self:
        """The same, with its pretrained encoders looked for under these names."""
        if not encoders:
            return self
        columns = [column.with_encoders(encoders) for column in self.columns]
        check_all_used(encoders, columns)
        return self if columns == self.columns else replace(self, columns=columns)

    def notation_for(self, origin: Origin, reading: Reading | None) -> Notation:
        """A file like the training file is written as that was, unless it shows otherwise."""
        given = Notation.of(reading, origin)
        shown = dict(given.shown)
        if origin.delimiter in (None, self.writing["delimiter"]):
            shown |= {name: value for name, value in self.writing["notation"].items() if value}
        return replace(
            given,
            shown=shown,
            missing=[*self.writing["missing"], *given.missing],
            percent=given.percent or self.writing["percent"],
        )

    def read(
        self, table: pd.DataFrame, notation: Notation, drift: Drift, verbose: bool = False
    ) -> Typed:
        """Read new rows, and count their drift. `table` has the used columns, in their order."""
        drift.add_rows(len(table))
        typed = bulk.read_plain_numbers(self.used, table, notation)
        unread = {
            position: column.cells_of(table.iloc[:, position], notation)
            for position, column in enumerate(self.used)
            if position not in typed
        }
        observe(notation, [(self.used[position], cells) for position, cells in unread.items()])
        source = Source(notation, verbose)
        for position, cells in unread.items():
            column = self.used[position]
            typed[position] = column.read(cells, source)
            drift.add_column(column, typed[position], cells)
        return [typed[position] for position in range(len(self.used))]

    def matrix(self, typed: Typed, rows: np.ndarray | slice) -> np.ndarray:
        """The features of these rows."""
        values = [column[rows] for column in typed]
        x = np.zeros((len(values[0]), self.width), "float32")
        unscaled = []
        for position, numeric in self._numeric.items():
            unscaled += numeric.features(values[position])
        start = self._scaler.width
        self._scaler.write_features(unscaled, x[:, :start])
        for position, column in (self._categorical | self._embedded).items():
            column.write_features(values[position], x[:, start : start + column.width])
            start += column.width
        return x

    def identities(
        self, table: pd.DataFrame, typed: Typed, notation: Notation, rows: np.ndarray
    ) -> np.ndarray:
        """Their features, with signatures in place of vectors that depend on the CPU.

        `table` has the used columns.
        """
        x = self.matrix(typed, rows)
        for (place, column), span in zip(self._embedded.items(), self.vector_spans(), strict=True):
            if column.is_quick:
                cells = column.cells_of(table.iloc[rows, place], notation)
                signatures = column.signatures(cells, Source(notation, False))
                # As large as the features were, to which a key's tolerance is scaled.
                x[:, span] = 0
                x[:, span][:, : signatures.shape[1]] = column.weight * signatures
        return x

    def matrices(self, typed: Typed, rows: np.ndarray, size: int) -> Iterator[np.ndarray]:
        """The same, `size` rows at a time. No rows give one empty matrix."""
        for start in range(0, max(len(rows), 1), size):
            yield self.matrix(typed, rows[start : start + size])


def observe(
    notation: Notation, columns: list[tuple[Column, Cells]], targets: Iterable[Cells] = ()
) -> None:
    """Let `notation` see all numbers and dates first: one column may settle another's doubt."""
    numbers = [cells for column, cells in columns if isinstance(column, NumberColumn)]
    dates = [cells for column, cells in columns if isinstance(column, DateColumn)]
    notation.observe([*numbers, *targets], dates)


def _spans(columns: Iterable[UsedColumn], start: int) -> list[slice]:
    edges = itertools.accumulate((column.width for column in columns), initial=start)
    return [slice(*pair) for pair in itertools.pairwise(edges)]


def _of_class(columns: Iterable[UsedColumn], cls: type[_Kind]) -> dict[int, _Kind]:
    """Those of this class, by their position."""
    return {position: column for position, column in enumerate(columns) if isinstance(column, cls)}
