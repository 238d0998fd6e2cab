"""The rows that an ensemble trains on: all of a small table, and a sample of a large one."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from keras_sae._numerics import copies
from keras_sae._prediction.fitted import rows_at_once
from keras_sae._tables import TaskName, TrainingTable
from keras_sae.estimators._tasks import Classification, Factors, Regression, Tagging, Task

# Bounds on time and memory. None was tuned for accuracy.
_MOST_VALUES = 2**25  # of all prepared rows
_MOST_LABELS = 50_000
_MOST_LABEL_VALUES = 2**19  # with many classes, this allows fewer labels
_LABELS_ALWAYS_ALLOWED = 10_000
_ALL = slice(None)


@dataclass(frozen=True)
class TrainingSet:
    """Prepared rows and their labels. The positions are shuffled, so their start is a sample.

    Attributes:
        x: The prepared rows, in the table's order, and then the classes' names.
        labeled: The positions in `x` of the labels that `task` holds.
        unlabeled: Those of all other rows.
        label_numbers: For each of `labeled`, which of the table's distinct labels it is.
        copies: For each of `labeled`, how many of the table's labels went into it.
        names: The positions of the classes' names, which are labels that are never held out.
        name_labels: Their one-hot classes.
        cells: For each feature before the pretrained encoders' vectors, its column's number.
        is_wide: Whether the rows are vectors, or have as many numbers as vectors do.
        metric: A factor for each feature, under which near rows are alike.
    """

    x: np.ndarray
    labeled: np.ndarray
    unlabeled: np.ndarray
    label_numbers: np.ndarray
    copies: np.ndarray
    names: np.ndarray
    name_labels: np.ndarray
    task: Task
    cells: np.ndarray
    is_wide: bool
    metric: np.ndarray

    @property
    def plain_width(self) -> int:
        """How many features come before the vectors."""
        return len(self.cells)

    @property
    def has_vectors(self) -> bool:
        return self.plain_width < self.x.shape[1]

    @property
    def row_weights(self) -> np.ndarray | None:
        """The sample weight of each row of `x`, or None if they are all alike."""
        if np.allclose(self.task.sample_weights, 1):
            return None
        weights = np.ones(len(self.x))
        weights[self.labeled] = self.task.sample_weights
        return weights

    def examples(self, labels: np.ndarray | slice = _ALL) -> tuple[np.ndarray, np.ndarray]:
        """What a member is fitted on: the names and these labels, as positions and values."""
        rows = np.r_[self.names, self.labeled[labels]]
        return rows, np.concatenate([self.name_labels, self.task.y[labels]])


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


def draw(
    table: TrainingTable,
    labels: DistinctLabels,
    task_name: TaskName,
    class_factors: Factors,
    most_rows: int,
    seed: int,
    rng: np.random.Generator,
) -> TrainingSet:
    """Prepare at most `most_rows` rows. `seed` chooses them, and `rng` shuffles them."""
    preparation = table.preparation
    known = table.labels.known
    most_rows = min(most_rows, _MOST_VALUES // preparation.width)

    sampler = np.random.default_rng(seed)
    classifies = task_name == "classification"
    label_numbers = _labels_to_use(labels.values, classifies, most_rows, sampler)
    others = sampler.permutation(np.flatnonzero(~known))[: most_rows - len(label_numbers)]
    rows = np.sort(np.r_[labels.rows[label_numbers], others])
    blocks = preparation.matrices(table.typed, rows, rows_at_once(preparation.width))

    order = rng.permutation(len(label_numbers))
    named = table.names.class_ids
    shuffled = label_numbers[order]
    task = _task(task_name, labels.values[shuffled], labels.weights[shuffled], named, class_factors)
    return TrainingSet(
        x=np.concatenate([*blocks, table.names.x]),
        labeled=np.flatnonzero(known[rows])[order],
        unlabeled=rng.permutation(np.flatnonzero(~known[rows])),
        label_numbers=shuffled,
        copies=np.bincount(labels.of_label)[shuffled],
        names=len(rows) + np.arange(len(named)),
        name_labels=np.eye(task.y.shape[1], dtype=task.y.dtype)[named],
        task=task,
        cells=preparation.columns_of_features(),
        is_wide=preparation.is_wide,
        metric=preparation.metric(),
    )


def _task(
    name: TaskName,
    values: np.ndarray,
    weights: np.ndarray,
    named: np.ndarray,
    class_factors: Factors,
) -> Task:
    if name == "classification":
        return Classification(values, named, weights, class_factors)
    if name == "multilabel":
        return Tagging(values, weights)
    return Regression(values, weights)


def _labels_to_use(
    values: np.ndarray, classifies: bool, most_rows: int, rng: np.random.Generator
) -> np.ndarray:
    """Sorted positions in `values`. A quarter of the rows is left for unlabeled ones."""
    outputs = values.shape[1]
    affordable = max(_LABELS_ALWAYS_ALLOWED, _MOST_LABEL_VALUES // outputs)
    most = min(affordable, _MOST_LABELS, most_rows * 3 // 4)
    order = rng.permutation(len(values))
    if classifies and len(values) > most:
        # Rare classes come first, and so keep all their labels.
        ids = values.argmax(1)[order]
        is_common = np.bincount(ids)[ids] > most / outputs / 2
        order = order[np.argsort(is_common, kind="stable")]
    return np.sort(order[:most])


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
