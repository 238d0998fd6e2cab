"""The reader of a training table: everything that `fit` does before it trains."""

from typing import Literal, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from keras_sae._tables import class_names
from keras_sae._tables.class_names import NameRows
from keras_sae._tables.columns.base import Encoders
from keras_sae._tables.columns.learning import ColumnTypes, LearnedTable, learn
from keras_sae._tables.columns.preparation import Preparation, Reading, Typed
from keras_sae._tables.columns.selection import with_columns_that_count, with_encoders_weighed
from keras_sae._tables.frames import as_table, has_column_names, origin_of
from keras_sae._tables.labels.arrays import as_columns, is_flat
from keras_sae._tables.labels.fitting import (
    Labels,
    read_training_classes,
    read_training_targets,
    weighted,
)
from keras_sae._tables.labels.names import ClassNames
from keras_sae._tables.labels.tags import read_training_tags
from keras_sae._tables.parsing.notation import Notation

TaskName: TypeAlias = Literal["classification", "multilabel", "regression"]


class TrainingTable(NamedTuple):
    """A table and its labels, ready to train on."""

    learned: LearnedTable
    labels: Labels
    weights: np.ndarray  # one for each label
    names: NameRows  # of the classes, where they serve as further labels

    @property
    def preparation(self) -> Preparation:
        return self.learned.preparation

    @property
    def typed(self) -> Typed:
        return self.learned.typed

    @property
    def row_names(self) -> pd.Index:
        return self.learned.table.index

    @property
    def has_column_names(self) -> bool:
        return has_column_names(self.learned.table)


def read_training(
    X: object,
    y: ArrayLike | None,
    *,
    task: TaskName,
    unlabeled: object,
    sample_weight: ArrayLike | None = None,
    classes: ClassNames | None = None,
    column_types: ColumnTypes | None = None,
    reading: Reading | None = None,
    encoders: Encoders | None = None,
    verbose: bool = False,
) -> TrainingTable:
    """The arguments are those of an estimator and of its `fit`."""
    table = as_table(X, least_rows=2)
    if y is None and classes is not None:
        y = np.full(len(table), None)
    tags = _tags(y, table, classes, reading) if task == "multilabel" else None
    targets = table.iloc[:, :0] if tags else _targets(y, table, task)
    learned = learn(
        table,
        targets,
        kinds=column_types or {},
        notation=Notation.of(reading, origin_of(X)),
        encoders=encoders or {},
        numeric_targets=task == "regression",
        verbose=verbose,
        has_class_names=task == "classification" and class_names.have_words(classes),
    )
    if tags:
        labels = tags
    elif task == "classification":
        labels = read_training_classes(targets, unlabeled, learned.notation, classes=classes)
    else:
        labels = read_training_targets(targets, unlabeled, learned.notation, is_flat(y))
    labels, weights = weighted(labels, sample_weight)

    learned = with_columns_that_count(learned, labels.known, labels.values, encoders or {}, verbose)
    learned = with_encoders_weighed(learned, labels.known, labels.values)
    names = NameRows.none(learned.preparation)
    if task != "regression" and learned.preparation.has_text:
        names = class_names.that_help(learned.preparation, learned.typed, labels, classes)
    elif task == "classification" and learned.preparation.has_vectors and classes is not None:
        names = class_names.of_photos(learned, labels, classes)
    _require_something_to_learn(labels, names, task)
    return TrainingTable(learned, labels, weights, names)


def _targets(y: ArrayLike | None, table: pd.DataFrame, task: TaskName) -> pd.DataFrame:
    from sklearn.utils import check_consistent_length

    targets = as_columns(y, is_single=task == "classification")
    check_consistent_length(table, targets)
    return targets.set_axis(table.index)


def _tags(
    y: ArrayLike | None, table: pd.DataFrame, classes: ClassNames | None, reading: Reading | None
) -> Labels:
    from sklearn.utils import check_consistent_length

    keeps_case = Notation.of(reading).keeps_case(getattr(y, "name", None))
    tags = read_training_tags(y, classes=classes, keeps_case=keeps_case)
    check_consistent_length(table, tags.known)
    return tags


def _require_something_to_learn(labels: Labels, names: NameRows, task: TaskName) -> None:
    if task == "multilabel" and len(labels.values) < 2:
        raise ValueError(
            f"Tags need 2 labeled rows to set their thresholds, but there are {len(labels.values)}."
        )
    if task == "regression" and len(labels.values) < 2:
        raise ValueError("Fitting needs 2 labeled rows whose weight is not zero.")
    if task != "classification":
        return
    has_example = labels.values.sum(0) > 0
    has_example[names.class_ids] = True
    if has_example.sum() < 2:
        raise ValueError(
            "Fewer than two classes have a label. Their names can stand in only if the table has "
            "texts or photos, and they are words or have descriptions. Photos take an encoder such "
            "as SigLIP."
        )
