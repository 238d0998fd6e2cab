"""Reading a training table: its columns' kinds, and what must be kept of each."""

from collections import deque
from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from keras_sae._tables.columns import categorical, inference
from keras_sae._tables.columns.base import Column, Encoders, IgnoredColumn, Source, UsedColumn
from keras_sae._tables.columns.embedded import ImageColumn
from keras_sae._tables.columns.preparation import Preparation, Reading, Typed, observe
from keras_sae._tables.columns.texts import TextColumn
from keras_sae._tables.frames import FileTable, as_table, check_size, has_column_names, origin_of
from keras_sae._tables.parsing.cells import Cells
from keras_sae._tables.parsing.names import matching
from keras_sae._tables.parsing.notation import Notation
from keras_sae._utils.arguments import KINDS, one_of

ColumnTypes: TypeAlias = Mapping[Any, str]  # the kinds that a user asks for, by name or number
_MOST_NAMED = 10  # columns, in a message


class LearnedTable(NamedTuple):
    """What `learn` found, and the training rows as it read them."""

    preparation: Preparation
    typed: Typed
    notation: Notation
    table: pd.DataFrame  # as it was given

    def identities(self, rows: np.ndarray) -> np.ndarray:
        """Features by which these rows are known again, on any machine."""
        used = self.table.iloc[:, self.preparation.positions]
        return self.preparation.identities(used, self.typed, self.notation, rows)


def learn(
    table: pd.DataFrame,
    targets: pd.DataFrame,
    *,
    kinds: ColumnTypes,
    notation: Notation,
    encoders: Encoders,
    numeric_targets: bool,
    verbose: bool,
    finds_outliers: bool = False,
    has_class_names: bool = False,
) -> LearnedTable:
    """Read a training table, once. Its `targets` help to tell its notation."""
    _check(table, encoders)
    asked = _asked_kinds(kinds, table.columns)

    cells = deque(Cells(values.infer_objects(), notation.marks) for _, values in table.items())
    columns = inference.choose_columns(list(cells), asked, has_column_names(table))
    observe(notation, list(zip(columns, cells, strict=True)), _numbers_in(targets, numeric_targets))
    source = Source(notation, verbose, finds_outliers, has_class_names)
    columns, typed = _learn_columns(columns, cells, source, encoders)

    categorical.share_width(columns)
    preparation = Preparation.of(columns, notation)
    preparation.weigh_vectors(typed)
    return LearnedTable(preparation, typed, notation, table)


def learn_unlabeled(
    rows: pd.DataFrame | FileTable,
    kinds: ColumnTypes | None,
    reading: Reading | None,
    encoders: Encoders | None,
    verbose: bool,
    finds_outliers: bool = False,
) -> LearnedTable:
    """The same for a table with no targets."""
    table = as_table(rows, least_rows=2)
    return learn(
        table,
        table.iloc[:, :0],
        kinds=kinds or {},
        notation=Notation.of(reading, origin_of(rows)),
        encoders=encoders or {},
        numeric_targets=False,
        verbose=verbose,
        finds_outliers=finds_outliers,
    )


def kinds_of(table: pd.DataFrame, kinds: ColumnTypes, reading: Reading | None) -> dict[str, str]:
    """The kind that `learn` chooses for each column, before it reads any."""
    marks = Notation.of(reading).marks
    cells = [Cells(values.infer_objects(), marks) for _, values in table.items()]
    asked = _asked_kinds(kinds, table.columns)
    columns = inference.choose_columns(cells, asked, has_column_names(table))
    return {column.name: column.kind for column in columns}


def _check(table: pd.DataFrame, encoders: Encoders) -> None:
    check_size(table.shape[1])
    if table.columns.has_duplicates:
        raise ValueError(f"Two columns are named {table.columns[table.columns.duplicated()][0]!r}.")
    for kind in encoders:
        one_of("a key of `encoders`", kind, (TextColumn.kind, ImageColumn.kind))


def _asked_kinds(kinds: ColumnTypes, names: pd.Index) -> dict[Hashable, str]:
    """The same, checked, and under the names that the table has."""
    asked = {}
    for name, kind in kinds.items():
        column = matching(name, names, "`column_types`")
        asked[column] = one_of(f"column_types[{name!r}]", kind, KINDS)
    return asked


def _numbers_in(targets: pd.DataFrame, are_numeric: bool) -> list[Cells]:
    if not are_numeric:
        return []
    return [Cells(values) for _, values in targets.items()]


def _learn_columns(
    columns: list[Column], cells: deque[Cells], source: Source, encoders: Encoders
) -> tuple[list[Column], Typed]:
    """The columns, with constant ones left out, and the used ones' values.

    It empties `cells` as it goes, which frees each column's text.
    """
    learned: list[Column] = []
    typed = []
    for column in columns:
        if not isinstance(column, UsedColumn):
            cells.popleft()
            learned.append(column)
            continue
        values = column.learn(cells.popleft(), source, encoders)
        if column.width:
            learned.append(column)
            typed.append(values)
        else:
            learned.append(IgnoredColumn(column.name, "constant"))
    if not typed:
        reasons = [f"{c.name!r} ({c.reason})" for c in learned if isinstance(c, IgnoredColumn)]
        shown = ", ".join(reasons[:_MOST_NAMED])
        raise ValueError(f"No column is left to learn from. Left out: {shown}")
    return learned, typed
