"""Whatever a user passes as `y`, as a DataFrame."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from keras_sae._tables.frames import unmasked, with_whole_characters
from keras_sae._tables.labels import lists


def as_columns(y: ArrayLike | None, is_single: bool = False) -> pd.DataFrame:
    """A column for each target."""
    array = _checked(_unlisted(y) if is_single else y)
    if is_single:
        from sklearn.utils.validation import column_or_1d

        array = column_or_1d(array, warn=True)
    names = None
    if isinstance(y, pd.DataFrame):
        names = pd.Index(list(y.columns), object)
    elif array.ndim == 1:
        names = pd.Index([getattr(y, "name", None)], object)
    index = y.index if isinstance(y, pd.Series | pd.DataFrame) else None
    return with_whole_characters(pd.DataFrame(array, index, names, array.dtype))


def is_flat(y: ArrayLike | None) -> bool:
    return _checked(y).ndim == 1


def _unlisted(y: Any) -> Any:
    """A list of one label is that label, and an empty list is none."""
    is_flat = isinstance(y, list | tuple | pd.Series | np.ndarray) and getattr(y, "ndim", 1) == 1
    if not is_flat or getattr(y, "dtype", object) != np.dtype(object):
        return y
    rows = [None if isinstance(label, str) else lists.items(label) for label in y]
    if all(items is None for items in rows):
        return y
    if any(items and len(items) > 1 for items in rows):
        raise ValueError("A row of `y` has several labels. For tags, use SAEMultiLabelClassifier.")
    pairs = zip(y, rows, strict=True)
    return [label if items is None else next(iter(items), None) for label, items in pairs]


def _checked(y: ArrayLike | None) -> np.ndarray:
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    if hasattr(y, "toarray"):
        raise TypeError("Sparse labels are not supported. Pass `y.toarray()`.")
    array = np.asarray(unmasked(y))
    if array.dtype.kind == "U":  # NumPy would spell the NaN or -1 in a list of strings as text
        array = np.array(y, object)
    if array.dtype.kind == "c":
        raise ValueError("Complex data not supported.")
    if array.ndim not in (1, 2):
        raise ValueError(f"`y` must have a row for each row of X. Received: shape={array.shape}")
    return array
