"""Putting the labels of files into their table, and remembering where each came from."""

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from keras_sae import _tables
from keras_sae._utils.warnings import warn
from keras_sae.cli._labels import by_cells, files, keys
from keras_sae.cli._labels.by_key import KeyFinder
from keras_sae.cli._labels.copies import NOWHERE
from keras_sae.cli._labels.files import LabelFile
from keras_sae.cli._labels.keys import Key

_NO_TAGS = "[]"
_UNLIKE = 0.5  # of the cells; a rule of thumb
_MOST_NAMED = 10  # rows, in a message


@dataclass
class Origins:
    """What the sheets and files tell of a table's rows, each by its position."""

    index: pd.Index
    places: dict[int, str] = field(default_factory=dict)  # of labels: "row 7 of first.xlsx"
    keys: dict[int, Key] = field(default_factory=dict)  # of all rows that a sheet showed

    def place(self, row: int) -> str:
        """Where this row's label is to be corrected."""
        return self.places.get(row) or _tables.place(self.index, row)

    def add_key(self, row: int, key: Key) -> None:
        if row not in self.keys or key.kind == keys.AUDIT:
            self.keys[row] = key

    @property
    def is_audit(self) -> np.ndarray:
        return self._mask([row for row, key in self.keys.items() if key.kind == keys.AUDIT])

    @property
    def is_suggested(self) -> np.ndarray:
        return self._mask(list(self.keys)) & ~self.is_audit

    def _mask(self, rows: list[int]) -> np.ndarray:
        mask = np.zeros(len(self.index), bool)
        mask[rows] = True
        return mask


class Rules(NamedTuple):
    """From the flags."""

    id_column: str | None
    marks: Collection[str]  # which mean that a row has no label
    has_tags: bool


def merged(
    table: pd.DataFrame, targets: list[str], paths: list[Path], rules: Rules
) -> tuple[pd.DataFrame, Origins]:
    """The table with the files' labels, of which a later one replaces an earlier one."""
    origins = Origins(table.index)
    if keys.COLUMN in table:  # it is itself a sheet
        for row, key in enumerate(map(Key.parse, table[keys.COLUMN])):
            if key:
                origins.add_key(row, key)
    if not paths:
        return table, origins

    x = table.drop(columns=[*targets, keys.COLUMN], errors="ignore")
    finder = KeyFinder(x, rules.id_column)
    table = table.astype(dict.fromkeys(targets, object))
    for path in paths:
        file = files.read(path, targets, x)
        file = file._replace(labels=_without_marks(file, rules))
        rows = _rows_in_table(file, x, finder, origins, rules.id_column)
        _report_lost(file, rows, rules.id_column)
        for target in file.labels:
            _put_labels(table, target, file, rows, origins)
    return table, origins


def _without_marks(file: LabelFile, rules: Rules) -> pd.DataFrame:
    """A mark of no label is as a blank, and so replaces no label."""
    marks = {_tables.folded(mark) for mark in rules.marks}
    if not rules.has_tags:
        marks.add(_NO_TAGS)
    is_mark = file.labels.map(_tables.folded).isin(marks) & (file.labels != "")
    for mark in set(file.labels.to_numpy()[is_mark.to_numpy(bool)]) - {_NO_TAGS}:
        warn(f"{mark!r} marks a row with no label; --unlabeled overrules that.")
    empty_lists = int((file.labels == _NO_TAGS).sum(axis=None))
    if rules.has_tags and empty_lists:
        warn(f"{empty_lists:,} row(s) of {file.path} have [], and are read as having no tags.")
    return file.labels.mask(is_mark, "")


def _rows_in_table(
    file: LabelFile, x: pd.DataFrame, finder: KeyFinder, origins: Origins, id_column: str | None
) -> np.ndarray:
    if keys.COLUMN not in file.cells:
        match = by_cells.in_any_file(file.cells, x, id_column)
        if match.found:
            columns = _tables.listed(match.columns, _MOST_NAMED)
            warn(f"The rows of {file.path} are found by {columns}.")
        return match.rows

    sheet_keys = [Key.parse(cell) for cell in file.cells[keys.COLUMN]]
    shared = list(by_cells.same_names(file.cells, x).values())
    rows = np.array(finder.rows(sheet_keys, shared), int)
    is_lost = rows == NOWHERE
    if is_lost.any():
        places = np.array([key.row if key else NOWHERE for key in sheet_keys])
        rows[is_lost] = by_cells.in_a_sheet(file.cells[is_lost], x, id_column, places[is_lost])
    if id_column:
        _warn_of_other_rows(file, x, rows, id_column)
    for row, key in zip(rows.tolist(), sheet_keys, strict=True):
        if key and row != NOWHERE:
            origins.add_key(row, key)
    return rows


def _warn_of_other_rows(file: LabelFile, x: pd.DataFrame, rows: np.ndarray, id_column: str) -> None:
    """Some exports number their rows afresh each time."""
    pairs = by_cells.same_names(file.cells, x.drop(columns=id_column))
    is_found = rows != NOWHERE
    differ = [
        keys.plain(file.cells[name][is_found]) != keys.plain(x[paired].iloc[rows[is_found]])
        for name, paired in pairs.items()
    ]
    if np.size(differ) and np.mean(differ) > _UNLIKE:
        warn(
            f"The rows of {file.path} are unlike the table's with the same {id_column}. If its ids "
            "start afresh in each export, these labels are on the wrong rows."
        )


def _report_lost(file: LabelFile, rows: np.ndarray, id_column: str | None) -> None:
    is_filled = (file.labels != "").any(axis=1).to_numpy(copy=True)
    if file.may_have_header and rows[0] == NOWHERE:
        is_filled[0] = file.labels.duplicated(keep=False).iloc[0]
    if not is_filled.any():
        warn(f"{file.path} has no label filled in.")
    lost = np.flatnonzero(is_filled & (rows == NOWHERE)).tolist()
    if not lost:
        return
    remedy = "" if id_column else " If a column names the rows, say --id COLUMN."
    if len(lost) == is_filled.sum():
        raise ValueError(
            f"No label of {file.path} fits a row of the table. It is for another table, or this "
            f"one has changed since.{remedy}"
        )
    places = _tables.listed([_tables.place(file.cells.index, row) for row in lost], _MOST_NAMED)
    warn(
        f"{len(lost):,} label(s) of {file.path} are left out, since their rows have changed or "
        f"gone: {places}.{remedy}"
    )


def _put_labels(
    table: pd.DataFrame, target: str, file: LabelFile, rows: np.ndarray, origins: Origins
) -> None:
    """Changes `table`."""
    labels = file.labels[target].to_numpy()
    sources = _one_for_each_row(labels, rows, file)
    column = table.columns.get_loc(target)
    old = keys.plain(table.iloc[rows[sources], column])
    new = keys.plain(pd.Series(labels[sources]))
    replaced = sources[(old != "") & (old != new)]
    if len(replaced):
        first = replaced[0]
        warn(
            f"{file.path} replaces {len(replaced):,} label(s), such as "
            f"{_tables.shortened(table.iloc[rows[first], column])} in {origins.place(rows[first])} "
            f"by {_tables.shortened(labels[first])}."
        )
    table.iloc[rows[sources], column] = labels[sources]
    origins.places |= {int(rows[source]): file.place(source) for source in sources}


def _one_for_each_row(labels: np.ndarray, rows: np.ndarray, file: LabelFile) -> np.ndarray:
    """The file's rows whose labels count. Of several for one row, the commonest does."""
    by_row = defaultdict(list)
    for source in np.flatnonzero((labels != "") & (rows != NOWHERE)).tolist():
        by_row[rows[source]].append(source)
    chosen = []
    disputed = []
    for sources in by_row.values():
        votes = Counter(labels[sources])
        chosen.append(max(reversed(sources), key=lambda source: votes[labels[source]]))
        if len(votes) > 1:
            disputed.append(_tables.place(file.cells.index, chosen[-1]))
    if disputed:
        warn(
            f"{file.path} has differing labels for {len(disputed):,} row(s). The commonest counts, "
            f"or else the last: {_tables.listed(disputed, _MOST_NAMED)}."
        )
    return np.array(chosen, int)
