"""Whatever a user passes as `X`, as a DataFrame."""

import os

import numpy as np
import pandas as pd
from sklearn.utils import check_array


def as_table(X: object, least_rows: int) -> pd.DataFrame:
    """Of a frame from any library, an array, a list of rows, or a list of texts or paths."""
    if hasattr(X, "to_pandas"):
        X = X.to_pandas()
    if _is_list_of_texts(X):
        X = pd.DataFrame({0: pd.Series(X, dtype=object)})
    if isinstance(X, pd.DataFrame):
        if len(X) < least_rows:
            raise ValueError(f"X has {len(X)} rows, but needs at least {least_rows}.")
        return X
    if _is_rows_with_text(X):
        X = np.array(X, object)  # or NumPy would turn the numbers into text too
    array = check_array(X, dtype=None, ensure_all_finite=False, ensure_min_samples=least_rows)
    return pd.DataFrame(array, copy=False)


def has_column_names(table: pd.DataFrame) -> bool:
    """An array's columns have only numbers."""
    return all(isinstance(name, str) for name in table.columns)


def _is_list_of_texts(X: object) -> bool:
    if not isinstance(X, pd.Series | list | np.ndarray) or len(X) == 0:
        return False
    return isinstance(next(iter(X)), str | os.PathLike)


def _is_rows_with_text(X: object) -> bool:
    if not isinstance(X, list):
        return False
    rows = (row for row in X if isinstance(row, list | tuple))
    return any(isinstance(cell, str) for row in rows for cell in row)
