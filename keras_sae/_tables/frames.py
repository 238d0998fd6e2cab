"""Whatever a user passes as `X`, as a DataFrame, and the limits on its size."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from keras_sae._tables.parsing.cells import whole_characters

MOST_COLUMNS = 10_000
MOST_CELLS = 100_000_000  # of a file that is read whole


class Origin(NamedTuple):
    """What a table's file tells of how to read its cells."""

    folder: str = ""  # where its paths of images start
    delimiter: str | None = None  # "" in a file that has none


NO_FILE = Origin()


@dataclass(frozen=True)
class FileTable:
    """An `X` that was read from a file."""

    cells: pd.DataFrame
    origin: Origin

    def __len__(self) -> int:
        return len(self.cells)

    def take(self, rows: np.ndarray | slice) -> "FileTable":
        return FileTable(self.cells.iloc[rows], self.origin)


def origin_of(X: object) -> Origin:
    return X.origin if isinstance(X, FileTable) else NO_FILE


def as_table(X: Any, least_rows: int) -> pd.DataFrame:
    """Of a frame from any library, an array, a list of rows, texts or paths, or a row's dict."""
    if isinstance(X, FileTable):
        X = X.cells
    if isinstance(X, Mapping) and not hasattr(type(X), "toarray"):  # one sparse format is a dict
        X = [X]
    if isinstance(X, list | tuple) and X and all(isinstance(row, Mapping) for row in X):
        _check_rows(len(X), least_rows)
        return _of_records(X)
    if hasattr(X, "to_pandas"):
        X = X.to_pandas()
    X = unmasked(X)
    if _is_list_of_texts(X):
        X = pd.Series(X, dtype=object).to_frame(0)
    if not isinstance(X, pd.DataFrame):
        from sklearn.utils import check_array

        if _is_rows_with_text(X):
            X = np.array(X, object)  # or NumPy would turn the numbers into text too
        array = check_array(X, dtype=None, ensure_all_finite=False, ensure_min_samples=least_rows)
        X = pd.DataFrame(array, dtype=object if array.dtype.kind in "OU" else None, copy=False)
    _check_rows(len(X), least_rows)
    return with_whole_characters(X)


def with_whole_characters(table: pd.DataFrame) -> pd.DataFrame:
    """Python's strings may hold half of an emoji, which Arrow's cannot."""
    for column, dtype in enumerate(table.dtypes):
        if dtype.kind != "O" or getattr(dtype, "storage", None) == "pyarrow":
            continue
        cells = table.iloc[:, column].to_numpy(object)
        text = "".join(cell for cell in cells if isinstance(cell, str))
        if text != whole_characters(text):
            mended = [_whole(cell) for cell in cells]
            table = table.copy(deep=False)
            table.isetitem(column, pd.Series(mended, table.index, object))
    return table


def unmasked(values: ArrayLike) -> ArrayLike:
    """With a gap for each masked entry, whose hidden value NumPy would otherwise bring back."""
    if isinstance(values, list | tuple) and any(cell is np.ma.masked for cell in values):
        return np.array([None if cell is np.ma.masked else cell for cell in values], object)
    if not np.ma.is_masked(values):
        return values
    masked: np.ma.MaskedArray = np.ma.asarray(values)
    if masked.dtype.kind == "f":
        return masked.filled(np.nan)
    if masked.dtype.kind in "mM":
        return np.where(masked.mask, np.array("NaT", masked.dtype), masked.data)
    return np.where(masked.mask, np.array(None), masked.data.astype(object))


def has_column_names(table: pd.DataFrame) -> bool:
    """An array's columns have only numbers."""
    return all(isinstance(name, str) for name in table.columns)


def _check_rows(rows: int, least: int) -> None:
    if rows < least:
        raise ValueError(f"X has {rows} rows, but needs at least {least}.")


def _whole(cell: object) -> object:
    return whole_characters(cell) if isinstance(cell, str) else cell


def _of_records(rows: Sequence[Mapping[Any, object]]) -> pd.DataFrame:
    for row in rows:
        for name, cell in row.items():
            if pd.api.types.is_list_like(cell):
                raise ValueError(
                    f"A dict is one row, but {name!r} has several values. For columns, use "
                    "`pandas.DataFrame`."
                )
    names = list(dict.fromkeys(name for row in rows for name in row))
    cells = np.array([[_whole(row.get(name)) for name in names] for row in rows], object)
    return pd.DataFrame(cells, columns=pd.Index(names, dtype=object), dtype=object, copy=False)


def _is_list_of_texts(X: object) -> bool:
    if not isinstance(X, pd.Series | pd.Index | list | tuple | np.ndarray):
        return False
    values = (value for value in X if not (pd.api.types.is_scalar(value) and pd.isna(value)))
    return len(X) > 0 and isinstance(next(values, ""), str | os.PathLike)


def _is_rows_with_text(X: object) -> bool:
    if not isinstance(X, list | tuple):
        return False
    rows = (row for row in X if isinstance(row, list | tuple))
    return any(isinstance(cell, str) for row in rows for cell in row)


def check_size(columns: int, rows: int = 0) -> None:
    if columns > MOST_COLUMNS:
        raise ValueError(f"The table has {columns:,} columns; the limit is {MOST_COLUMNS:,}.")
    if columns * rows > MOST_CELLS:
        raise ValueError(
            f"The table has more than {MOST_CELLS:,} cells, the limit. Keep the labeled rows "
            "and a sample of the others; `predict` takes a file of any length."
        )
