"""Labels as an estimator trains on them, and as it is later scored against them."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from keras_sae._tables.labels import inference, marks, names, typos
from keras_sae._tables.labels.arrays import as_columns
from keras_sae._tables.labels.classes import class_labels, classes_of, clear_marks_beside
from keras_sae._tables.labels.targets import are_known, regression_targets
from keras_sae._tables.parsing.notation import Notation
from keras_sae._utils.warnings import option, warn_of_minus_ones


class Labels(NamedTuple):
    """`values` are one-hot rows or centred targets, for the rows that are `known`."""

    known: np.ndarray
    values: np.ndarray
    target: dict[str, Any]  # JSON, stored with the model


class NewLabels(NamedTuple):
    """Labels to compare with a model's predictions.

    Attributes:
        known: A mask of the rows that have one.
        values: For those rows: places among `classes`, a 0/1 matrix over them, or targets.
        classes: The model's classes or tags, and then those that only these labels have.
    """

    known: np.ndarray
    values: np.ndarray
    classes: np.ndarray


def read_training_classes(
    columns: pd.DataFrame,
    unlabeled: object,
    notation: Notation,
    *,
    classes: names.ClassNames | None = None,
) -> Labels:
    """With `classes`, the classes are those and the labels, and no row need have a label."""
    named = names.class_names(classes)
    keeps_case = notation.keeps_case(columns.columns[0]) or names.differ_by_case(named)
    labels, known, mark = class_labels(columns.iloc[:, 0], unlabeled, keeps_case, named)
    inference.warn_of_joined_tags(labels)
    if named:
        labels = np.concatenate(names.with_names(labels, named, keeps_case))
    distinct, indices = classes_of(labels)
    if not named:
        typos.warn_of_typos(labels.tolist())
    stored = distinct.astype(str) if distinct.dtype.kind in "mM" else distinct  # JSON has no times
    target = {
        "classes": stored.tolist(),
        "dtype": distinct.dtype.str,
        "mark": mark,
        "keeps_case": keeps_case,
        "has_text_marks": marks.is_auto(unlabeled),
    }
    return Labels(known, np.eye(len(distinct), dtype=bool)[indices[: known.sum()]], target)


def read_training_targets(
    columns: pd.DataFrame, unlabeled: object, notation: Notation, is_flat: bool = True
) -> Labels:
    values = regression_targets(columns, unlabeled, notation, is_training=True)
    warn_of_minus_ones(values, f"If it does here, say {option('unlabeled', -1)}.")
    known = are_known(values)
    if known.sum() < 2:
        raise ValueError(f"Fitting needs 2 labeled rows, but has {known.sum()} sample(s).")
    # Added in float64, which keeps the digits of a large target with a small spread.
    center = values[known].mean(0)
    target = {
        "is_flat": is_flat,
        "center": center.tolist(),
        "names": [str(name) for name in columns],
    }
    return Labels(known, values[known] - center, target)


def read_test_classes(y: ArrayLike, classes: np.ndarray, target: Mapping[str, Any]) -> NewLabels:
    given = as_columns(y, is_single=True).iloc[:, 0]
    training_marks = marks.as_list(target["mark"])
    if target["has_text_marks"]:
        training_marks += clear_marks_beside(classes)
    labels, known, _ = class_labels(given, training_marks, keeps_case=True)
    return NewLabels(known, *names.places_among_more(labels, classes, target["keeps_case"]))


def read_test_targets(y: ArrayLike, unlabeled: object, notation: Notation) -> NewLabels:
    targets = regression_targets(as_columns(y), unlabeled, notation)
    known = are_known(targets)
    return NewLabels(known, targets[known], np.array([], object))


def weighted(labels: Labels, sample_weight: ArrayLike | None) -> tuple[Labels, np.ndarray]:
    """The labels that count, and a weight for each. Those of unlabeled rows may be anything."""
    if sample_weight is None:
        return labels, np.ones(len(labels.values))
    given = np.asarray(sample_weight, float)
    if given.shape != labels.known.shape:
        raise ValueError(
            f"`sample_weight` needs a number for each of the {len(labels.known):,} rows. "
            f"Received: shape={given.shape}"
        )
    weights = given[labels.known]
    if not np.isfinite(weights).all() or (weights < 0).any():
        raise ValueError("`sample_weight` must be finite and at least 0 in every labeled row.")
    counts = weights > 0
    if len(weights) and not counts.any():
        raise ValueError("The weight of every labeled row is zero.")
    kept = labels._replace(known=labels.known & (given > 0), values=labels.values[counts])
    return kept, weights[counts]
