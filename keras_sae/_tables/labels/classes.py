"""Labels that are classes."""

import warnings
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from keras_sae._tables.labels import marks
from keras_sae._tables.labels.names import MOST_CLASSES, spelling_key
from keras_sae._tables.parsing import categories
from keras_sae._tables.parsing.cells import Cells
from keras_sae._utils.warnings import warn


class ClassLabels(NamedTuple):
    """The `labels` of the rows that are `known`, and the `mark` that hid others."""

    labels: np.ndarray
    known: np.ndarray
    mark: object


def class_labels(
    y: pd.Series, unlabeled: object, keeps_case: bool = False, named: Sequence[Hashable] = ()
) -> ClassLabels:
    """Find the labeled rows, and give each class one spelling. `named` overrules default marks."""
    cells = Cells(y, ())
    distinct = y.to_numpy()[_first_rows(cells)]
    is_mark, mark = _find_marks(cells, distinct, unlabeled, named)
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
    if not isinstance(labels[0], str):  # any text is a class
        from sklearn.utils.multiclass import check_classification_targets

        with warnings.catch_warnings(action="ignore"):  # few labels a class are normal here
            check_classification_targets(labels)
    classes, indices = np.unique(labels, return_inverse=True)
    if len(classes) == 1:
        raise ValueError(f"The labeled rows have one class only: {classes.tolist()[0]!r}.")
    if len(classes) > MOST_CLASSES:
        raise ValueError(f"There are {len(classes):,} classes; the limit is {MOST_CLASSES:,}.")
    return classes, indices


def clear_marks_beside(classes: Iterable[object]) -> list[str]:
    """The text that means "no label" by default, but for the names of classes."""
    keys = {spelling_key(name) for name in classes}
    return [mark for mark in marks.CLEAR_MARKS if mark not in keys]


def _first_rows(cells: Cells) -> np.ndarray:
    """For each distinct value, the first row that has it."""
    codes = pd.Series(cells.codes).drop_duplicates()
    return codes[codes >= 0].sort_values().index.to_numpy()


def _find_marks(
    cells: Cells, distinct: np.ndarray, unlabeled: object, named: Sequence[Hashable]
) -> tuple[np.ndarray, object]:
    """A mask of the distinct values that mean "no label", and what `unlabeled` came to."""
    keys = [spelling_key(text) for text in cells.text]
    is_mark = np.zeros(len(keys), bool)
    if marks.is_auto(unlabeled):
        is_mark = np.isin(keys, clear_marks_beside(named))
        if is_mark.any():
            warn(
                f"{cells.first(is_mark)}, which is read as no label. `unlabeled=None` overrules "
                "that."
            )
        if named:
            unlabeled = None if "-1" in map(spelling_key, named) else -1
        else:
            unlabeled = marks.minus_one_if_a_mark(distinct[~is_mark])
    is_mark |= np.isin(keys, [spelling_key(mark) for mark in marks.as_list(unlabeled)])
    return is_mark, unlabeled
