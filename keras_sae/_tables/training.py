"""The reader of a training table: everything that `fit` does before it trains."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import check_consistent_length

from keras_sae._tables.columns.base import Encoders
from keras_sae._tables.columns.learning import ColumnTypes, learn
from keras_sae._tables.columns.preparation import Preparation, Reading, Typed
from keras_sae._tables.frames import as_table, has_column_names
from keras_sae._tables.labels.arrays import as_columns
from keras_sae._tables.labels.fitting import Labels, read_training_classes, read_training_targets


class TrainingTable(NamedTuple):
    """A table and its labels, ready to train on."""

    preparation: Preparation
    typed: Typed  # of the kept rows, like the labels
    labels: Labels
    kept: np.ndarray  # a mask of the rows that are data, not totals
    row_names: pd.Index  # of all rows
    has_column_names: bool


def read_training(
    X: object,
    y: ArrayLike | None,
    *,
    classifies: bool,
    unlabeled: object,
    column_types: ColumnTypes | None = None,
    reading: Reading | None = None,
    encoders: Encoders | None = None,
    verbose: bool = False,
) -> TrainingTable:
    """The arguments are those of an estimator and of its `fit`."""
    targets = as_columns(y, is_single=classifies)
    table = as_table(X, least_rows=2)
    check_consistent_length(table, targets)
    targets = targets.set_axis(table.index)
    preparation, typed, kept, notation = learn(
        table,
        targets,
        kinds=column_types or {},
        reading=reading,
        encoders=encoders or {},
        numeric_targets=not classifies,
        verbose=verbose,
    )
    if classifies:
        labels = read_training_classes(targets[kept], unlabeled, notation)
    else:
        labels = read_training_targets(targets[kept], unlabeled, notation)
    return TrainingTable(preparation, typed, labels, kept, table.index, has_column_names(table))
