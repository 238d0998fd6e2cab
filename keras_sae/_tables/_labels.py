"""Which rows have a label, and what it is."""

import warnings
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from keras_sae._tables.columns import columns as _columns
from keras_sae._tables.columns import units as _units
from keras_sae._tables.parsing import categories as _categories
from keras_sae._tables.parsing.cells import MISSING, Cells, as_text, folded, spelt
from keras_sae._tables.parsing.notation import Notation
from keras_sae._utils.warnings import warn

MOST_CLASSES = 1000
MAY_BE_A_CLASS = ("none", "-", "--")
MARKS = tuple(mark for mark in MISSING if mark not in MAY_BE_A_CLASS)
_WILD_LABEL = 100


def as_columns(y: Any, is_single: bool = False) -> pd.DataFrame:
    from sklearn.utils.validation import column_or_1d

    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    if hasattr(y, "toarray"):
        raise TypeError("Sparse labels are not supported. Pass `y.toarray()`.")
    array = np.asarray(y)
    # NumPy would spell the NaN or -1 in a list of strings as text.
    array = np.array(y, object) if array.dtype.kind == "U" else array
    if array.dtype.kind == "c":
        raise ValueError("Complex data not supported.")
    if array.ndim not in (1, 2):
        raise ValueError(f"`y` must have a row for each row of X. Received: shape={array.shape}")
    array = column_or_1d(array, warn=True) if is_single else array
    names = (
        list(y.columns)
        if isinstance(y, pd.DataFrame)
        else [getattr(y, "name", None)]
        if array.ndim == 1
        else None
    )
    index = y.index if isinstance(y, pd.Series | pd.DataFrame) else None
    table = pd.DataFrame(array, index, names and pd.Index(names, object), array.dtype)
    table.attrs["is_flat"] = array.ndim == 1
    return table


def class_labels(
    y: pd.Series, unlabeled: Any, keeps_case: bool = False
) -> tuple[np.ndarray, np.ndarray, Any]:
    """The labels that there are, a mask of their rows, and the mark that hid others."""
    is_auto = isinstance(unlabeled, str) and unlabeled == "auto"
    cells = Cells(y, ())
    names = [folded(spelt(text)) for text in cells.text]
    is_gap = np.isin(names, MARKS if is_auto else ())
    if is_gap.any():
        warn(f"{cells.first(is_gap)}, which is read as no label. `unlabeled=None` overrules that.")
    first_rows = (
        pd.Series(cells.codes)
        .drop_duplicates()
        .pipe(lambda codes: codes[codes >= 0].sort_values())
        .index
    )
    given = y.to_numpy()[first_rows]
    mark = _mark_for_minus_one(given[~is_gap]) if is_auto else unlabeled
    if mark is not None:
        marks = mark if isinstance(mark, list | tuple | set) else [mark]
        is_gap |= np.isin(names, [folded(spelt(as_text(one).strip())) for one in marks])
    known = ~cells.by_row(is_gap, True)
    if not any(isinstance(label, str) for label in given[~is_gap]):
        labels = y.to_numpy()[known]
        return np.array(labels.tolist()) if labels.dtype == object else labels, known, mark
    if not all(isinstance(label, str) for label in given[~is_gap]):
        raise ValueError("The labels mix text and numbers. Use one or the other.")
    kept = Cells(y[known], ())
    return _categories.merged(kept, keeps_case, kept.text.tolist())[kept.codes], known, mark


def classes_of(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The sorted classes, and each label's index among them."""
    from sklearn.utils.multiclass import check_classification_targets

    if len(labels) == 0:
        raise ValueError("No row has a label.")
    with warnings.catch_warnings(action="ignore"):  # few labels a class are normal here
        check_classification_targets(labels)
    classes, indices = np.unique(labels, return_inverse=True)
    if len(classes) == 1:
        raise ValueError(f"The labeled rows have one class only: {classes.tolist()[0]!r}.")
    if len(classes) > MOST_CLASSES:
        raise ValueError(f"There are {len(classes):,} classes; the limit is {MOST_CLASSES:,}.")
    return classes, indices


def places_among(labels: np.ndarray, classes: np.ndarray, keeps_case: bool) -> np.ndarray:
    """Each label's index among a fitted model's classes, or -1."""
    names = [spelt(as_text(name)) for name in classes]
    return _categories.positions(Cells(pd.Series(labels), ()), names, keeps_case)


def regression_targets(
    y: pd.DataFrame, unlabeled: Any, notation: Notation, is_training: bool = False
) -> np.ndarray:
    """Floats, with NaN where there is no label."""
    marks = (
        []
        if unlabeled is None
        else unlabeled
        if isinstance(unlabeled, list | tuple)
        else [unlabeled]
    )
    marks = [*notation.marks, *(as_text(mark) for mark in marks)]
    columns = []
    for name, values in y.items():
        cells = Cells(values.infer_objects().rename("y" if name is None else name), marks)
        column = _columns.Column(str(name), "number", unit=_units.unit_of(cells) or None)
        numbers = notation.numbers(cells, remedy="--task classification")
        numbers = _units.in_training_units(numbers, cells, column, notation)
        if (
            is_training
            and not np.isnan(numbers).all()
            and (wild := _columns.wild(numbers, _WILD_LABEL)).any()
        ):
            warn(
                f"{cells.at(int(wild.argmax()))}, far beyond the other labels, so it is read as "
                "no label."
            )
            numbers = np.where(wild, np.nan, numbers)
        columns.append(numbers)
    return np.column_stack(columns)


def likely_task(cells: Cells) -> str:
    """Text, codes such as 007, and a few whole numbers are classes."""
    text, is_number, rows = cells.text, cells.numbers.is_number, cells.counts.sum()
    if len(text) <= 2 or text.str.fullmatch(r"0\d+").any() or is_number.mean() <= 0.5:
        return "classification"
    if not text[is_number].str.fullmatch(r"[+-]?\d{1,9}(?:[.,]00?)?").all():
        return "regression"
    whole = text[is_number].str.extract(r"([+-]?\d+)")[0].astype(int)
    repeats = rows >= 5 * len(text)
    counts_up = whole.min() in (-1, 0, 1) and whole.max() - whole.min() < len(whole)
    few = len(text) <= min(10, rows / 2) or (repeats and len(text) <= 20)
    return "classification" if few or (repeats and counts_up) else "regression"


def _mark_for_minus_one(labels: np.ndarray) -> int | None:
    seen = set(labels.tolist())
    others = seen - {-1, "-1"}
    if others == seen:
        return -1
    if others in ({1}, {"1"}):
        warn(
            "The labels are -1 and 1, so -1 was read as a class, not as the mark of an unlabeled "
            "row. Pass `unlabeled=None` to confirm that, or `unlabeled=-1` to overrule it."
        )
        return None
    if others in ({0, 1}, {"0", "1"}) or any(isinstance(v, Real) and v < 0 for v in others):
        warn(
            "-1 was read as the mark of an unlabeled row, but it may be a class here. Pass "
            "`unlabeled=None` to make it a class, or `unlabeled=-1` to confirm the mark."
        )
    return -1
