"""Sheets of rows to label: writing one, and taking its labels back."""

import hashlib
import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from keras_sae import _tables
from keras_sae._utils.warnings import warn

KEY = "row_key"
_KEY = re.compile(r"r(\d+)-([0-9a-f]{10})")


def to_fill_in(table: pd.DataFrame, targets: list[str], rows: np.ndarray) -> pd.DataFrame:
    """The target first, empty. Each row's key holds its place and a checksum of its cells."""
    x = table.drop(columns=targets).iloc[rows]
    keys = [f"r{row + 1}-{checksum}" for row, checksum in zip(rows, _checksums(x), strict=True)]
    blank = pd.DataFrame("", x.index, targets)
    return pd.concat([blank, x.drop(columns=KEY, errors="ignore")], axis=1).assign(**{KEY: keys})


def with_labels(table: pd.DataFrame, targets: list[str], path: Path) -> pd.DataFrame:
    """The sheet may be sorted or reformatted, and the table may have gained or lost other rows."""
    try:
        sheet = pd.concat(_tables.chunks(path, _tables.Layout(header=True), [KEY, *targets]))
    except ValueError as error:
        if isinstance(error.__context__, UnicodeError):  # --encoding describes the table alone
            raise ValueError(f"{path} is not UTF-8. Save it as CSV UTF-8, or as .xlsx.") from None
        raise
    if absent := [name for name in (KEY, *targets) if list(sheet.columns).count(name) != 1]:
        raise ValueError(
            f"{path} must have one column {absent[0]!r}, as a sheet from `suggest` does."
        )
    sheet = sheet[(sheet[targets].fillna("") != "").any(axis=1)]
    if sheet.empty:
        warn(f"{path} has no label filled in.")
    x, moved, rows = table.drop(columns=targets), None, []
    for index, key in enumerate(sheet[KEY]):
        found = _KEY.fullmatch(str(key))
        row = int(found[1]) - 1 if found else -1
        if found and list(_checksums(x.iloc[row : row + 1])) != [found[2]]:
            moved = moved or {checksum: row for row, checksum in enumerate(_checksums(x))}
            row = moved.get(found[2], -1)
        if row < 0:
            raise ValueError(
                f"The key in {_tables.place(sheet.index, index)} of {path} fits no row of the "
                "table. "
                "The key, or that row of the table, has changed since `suggest`."
            )
        rows.append(row)
    table = table.astype(dict.fromkeys(targets, object))
    for name in targets:
        at, new = table.columns.get_loc(name), sheet[name].map(_tables.unguarded).to_numpy()
        old = _tables.Cells(table.iloc[rows, at])
        if (differs := (old.codes >= 0) & (old.by_row(old.text, "") != new)).any():
            warn(f"{path} replaces {differs.sum()} label(s). {old.at(int(differs.argmax()))}.")
        table.iloc[rows, at] = new
    return table


def _checksums(x: pd.DataFrame) -> Iterable[str]:
    rows = ("\t".join(map(str, row)) for row in x.itertuples(index=False, name=None))
    return (hashlib.sha256(row.encode(errors="replace")).hexdigest()[:10] for row in rows)
