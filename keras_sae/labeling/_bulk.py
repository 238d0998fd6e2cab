"""Which labels in bulk a model learns from.

One grid gives one class dozens of its easiest rows. A model that took them all would think that
class far commoner than it is, and lose accuracy though every label were right.
"""

import numpy as np
import pandas as pd

from keras_sae.labeling._state import State

_PSEUDO_LABELS = 5  # added to each class's count, so that a few labels say little of its share
_LEAST_LABELS = 3  # of a class, so that one which was labeled only in bulk is learned
_SHORT_CLASSES = 0.25  # so many may have too few labels in bulk to keep up with the others


def are_surplus(state: State) -> np.ndarray:
    """A mask of the labels in bulk that would move the classes' shares from the other labels'."""
    is_surplus = np.zeros(len(state.rows), bool)
    if state.task != "classification" or not (state.is_bulk & state.is_teaching).any():
        return is_surplus
    order = np.random.default_rng(0).permutation(len(state.rows))
    rows = order[state.is_teaching[order]]
    rows = rows[np.argsort(state.is_bulk[rows], kind="stable")]  # the others count first
    class_ids, _ = pd.factorize(state.labels().iloc[rows])
    is_bulk = state.is_bulk[rows]

    shares = np.bincount(class_ids, ~is_bulk) + _PSEUDO_LABELS
    growth = np.quantile(np.bincount(class_ids) / shares, _SHORT_CLASSES, method="lower")
    allowed = np.maximum(np.round(growth * shares), _LEAST_LABELS)
    earlier_of_class = pd.Series(class_ids).groupby(class_ids).cumcount().to_numpy()
    is_surplus[rows] = is_bulk & (earlier_of_class >= allowed[class_ids])
    return is_surplus
