"""The recipe's batches, where the user gives neither their size nor their number."""

import numpy as np

from keras_sae._inputs import Batching, Data

# Rules of thumb. The balance term wants large batches; a small data set needs its steps.
_WANTED_STEPS = 40  # in an epoch
_LEAST_SIZE = 32
_MOST_SIZE = 256

_LARGE_SIZE = 512
_LOW_LABELED_SHARE = 0.125
_ENOUGH_LABELS_A_CLASS = 5  # in a batch

# Large batches halve the steps. That costs a short fit accuracy, and one with many labels to learn.
_LEAST_ROWS = 40_000
_LEAST_ROWS_OVER_EPOCHS = 800_000
_LEAST_ROWS_A_LABEL = 40
_LEAST_WIDTH = 100  # on narrow rows they save no time


def usual(rows: int) -> Batching:
    return Batching(int(np.clip(rows // _WANTED_STEPS, _LEAST_SIZE, _MOST_SIZE)))


def large(classes: int) -> Batching:
    batching = Batching(_LARGE_SIZE, is_large=True)
    labels_a_class = _LOW_LABELED_SHARE * _LARGE_SIZE / classes
    if labels_a_class >= _ENOUGH_LABELS_A_CLASS:
        return batching._replace(labeled_share=_LOW_LABELED_SHARE)
    return batching


def suits_large(data: Data, width: int, epochs: int) -> bool:
    """Whether the fit is a long one, on many wide rows of which few have a label."""
    rows = data.rows.size
    if rows < _LEAST_ROWS or rows * epochs < _LEAST_ROWS_OVER_EPOCHS or width < _LEAST_WIDTH:
        return False
    labels = int(data.schema.labeled(data.rows).sum())
    return 0 < labels <= rows / _LEAST_ROWS_A_LABEL
