"""Which rows have a label, for the callers that are not told the task."""

from collections.abc import Hashable, Iterable, Sequence, Set
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from keras_sae._tables.labels import inference, marks
from keras_sae._tables.labels.arrays import as_columns
from keras_sae._tables.labels.classes import class_labels
from keras_sae._tables.labels.fitting import read_training_classes
from keras_sae._tables.labels.names import MOST_CLASSES, ClassNames, class_names
from keras_sae._tables.labels.tag_input import read_tags
from keras_sae._tables.labels.targets import are_known, regression_targets
from keras_sae._tables.parsing.notation import Notation


class LabeledRows(NamedTuple):
    """A mask of the labeled rows and, if the labels are classes, an id for each of those rows."""

    known: np.ndarray
    class_ids: np.ndarray | None = None
    classes: Sequence[Hashable] = ()  # in the order of their ids, if the caller named them


def labeled_rows(
    y: ArrayLike | None, unlabeled: object, classes: ClassNames | None = None
) -> LabeledRows:
    """Unless they are named, fractions are no classes, and neither are too many distinct labels."""
    if _has_lists_of_tags(y):
        return LabeledRows(read_tags(y).known)
    columns = as_columns(y)
    if classes is not None:
        labels = read_training_classes(columns, unlabeled, Notation(), classes=classes)
        return LabeledRows(labels.known, labels.values.argmax(1), labels.target["classes"])
    if inference.has_several_targets(columns):
        mark = None if marks.is_auto(unlabeled) else unlabeled
        return LabeledRows(are_known(regression_targets(columns, mark, Notation())))
    has_fractions = inference.has_fractions(columns.iloc[:, 0])
    if has_fractions and marks.is_auto(unlabeled):
        unlabeled = None
    values, known, _ = class_labels(columns.iloc[:, 0], unlabeled)
    class_ids, distinct = pd.factorize(values)
    if has_fractions or len(distinct) > MOST_CLASSES:
        return LabeledRows(known)
    return LabeledRows(known, class_ids)


def items_by_row(
    y: ArrayLike, unlabeled: object, classes: ClassNames | None
) -> tuple[np.ndarray, pd.Series]:
    """A mask of the labeled rows, and each of their classes or tags by its row's position."""
    if _has_lists_of_tags(y):
        known = read_tags(y).known
        rows = pd.Series(list(cast(Iterable[object], y)), dtype=object)
        return known, rows[known].explode().dropna()
    columns = as_columns(y)
    column = columns.iloc[:, 0]
    if columns.shape[1] > 1:
        raise ValueError("To find a tag, give its one column, or a list of tags for each row.")
    if inference.has_fractions(column):
        raise ValueError("The labels have fractions, so they are no classes to find.")
    if marks.is_auto(unlabeled) and column.isin([-1, 1]).all():  # a search starts from 1 alone
        unlabeled = -1
    labels, known, _ = class_labels(column, unlabeled, named=class_names(classes))
    return known, pd.Series(labels, np.flatnonzero(known), dtype=object)


def _has_lists_of_tags(y: ArrayLike | None) -> bool:
    """Whether some rows are lists or sets, which are not just those of a matrix of numbers."""
    if not isinstance(y, list | tuple | pd.Series | np.ndarray) or getattr(y, "ndim", 1) != 1:
        return False
    rows = [row for row in y if pd.api.types.is_list_like(row)]
    is_matrix = isinstance(y, list | tuple) and len(rows) == len(y) and _is_matrix(rows)
    return bool(rows) and not is_matrix


def _is_matrix(rows: list[Any]) -> bool:
    has_tags = any(isinstance(row, Set) or any(isinstance(c, str) for c in row) for row in rows)
    return not has_tags and len(set(map(len, rows))) == 1
