"""Which rows have a label, and what it is."""

import warnings
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

MOST_CLASSES = 1000


def _as_array(y: Any) -> np.ndarray:
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    if hasattr(y, "toarray"):
        raise TypeError("Sparse labels are not supported. Pass `y.toarray()`.")
    array = np.asarray(y)
    # NumPy would spell the NaN or -1 in a list of strings as text.
    return np.array(y, object) if array.dtype.kind == "U" and isinstance(y, list) else array


def class_labels(y: Any, unlabeled: Any) -> tuple[np.ndarray, np.ndarray, Any]:
    """The labels that there are, a mask of their rows, and the mark that hid others."""
    y = column_or_1d(_as_array(y), warn=True)
    known = ~pd.isna(y)
    if y.dtype.kind in "OU":
        known[known] = y[known] != ""
    mark = _mark_for_minus_one(y[known]) if unlabeled == "auto" else unlabeled
    if mark is not None:
        marks = [mark, str(mark)] if y.dtype.kind in "OU" else [mark]
        known[known] = ~pd.Series(y[known], dtype=object).isin(marks).to_numpy()
    labels = y[known]
    if labels.dtype == object and not any(isinstance(label, str) for label in labels):
        labels = np.array(labels.tolist())
    return labels, known, mark


def _mark_for_minus_one(labels: np.ndarray) -> int | None:
    seen = set(pd.unique(labels).tolist())
    others = seen - {-1, "-1"}
    if others == seen:
        return -1
    if others in ({1}, {"1"}):
        warnings.warn(
            "The labels are -1 and 1, so -1 was read as a class, not as the mark of an unlabeled "
            "row. Pass `unlabeled=None` to confirm that, or `unlabeled=-1` to overrule it.",
            stacklevel=4,
        )
        return None
    if others in ({0, 1}, {"0", "1"}) or any(isinstance(v, Real) and v < 0 for v in others):
        warnings.warn(
            "-1 was read as the mark of an unlabeled row, but it may be a class here. Pass "
            "`unlabeled=None` to make it a class, or `unlabeled=-1` to confirm the mark.",
            stacklevel=4,
        )
    return -1


def classes_of(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The sorted classes, and each label's index among them."""
    if len(labels) == 0:
        raise ValueError("No row has a label.")
    if len({isinstance(label, str) for label in pd.unique(labels)}) > 1:
        raise ValueError("The labels mix text and numbers. Use one or the other.")
    with warnings.catch_warnings(action="ignore"):  # few labels a class are normal here
        check_classification_targets(labels)
    classes, indices = np.unique(labels, return_inverse=True)
    if len(classes) == 1:
        raise ValueError(f"The labeled rows have one class only: {classes.tolist()[0]!r}.")
    if len(classes) > MOST_CLASSES:
        raise ValueError(f"There are {len(classes):,} classes; the limit is {MOST_CLASSES:,}.")
    return classes, indices


def regression_targets(y: Any, unlabeled: float | None) -> np.ndarray:
    """Floats in the shape of `y`, with NaN where there is no label."""
    y = _as_array(y)
    if y.dtype.kind == "c":
        raise ValueError("Complex data not supported.")
    try:
        y = np.where(pd.isna(y), np.nan, y).astype(float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"Regression targets must be numbers, but: {error}") from None
    if y.ndim not in (1, 2) or np.isinf(y).any():
        raise ValueError("Regression targets must be finite, with one row for each row of X.")
    return y if unlabeled is None else np.where(y == unlabeled, np.nan, y)
