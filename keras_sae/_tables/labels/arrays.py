"""Whatever a user passes as `y`, as a DataFrame; and labels that are lists, or spell one."""

import ast
import contextlib
import json
import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from keras_sae._tables.frames import unmasked, with_whole_characters

_QUOTED = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[-\d.]++""")
_AS_NUMPY_WRITES = re.compile(rf"\[\s*(?:(?:{_QUOTED.pattern})\s*)+\]")  # with no commas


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
    rows = [None if isinstance(label, str) else items(label) for label in y]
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


def items(label: Any) -> list[object] | None:
    """Of a list, or of the one list in an object such as {"choices": [...]}. Otherwise None."""
    if isinstance(label, str) and label.startswith(("[", "{")):
        label = _parsed(label)
    if isinstance(label, Mapping):
        lists = [value for value in label.values() if isinstance(value, list | np.ndarray)]
        label = lists[0] if len(lists) == 1 else [label]
    if not isinstance(label, list | tuple) and not getattr(label, "ndim", 0):
        return None
    if any(isinstance(item, Mapping | list) for item in label):
        raise ValueError("A label is text, a number or a plain list of those.")
    return [item for item in label if item is not None]


def _parsed(text: str) -> object:
    """As JSON, Python or NumPy wrote it. Other text stays as it is."""
    written = text
    if _AS_NUMPY_WRITES.fullmatch(text):
        written = f"[{', '.join(_QUOTED.findall(text))}]"
    for parse in (json.loads, ast.literal_eval):
        with contextlib.suppress(ValueError, SyntaxError, TypeError, RecursionError):
            return parse(written)
    return text
