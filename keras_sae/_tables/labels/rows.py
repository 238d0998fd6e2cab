"""Which rows have a label, for the callers that are not told the task."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from keras_sae._tables.labels import marks, tasks
from keras_sae._tables.labels.classes import class_labels
from keras_sae._tables.labels.fitting import read_training_classes
from keras_sae._tables.labels.names import MOST_CLASSES, ClassNames
from keras_sae._tables.labels.targets import are_known, regression_targets
from keras_sae._tables.parsing.notation import Notation


class LabeledRows(NamedTuple):
    """A mask of the labeled rows and, if the labels are classes, an id for each of those rows."""

    known: np.ndarray
    class_ids: np.ndarray | None = None
    classes: Sequence[Hashable] = ()  # in the order of their ids, if the caller named them


def rows_for_folds(columns: pd.DataFrame, unlabeled: object) -> LabeledRows:
    """One column counts as classes whatever it holds: folds ignore those that do not repeat."""
    if not tasks.has_several_targets(columns):
        return LabeledRows(*_class_ids(columns, unlabeled))
    mark = None if marks.is_auto(unlabeled) else unlabeled
    return LabeledRows(are_known(regression_targets(columns, mark, Notation())))


def rows_for_suggestions(
    columns: pd.DataFrame, unlabeled: object, classes: ClassNames | None
) -> LabeledRows:
    """Unless they are named, fractions are no classes, and neither are too many distinct labels."""
    if classes is not None:
        labels = read_training_classes(columns, unlabeled, Notation(), classes=classes)
        return LabeledRows(labels.known, labels.values.argmax(1), labels.target["classes"])
    if tasks.has_fractions(columns.iloc[:, 0]) or tasks.has_several_targets(columns):
        return LabeledRows(columns.notna().all(axis=1).to_numpy())
    known, class_ids = _class_ids(columns, unlabeled)
    if class_ids.max(initial=0) >= MOST_CLASSES:
        return LabeledRows(known)
    return LabeledRows(known, class_ids)


def _class_ids(columns: pd.DataFrame, unlabeled: object) -> tuple[np.ndarray, np.ndarray]:
    labels, known, _ = class_labels(columns.iloc[:, 0], unlabeled)
    return known, pd.factorize(labels)[0]
