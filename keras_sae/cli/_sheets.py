"""Sheets of rows to label: writing one, and taking its labels back."""

import hashlib
import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from keras_sae import _tables
from keras_sae._utils.warnings import warn

KEY = "row_key"
_CHECKSUM_DIGITS = 10  # part of the format of sheets that users have
_KEY_PATTERN = re.compile(rf"r(?P<number>\d+)-(?P<checksum>[0-9a-f]{{{_CHECKSUM_DIGITS}}})")


def to_fill_in(table: pd.DataFrame, targets: list[str], rows: np.ndarray) -> pd.DataFrame:
    """The target first, empty. Each row's key holds its place and a checksum of its cells."""
    x = table.drop(columns=targets).iloc[rows]
    blank = pd.DataFrame("", x.index, targets)
    sheet = pd.concat([blank, x.drop(columns=KEY, errors="ignore")], axis=1)
    checksums = _checksums(_as_keyed(table, targets).iloc[rows])
    keys = [f"r{row + 1}-{checksum}" for row, checksum in zip(rows, checksums, strict=True)]
    return sheet.assign(**{KEY: keys})


def with_labels(table: pd.DataFrame, targets: list[str], path: Path) -> pd.DataFrame:
    """The sheet may be sorted or reformatted, and the table may have gained or lost other rows."""
    sheet = _filled_rows(path, targets)
    rows = _rows_in_table(sheet, _as_keyed(table, targets), path)
    table = table.astype(dict.fromkeys(targets, object))
    for name in targets:
        column = table.columns.get_loc(name)
        labels = sheet[name].map(_tables.unguarded).to_numpy()
        _note_replaced(_tables.Cells(table.iloc[rows, column]), labels, path)
        table.iloc[rows, column] = labels
    return table


class _RowFinder:
    """Finds a key's row: at its place if the checksum still fits, or else wherever it does."""

    def __init__(self, x: pd.DataFrame) -> None:
        self._x = x

    def find(self, key: str) -> int:
        """The row's position, or -1."""
        parts = _KEY_PATTERN.fullmatch(key)
        if not parts:
            return -1
        row = int(parts["number"]) - 1
        if parts["checksum"] in _checksums(self._x.iloc[row : row + 1]):
            return row
        return self._row_of_checksum.get(parts["checksum"], -1)

    @cached_property
    def _row_of_checksum(self) -> dict[str, int]:
        return {checksum: row for row, checksum in enumerate(_checksums(self._x))}


def _filled_rows(path: Path, targets: list[str]) -> pd.DataFrame:
    needed = [KEY, *targets]
    try:
        sheet = pd.concat(
            _tables.chunks(path, _tables.Layout(header_rows=1, footer_rows=0), needed)
        )
    except ValueError as error:
        if isinstance(error.__context__, UnicodeError):  # --encoding describes the table alone
            raise ValueError(f"{path} is not UTF-8. Save it as CSV UTF-8, or as .xlsx.") from None
        raise
    for name in needed:
        if list(sheet.columns).count(name) != 1:
            raise ValueError(
                f"{path} must have one column {name!r}, as a sheet from `suggest` does."
            )
    sheet = sheet[needed].map(_stripped)
    sheet = sheet[(sheet[targets].fillna("") != "").any(axis=1)]
    if sheet.empty:
        warn(f"{path} has no label filled in.")
    return sheet


def _rows_in_table(sheet: pd.DataFrame, x: pd.DataFrame, path: Path) -> list[int]:
    finder = _RowFinder(x)
    rows = []
    for index, key in enumerate(sheet[KEY]):
        row = finder.find(str(key))
        if row < 0:
            raise ValueError(
                f"The key in {_tables.place(sheet.index, index)} of {path} fits no row of the "
                "table. The key, or that row of the table, has changed since `suggest`."
            )
        rows.append(row)
    return rows


def _note_replaced(old: _tables.Cells, new: np.ndarray, path: Path) -> None:
    differs = (old.codes >= 0) & (old.by_row(old.text, "") != new)
    if differs.any():
        warn(f"{path} replaces {differs.sum()} label(s). {old.at(int(differs.argmax()))}.")


def _as_keyed(table: pd.DataFrame, targets: list[str]) -> pd.DataFrame:
    """The cells as the keys of users' sheets have them."""
    x = table.drop(columns=targets)
    if table.index.name == "file":  # a folder of photos
        return x
    if not table.attrs["is_parquet"]:
        texts = x.select_dtypes(exclude="number")
        return x.assign(**{name: values.str.strip() for name, values in texts.items()})
    integers = x.select_dtypes("integer", exclude=["Int32", "Int64"])
    return x.astype({name: float for name, values in integers.items() if values.hasnans})


def _stripped(cell: object) -> object:
    return cell.strip() if isinstance(cell, str) else cell


def _checksums(x: pd.DataFrame) -> Iterator[str]:
    for row in x.itertuples(index=False, name=None):
        content = "\t".join(map(str, row)).encode(errors="replace")
        yield hashlib.sha256(content).hexdigest()[:_CHECKSUM_DIGITS]
