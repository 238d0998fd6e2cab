"""One label for each distinct row. Copies in different folds would make any model look right."""

from typing import NamedTuple

import numpy as np

from keras_sae._numerics import copies
from keras_sae._tables import TaskName, TrainingTable


class DistinctLabels(NamedTuple):
    """The labels of a table, where those of a row's copies are joined.

    Attributes:
        rows: The position in the table of each distinct labeled row.
        values: Its label: the majority's class or tags, or the mean of its targets.
        weights: Its sample weight, or the mean of its copies'.
        of_label: For each of the table's labels, which of these it went into.
    """

    rows: np.ndarray
    values: np.ndarray
    weights: np.ndarray
    of_label: np.ndarray


def distinct_labels(table: TrainingTable, task: TaskName) -> DistinctLabels:
    labeled = np.flatnonzero(table.labels.known)
    values = table.labels.values
    groups = table.preparation.copy_groups(table.typed, labeled)
    firsts = copies.first_rows(groups)
    if len(firsts) == len(labeled):
        return DistinctLabels(labeled, values, table.weights, groups)

    totals = np.bincount(groups, table.weights)
    means = np.zeros((len(firsts), values.shape[1]))
    np.add.at(means, groups, table.weights[:, None] * values)
    means /= totals[:, None]
    joined = _joined(means, values[firsts], task)
    return DistinctLabels(labeled[firsts], joined, totals / np.bincount(groups), groups)


def _joined(means: np.ndarray, first_labels: np.ndarray, task: TaskName) -> np.ndarray:
    if task == "regression":
        return means
    votes = means + 1e-6 * (2 * first_labels - 1)  # the first label breaks a tie
    if task == "multilabel":
        return votes > 0.5
    return np.eye(means.shape[1], dtype=bool)[votes.argmax(1)]
