"""The reader of a training table: everything that `fit` does before it trains."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.utils import check_consistent_length

from keras_sae._tables import _labels
from keras_sae._tables.columns.learning import learn
from keras_sae._tables.columns.preparation import Preparation, Typed, as_table
from keras_sae._tables.parsing.notation import Notation


class Labels(NamedTuple):
    """`values` are one-hot rows or centred targets, for the rows that are `known`."""

    known: np.ndarray
    values: np.ndarray
    target: dict[str, Any]  # stored with the model


class TrainingTable(NamedTuple):
    preparation: Preparation
    typed: Typed  # of the kept rows, like the labels
    labels: Labels
    kept: np.ndarray  # a mask of the rows that are data, not totals
    row_names: pd.Index  # of all rows
    has_column_names: bool


def read_training(
    X: Any,
    y: Any,
    *,
    classifies: bool,
    unlabeled: Any,
    column_types: Mapping[Any, str] | None = None,
    reading: Mapping[str, Any] | None = None,
    encoders: Mapping[str, Any] | None = None,
    verbose: bool = False,
) -> TrainingTable:
    """The arguments are those of an estimator and of its `fit`."""
    targets = _labels.as_columns(y, is_single=classifies)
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
    labels = (_classes if classifies else _numbers)(targets[kept], unlabeled, notation)
    is_named = all(isinstance(name, str) for name in table.columns)
    return TrainingTable(preparation, typed, labels, kept, table.index, is_named)


def read_test_classes(
    y: Any, classes: np.ndarray, target: Mapping[str, Any]
) -> tuple[np.ndarray, np.ndarray]:
    """A mask of the labeled rows, and their labels' places among `classes`, or -1."""
    given = _labels.as_columns(y, is_single=True).iloc[:, 0]
    marks = [target["mark"], *_labels.MARKS * target.get("has_text_marks", False)]
    labels, known, _ = _labels.class_labels(given, marks, keeps_case=True)
    return known, _labels.places_among(labels, classes, target.get("keeps_case", True))


def read_test_targets(
    y: Any, unlabeled: Any, preparation: Preparation, reading: Mapping[str, Any] | None
) -> np.ndarray:
    """A column for each regression target, with NaN where there is no label."""
    columns = _labels.as_columns(y)
    notation = preparation.notation_for(columns, reading)
    return _labels.regression_targets(columns, unlabeled, notation)


def _classes(targets: pd.DataFrame, unlabeled: Any, notation: Notation) -> Labels:
    keeps_case = notation.keeps_case(targets.columns[0])
    labels, known, mark = _labels.class_labels(targets.iloc[:, 0], unlabeled, keeps_case)
    classes, indices = _labels.classes_of(labels)
    names = classes.astype(str) if classes.dtype.kind in "mM" else classes
    target = {"classes": names.tolist(), "dtype": classes.dtype.str, "mark": mark}
    target |= {"keeps_case": keeps_case, "has_text_marks": str(unlabeled) == "auto"}
    return Labels(known, np.eye(len(classes), dtype=bool)[indices], target)


def _numbers(targets: pd.DataFrame, unlabeled: Any, notation: Notation) -> Labels:
    values = _labels.regression_targets(targets, unlabeled, notation, is_training=True)
    known = ~np.isnan(values).any(1)
    if known.sum() < 2:
        raise ValueError(f"Fitting needs 2 labeled rows, but has {known.sum()} sample(s).")
    # Added in float64, which keeps the digits of a large target with a small spread.
    center = values[known].mean(0)
    target = {"is_flat": targets.attrs["is_flat"], "center": center.tolist()}
    return Labels(known, values[known] - center, target | {"names": list(map(str, targets))})
