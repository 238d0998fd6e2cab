"""A file that --labels names: which of its columns hold labels, and which tell the rows."""

from pathlib import Path
from typing import NamedTuple

import pandas as pd

from keras_sae import _tables
from keras_sae.cli._labels import by_cells, exports, keys

_LABEL_NAMES = ("label", "labels", "class", "tags")
_MOST_NAMED = 12  # columns, in a message


class LabelFile(NamedTuple):
    """Both tables hold text. `labels` has a column for some or all of the targets."""

    path: Path
    cells: pd.DataFrame
    labels: pd.DataFrame
    may_have_header: bool = False  # in its first row, though none of the names is known

    def place(self, row: int) -> str:
        return f"{_tables.place(self.cells.index, row)} of {self.path}"


def read(path: Path, targets: list[str], x: pd.DataFrame) -> LabelFile:
    """`x` is the table that the labels are for, without its targets."""
    if exports.is_json_array(path):
        table = exports.read_json_array(path, targets)
    else:
        table = _read_table(path, targets, header_rows=1)
    known = {_tables.folded(name) for name in [keys.COLUMN, *targets, *_LABEL_NAMES, *x]}
    lacks_names = known.isdisjoint(map(_tables.folded, table)) and table.shape[1] == 2
    if lacks_names and table.index.name != "task":
        table = _read_table(path, targets, header_rows=0)
    if table.columns.has_duplicates:
        repeated = table.columns[table.columns.duplicated()][0]
        raise ValueError(f"{path} has two columns named {repeated!r}.")
    if table.empty:
        return LabelFile(path, table.iloc[:, :0], pd.DataFrame(columns=targets, dtype=object))

    names = _label_columns(table, targets, x, path)
    labels = {
        target: exports.plain_labels(table[name], list(table)) for target, name in names.items()
    }
    cells = table.drop(columns=[*names.values(), *targets], errors="ignore")
    columns = {target: values.to_numpy() for target, values in labels.items()}
    return LabelFile(path, cells, pd.DataFrame(columns, dtype=object), lacks_names)


def _read_table(path: Path, targets: list[str], header_rows: int) -> pd.DataFrame:
    layout = _tables.Layout(header_rows=header_rows, footer_rows=0)
    try:
        table = pd.concat(_tables.chunks(path, layout, [keys.COLUMN], targets))
    except ValueError as error:
        if isinstance(error.__context__, UnicodeError):  # --encoding describes the table alone
            raise ValueError(f"{path} is not UTF-8. Save it as CSV UTF-8, or as .xlsx.") from None
        raise ValueError(f"In {path}: {error}") from None
    table = table.astype(object).map(_text).rename(columns=_tables.unguarded)
    return table[(table != "").any(axis=1)]


def _text(cell: object) -> str:
    if pd.isna(cell):
        return ""
    return str(_tables.unguarded(_tables.as_text(cell).strip()))


def _label_columns(
    table: pd.DataFrame, targets: list[str], x: pd.DataFrame, path: Path
) -> dict[str, str]:
    """For each target that the file has, its column."""
    own = {target: target for target in targets if target in table}
    shared = by_cells.same_names(table, x)
    spare = [name for name in table if name not in (*shared, *targets, keys.COLUMN)]
    usual = [name for name in spare if _tables.folded(name) in _LABEL_NAMES]
    is_filled = (table[list(own)] != "").any(axis=None)
    if own and (is_filled or not usual):  # a tool adds its own column to a sheet's empty one
        return own
    left = [name for name in spare if _tables.folded(name) not in exports.OWN_COLUMNS]
    if len(left) > 1 and not usual:
        renamed = by_cells.same_values(table[left], x, None)
        left = [name for name in left if name not in renamed]
    candidates = usual or (left[-1:] if table.shape[1] == 2 else left)
    if len(targets) == 1 and len(candidates) == 1:
        return {targets[0]: candidates[0]}
    names = _tables.listed([repr(name) for name in table], _MOST_NAMED)
    raise ValueError(
        f"{path} has no column {targets[0]!r}, but {names}. Give that name to its labels."
    )
