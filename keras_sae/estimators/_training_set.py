"""The rows that an ensemble trains on: all of a small table, and a sample of a large one."""

from dataclasses import dataclass

import numpy as np

from keras_sae._tables import TrainingTable
from keras_sae.estimators._blocks import rows_at_once
from keras_sae.estimators._tasks import Classification, Regression, Task

# Bounds on time and memory. None was tuned for accuracy.
_MOST_VALUES = 2**25  # of all prepared rows
_MOST_LABELS = 50_000
_MOST_LABEL_VALUES = 2**19  # with many classes, this allows fewer labels
_LABELS_ALWAYS_ALLOWED = 10_000


@dataclass(frozen=True)
class TrainingSet:
    """Prepared rows and their labels. The positions are shuffled, so their start is a sample.

    Attributes:
        x: The prepared rows, in the table's order.
        labeled: The positions in `x` of the labels that `task` holds.
        unlabeled: Those of all other rows.
        label_numbers: For each of `labeled`, which of the table's labels it is, counting from 0.
        plain_width: How many features come before the pretrained encoders' vectors.
        metric: A factor for each feature, under which near rows are alike.
    """

    x: np.ndarray
    labeled: np.ndarray
    unlabeled: np.ndarray
    label_numbers: np.ndarray
    task: Task
    plain_width: int
    metric: np.ndarray


def draw(
    table: TrainingTable, classifies: bool, most_rows: int, seed: int, rng: np.random.Generator
) -> TrainingSet:
    """Prepare at most `most_rows` rows. `seed` chooses them, and `rng` shuffles them."""
    preparation = table.preparation
    known = table.labels.known
    most_rows = min(most_rows, _MOST_VALUES // preparation.width)

    sampler = np.random.default_rng(seed)
    label_numbers = _labels_to_use(table.labels.values, classifies, most_rows, sampler)
    others = sampler.permutation(np.flatnonzero(~known))[: most_rows - len(label_numbers)]
    rows = np.sort(np.r_[np.flatnonzero(known)[label_numbers], others])
    blocks = preparation.matrices(table.typed, rows, rows_at_once(preparation.width))

    order = rng.permutation(len(label_numbers))
    values = table.labels.values[label_numbers[order]]
    return TrainingSet(
        x=np.concatenate(list(blocks)),
        labeled=np.flatnonzero(known[rows])[order],
        unlabeled=rng.permutation(np.flatnonzero(~known[rows])),
        label_numbers=label_numbers[order],
        task=Classification(values) if classifies else Regression(values),
        plain_width=preparation.plain_width,
        metric=preparation.metric(),
    )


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
