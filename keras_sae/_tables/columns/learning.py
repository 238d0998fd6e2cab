"""Reading a training table: its columns' kinds, and what must be kept of each."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from keras_sae._embedding import Embedder
from keras_sae._tables.columns import inference as _inference
from keras_sae._tables.columns import units as _units
from keras_sae._tables.columns.columns import EMBEDDED, Column
from keras_sae._tables.columns.preparation import (
    Preparation,
    Typed,
    cells_of,
    observe,
    typed_values,
)
from keras_sae._tables.io import footers as _footers
from keras_sae._tables.limits import check_width
from keras_sae._tables.parsing import categories as _categories
from keras_sae._tables.parsing.cells import Cells
from keras_sae._tables.parsing.names import matching
from keras_sae._tables.parsing.notation import Notation
from keras_sae._utils.arguments import KINDS, one_of
from keras_sae._utils.warnings import warn

_AS_KIND = {_inference.FREE_TEXT: "text", _inference.IMAGE_PATHS: "image"}


class Learnt(NamedTuple):
    preparation: Preparation
    typed: Typed  # of the kept rows
    kept: np.ndarray  # a mask of the rows that are data, not totals
    notation: Notation


def learn(
    table: pd.DataFrame,
    targets: pd.DataFrame,
    *,
    kinds: Mapping[Any, str],
    reading: Mapping[str, Any] | None,
    encoders: Mapping[str, Any],
    numeric_targets: bool,
    verbose: bool,
) -> Learnt:
    """Read a training table, once. Its `targets` help to tell its totals and its notation."""
    check_width(table.shape[1])
    if table.columns.has_duplicates:
        raise ValueError(f"Two columns are named {table.columns[table.columns.duplicated()][0]!r}.")
    for kind in encoders:
        one_of("a key of `encoders`", kind, EMBEDDED)
    is_named = all(isinstance(name, str) for name in table.columns)
    asked = {
        matching(name, table.columns, "`column_types`"): one_of(
            f"column_types[{name!r}]", kind, KINDS
        )
        for name, kind in kinds.items()
    }
    notation, attrs = Notation.of(reading), dict(table.attrs)
    notation.shown["delimiter"] = attrs.get("delimiter")
    kept = np.ones(len(table), bool)
    if is_named or (table.dtypes == "O").any():
        whole = pd.concat([table.reset_index(drop=True), targets.reset_index(drop=True)], axis=1)
        kept = ~_footers.summary_rows(whole)
        _footers.say_left_out(table.index, ~kept)
    if not kept.all():
        table, targets = table[kept], targets[kept]
    columns, cells = [], []
    for name, values in table.items():
        own = Cells(values.infer_objects(), notation.marks)
        kind, reason = (
            (asked[name], "as asked") if name in asked else _inference.infer(own, is_named)
        )
        columns.append(Column(str(name), kind, reason * (kind == "ignore")))
        cells.append(own)
    _use_text_if_alone(columns, cells, asked)
    pairs = [(column.kind, own) for column, own in zip(columns, cells, strict=True)]
    observe(notation, pairs + [("number", Cells(y)) for _, y in targets.items() if numeric_targets])
    del pairs
    typed = []
    for index, column in enumerate(columns):
        own, cells[index] = cells[index], None  # type: ignore[call-overload]  # frees its text
        if column.kind != "ignore":
            own = (
                own
                if column.kind in ("number", "date")
                else cells_of(own.values, column.kind, notation)
            )
            values = _learn_column(column, own, notation, table, encoders, verbose)
            if column.parts or column.categories or column.center:
                typed.append(values)
            else:
                columns[index] = Column(column.name, "ignore", "constant")
    if not typed:
        reasons = ", ".join(f"{column.name!r} ({column.reason})" for column in columns[:10])
        raise ValueError(f"No column is left to learn from. Left out: {reasons}")
    shown = {
        name: getattr(notation, name) or notation.shown.get(name)
        for name in ("decimal", "date_order")
    }
    writing = {
        "missing": list(notation.missing),
        "notation": shown,
        "delimiter": attrs.get("delimiter"),
        "percent": notation.percent,
    }
    preparation = Preparation(columns, writing)
    _weigh_vectors(preparation, typed)
    return Learnt(preparation, typed, kept, notation)


def _use_text_if_alone(columns: list[Column], cells: list[Cells], asked: Mapping[Any, str]) -> None:
    """Text and images need the extra and take time, so beside other columns they need a flag."""
    used = [
        i
        for i, column in enumerate(columns)
        if column.kind != "ignore" and cells[i].values.nunique() > 1
    ]
    alone = used[0] if len(used) == 1 and cells[used[0]].name not in asked else None
    if (
        alone is not None
        and columns[alone].kind == "category"
        and _inference.could_be_text(cells[alone])
    ):
        columns[alone].kind = "text"
    for index, column in enumerate(columns):
        kind = _AS_KIND.get(column.reason)
        if column.reason == "names or ids" and not used and _inference.could_be_text(cells[index]):
            kind = "text"
        if kind and not used:
            columns[index] = replace(column, kind=kind, reason="")
        elif kind:
            warn(
                f"Column {column.name!r} holds {column.reason}, and is left out. To use it, say "
                f"--column '{column.name}={kind}' (`column_types` in Python)."
            )


def _learn_column(
    column: Column,
    cells: Cells,
    notation: Notation,
    table: pd.DataFrame,
    encoders: Mapping[str, Any],
    verbose: bool,
) -> np.ndarray:
    column.rows = len(table)
    if column.kind == "category":
        column.keeps_case = notation.keeps_case(column.name)
        column.learn_categories(cells.by_row(_categories.merged(cells, column.keeps_case), ""))
    elif column.kind in EMBEDDED:
        column.embedder = Embedder.find(column.kind, encoders.get(column.kind))
    elif column.kind == "number" and (unit := _units.unit_of(cells)):
        column.unit = unit
    values = typed_values(column, cells, notation, table, verbose)
    if column.kind in EMBEDDED:
        column.learn_vectors(values)
    elif column.kind != "category":
        column.unit = column.unit or ""
        values = column.learn_numbers(values, cells)
    return values


def _weigh_vectors(preparation: Preparation, typed: Typed) -> None:
    """Each column of vectors varies as much as the numbers and categories do together."""
    if vectors := [column for column in preparation.used if column.embedder]:
        rows = slice(None, None, max(1, len(typed[0]) // 2000))
        variance = preparation.matrix(typed, rows)[:, : preparation.plain_width].var(0).sum()
        for column in vectors:
            column.weight = float(variance or len(column.center)) ** 0.5
