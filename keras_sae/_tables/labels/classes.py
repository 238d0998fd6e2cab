"""Labels that are classes."""

import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.utils.multiclass import check_classification_targets

from keras_sae._tables.labels import marks
from keras_sae._tables.parsing import categories
from keras_sae._tables.parsing.cells import Cells, as_text, canonical, folded
from keras_sae._utils.warnings import warn

MOST_CLASSES = 1000  # a bound on memory: each row has a score for each class


class ClassLabels(NamedTuple):
    """The `labels` of the rows that are `known`, and the `mark` that hid others."""

    labels: np.ndarray
    known: np.ndarray
    mark: object


def class_labels(y: pd.Series, unlabeled: object, keeps_case: bool = False) -> ClassLabels:
    """Find the labeled rows, and give each class one spelling."""
    cells = Cells(y, ())
    distinct = y.to_numpy()[_first_rows(cells)]
    is_mark, mark = _find_marks(cells, distinct, unlabeled)
    known = ~cells.by_row(is_mark, True)
    is_text = [isinstance(label, str) for label in distinct[~is_mark]]
    if not any(is_text):
        labels = y.to_numpy()[known]
        if labels.dtype == object:  # as it may be only because of the gaps
            labels = np.array(labels.tolist())
        return ClassLabels(labels, known, mark)
    if not all(is_text):
        raise ValueError("The labels mix text and numbers. Use one or the other.")
    labeled = Cells(y[known], ())
    spellings = categories.merged(labeled, keeps_case, labeled.text.tolist())
    return ClassLabels(spellings[labeled.codes], known, mark)


def classes_of(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The sorted classes, and each label's index among them."""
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
    names = [canonical(as_text(name)) for name in classes]
    return categories.positions(Cells(pd.Series(labels), ()), names, keeps_case)


def _first_rows(cells: Cells) -> np.ndarray:
    """For each distinct value, the first row that has it."""
    codes = pd.Series(cells.codes).drop_duplicates()
    return codes[codes >= 0].sort_values().index.to_numpy()


def _find_marks(cells: Cells, distinct: np.ndarray, unlabeled: object) -> tuple[np.ndarray, object]:
    """A mask of the distinct values that mean "no label", and what `unlabeled` came to."""
    keys = [_key(text) for text in cells.text]
    is_mark = np.zeros(len(keys), bool)
    if marks.is_auto(unlabeled):
        is_mark = np.isin(keys, marks.CLEAR_MARKS)
        if is_mark.any():
            warn(
                f"{cells.first(is_mark)}, which is read as no label. `unlabeled=None` overrules "
                "that."
            )
        unlabeled = marks.minus_one_if_a_mark(distinct[~is_mark])
    named = list(unlabeled) if isinstance(unlabeled, set) else marks.as_list(unlabeled)
    is_mark |= np.isin(keys, [_key(as_text(mark).strip()) for mark in named])
    return is_mark, unlabeled


def _key(text: str) -> str:
    return folded(canonical(text))
