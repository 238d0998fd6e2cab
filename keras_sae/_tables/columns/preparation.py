"""From a table to typed columns, and from those to the matrix that the model takes."""

import os
import textwrap
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from keras_sae._tables.columns import units as _units
from keras_sae._tables.columns.columns import EMBEDDED, Column, parts_of
from keras_sae._tables.columns.drift import Drift
from keras_sae._tables.parsing import categories as _categories
from keras_sae._tables.parsing import dates as _dates
from keras_sae._tables.parsing import numbers as _numbers
from keras_sae._tables.parsing.cells import Cells, listed
from keras_sae._tables.parsing.notation import Notation

_WIDE = 100
_TITLES = {
    "number": "Numbers",
    "category": "Categories",
    "date": "Dates",
    "text": "Text",
    "image": "Images",
    "ignore": "Left out",
}
Typed = list[np.ndarray]  # for each used column: floats, categories' places, or vectors


def as_table(X: Any, least_rows: int) -> pd.DataFrame:
    from sklearn.utils import check_array

    X = X.to_pandas() if hasattr(X, "to_pandas") else X
    is_flat = (
        isinstance(X, pd.Series | list | np.ndarray)
        and len(X)
        and isinstance(next(iter(X)), str | os.PathLike)
    )
    if is_flat:  # texts, or paths
        X = pd.DataFrame({0: pd.Series(X, dtype=object)})
    if not isinstance(X, pd.DataFrame):
        has_text = isinstance(X, list) and any(
            isinstance(cell, str) for row in X if isinstance(row, list | tuple) for cell in row
        )
        options = {"dtype": None, "ensure_all_finite": False, "ensure_min_samples": least_rows}
        X = pd.DataFrame(check_array(np.array(X, object) if has_text else X, **options), copy=False)
    elif len(X) < least_rows:
        raise ValueError(f"X has {len(X)} rows, but needs at least {least_rows}.")
    return X


@dataclass
class Preparation:
    """Stored with the model.

    Attributes:
        columns: One for each column of the training table, in its order.
        writing: That table's marks for "missing", its "notation" and its "delimiter".
    """

    columns: list[Column]
    writing: dict[str, Any]

    def __post_init__(self) -> None:
        self.used = [column for column in self.columns if column.kind != "ignore"]
        self.positions = [i for i, column in enumerate(self.columns) if column.kind != "ignore"]
        parts = [part for column in self.used for part in column.parts]
        self._means, self._spreads = (
            np.array([getattr(p, n) for p in parts]) for n in ("mean", "spread")
        )
        self._flagged = np.flatnonzero([part.has_gaps for part in parts])
        self.plain_width = (
            len(parts) + len(self._flagged) + sum(len(c.categories) for c in self.used)
        )
        self.width = self.plain_width + sum(len(column.center) for column in self.used)

    @classmethod
    def from_json(cls, columns: list[dict[str, Any]], writing: dict[str, Any]) -> "Preparation":
        return cls(list(map(Column.from_json, columns)), writing)

    def to_json(self) -> dict[str, Any]:
        return {"writing": self.writing, "columns": [column.to_json() for column in self.columns]}

    @property
    def kinds(self) -> dict[str, str]:
        return {column.name: column.kind for column in self.columns}

    @property
    def left_out(self) -> dict[str, str]:
        return {c.name: c.reason for c in self.columns if c.kind == "ignore"}

    def describe(self) -> str:
        lines = []
        for kind, title in _TITLES.items():
            columns = [column for column in self.columns if column.kind == kind]
            notes = [c.reason or (c.embedder and c.embedder.preset) for c in columns]
            names = [c.name + f" ({n})" * bool(n) for c, n in zip(columns, notes, strict=True)]
            if names:
                text = f"{title}: {listed(names, 60 if kind == 'number' else 1000)}"
                lines.append(
                    textwrap.fill(text, 100, initial_indent="  ", subsequent_indent="    ")
                )
        return "\n".join(lines)

    @property
    def is_wide(self) -> bool:
        """Whether its rows are vectors, or have as many numbers as vectors do."""
        return self.width > self.plain_width or sum(c.kind == "number" for c in self.used) >= _WIDE

    def metric(self) -> np.ndarray:
        """A factor for each feature, under which near rows are alike."""
        metric, count = np.ones(self.width, "float32"), len(self._spreads)
        if self.width > self.plain_width:
            metric[: self.plain_width] = 0
        elif self.is_wide and np.median(self._spreads) > np.quantile(self._spreads, 0.95) / 5:
            # Columns in one unit, such as pixels: standardising would magnify the quiet ones.
            metric[:count] = np.minimum(self._spreads / np.quantile(self._spreads, 0.95), 1)
        return metric

    def with_encoders(self, encoders: Mapping[str, Any]) -> "Preparation":
        """The same, with its pretrained encoders looked for under these names."""

        def moved(column: Column) -> Column:
            if not (column.embedder and encoders.get(column.kind)):
                return column
            return replace(column, embedder=column.embedder.moved_to(encoders[column.kind]))

        return replace(self, columns=list(map(moved, self.columns))) if encoders else self

    def notation_for(self, table: pd.DataFrame, reading: Mapping[str, Any] | None) -> Notation:
        """A file like the training file is written as that was, unless it shows otherwise."""
        notation, delimiter = Notation.of(reading), table.attrs.get("delimiter")
        is_alike = delimiter is None or delimiter == self.writing.get("delimiter")
        notation.shown = {k: v for k, v in self.writing["notation"].items() if v and is_alike}
        notation.shown["delimiter"] = delimiter
        notation.missing = [*self.writing["missing"], *notation.missing]
        notation.percent = notation.percent or self.writing.get("percent")
        return notation

    def read(
        self, table: pd.DataFrame, notation: Notation, drift: Drift, verbose: bool = False
    ) -> Typed:
        """`table` has the used columns, in their order."""
        drift.rows += len(table)
        typed = self._plain_numbers(table, notation, drift)
        rest = {
            i: cells_of(table.iloc[:, i], c.kind, notation)
            for i, c in enumerate(self.used)
            if i not in typed
        }
        observe(notation, [(self.used[i].kind, cells) for i, cells in rest.items()])
        for index, cells in rest.items():
            column = self.used[index]
            values = typed[index] = typed_values(column, cells, notation, table, verbose)
            if column.kind == "category":
                gaps: Any = cells.codes < 0
                drift.add(column, "unseen", (values < 0) & ~gaps, cells)
            else:
                gaps = ~values.any(1) if column.embedder else np.isnan(values)
            if column.rows:
                drift.add(column, "gaps", gaps, cells)
            if column.usual and column.kind == "number":
                drift.add(
                    column, "far", (values < column.usual[0]) | (values > column.usual[1]), cells
                )
                if (
                    column.unit
                    and (unit := _units.unit_of(cells))
                    and not _units.are_alike(unit, column.unit)
                ):
                    drift.add(column, "unit", ~gaps, cells)
            elif column.usual:  # later dates are usual, so these are off by decades
                low, high = column.usual[0] - 7305, column.usual[1] + 7305
                drift.add(column, "far", (values < low) | (values > high), cells)
        return [typed[index] for index in range(len(self.used))]

    def matrix(self, typed: Typed, rows: Any) -> np.ndarray:
        """Numbers and dates, their gaps' flags, categories one-hot, and then vectors."""
        pairs = [(column, values[rows]) for column, values in zip(self.used, typed, strict=True)]
        x = np.zeros((len(pairs[0][1]), self.width), "float32")
        features = ((c.parts, parts_of(c.drawn_in(v), c.kind)) for c, v in pairs if c.parts)
        if numbers := [found[part.index] for parts, found in features for part in parts]:
            z = (np.array(numbers).T - self._means) / self._spreads
            gaps = np.isnan(z)
            x[:, : len(numbers)] = _tame(np.where(gaps, 0, z))
            x[:, len(numbers) : len(numbers) + len(self._flagged)] = gaps[:, self._flagged]
        start = len(numbers) + len(self._flagged)
        for column, places in (pair for pair in pairs if pair[0].categories):
            x[places >= 0, start + places[places >= 0].astype(int)] = 1
            start += len(column.categories)
        for column, vectors in (pair for pair in pairs if pair[0].embedder):
            x[:, start : (start := start + len(column.center))] = column.on_sphere(vectors)
        return x

    def matrices(self, typed: Typed, rows: np.ndarray, size: int) -> Iterator[np.ndarray]:
        return (
            self.matrix(typed, rows[start : start + size])
            for start in range(0, len(rows) or 1, size)
        )

    def _plain_numbers(
        self, table: pd.DataFrame, notation: Notation, drift: Drift
    ) -> dict[int, np.ndarray]:
        """The columns that hold nothing but ordinary numbers, all at once: a table may be wide."""
        at = [i for i, c in enumerate(self.used) if c.kind == "number" and c.unit != "%"]
        kinds = np.array([dtype.kind for dtype in table.dtypes])[at]
        typed, written = (np.array(at, int)[np.isin(kinds, list(k))] for k in ("iuf", "OTU"))
        values = table.iloc[:, typed].to_numpy(float, na_value=np.nan)
        if len(table) < len(written):
            text = pd.Series(table.iloc[:, written].to_numpy(object).ravel(), dtype="str")
            is_plain = text.str.fullmatch(_numbers.PLAIN)
            if (notation.decimal or notation.shown.get("decimal")) != ".":
                is_plain &= ~text.str.contains(".", regex=False)
            more = (
                text.where(is_plain, "inf")
                .to_numpy(object)
                .astype(float)
                .reshape(len(table), len(written))
            )
            typed, values = np.r_[typed, written], np.c_[values, more]
        values = Notation.without_marks(values, notation.missing)
        usual = np.array([self.used[i].usual or (-1e300, 1e300) for i in typed]).reshape(-1, 2)
        is_ordinary: Any = ((values >= usual[:, 0]) & (values <= usual[:, 1])).all(0)
        return dict(zip(typed[is_ordinary].tolist(), values.T[is_ordinary], strict=True))


def cells_of(values: pd.Series, kind: str, notation: Notation) -> Cells:
    if kind in EMBEDDED:
        return Cells(values, notation.missing)
    # "None" is often a category.
    return Cells(
        values.infer_objects(), [m for m in notation.marks if kind != "category" or m != "none"]
    )


def observe(notation: Notation, columns: list[tuple[str, Cells]]) -> None:
    notation.observe(*([cells for kind, cells in columns if kind == k] for k in ("number", "date")))


def typed_values(
    column: Column, cells: Cells, notation: Notation, table: pd.DataFrame, verbose: bool
) -> np.ndarray:
    if column.kind == "category":
        return _categories.positions(cells, column.categories, column.keeps_case)
    if column.kind == "number":
        return _units.in_training_units(notation.numbers(cells), cells, column, notation)
    if column.embedder:
        items = cells.text.tolist()
        if column.kind == "image":  # a file's paths start from its folder
            items = [os.path.join(table.attrs.get("folder", ""), path) for path in items]
        return column.embedder.embed([*items, None], verbose)[cells.codes]
    span = column.span or (
        column.parts and column.parts[0].index == 0 and [column.parts[0].mean] * 2
    )
    return notation.days(cells, _dates.last_year_about(*span) if span else None)


def _tame(z: np.ndarray) -> np.ndarray:
    """Past three deviations, grow by the logarithm: one wild value must not rule a distance."""
    kept = np.clip(z, -3, 3)
    return kept + np.arcsinh(z - kept)
