"""The classes' shares of all rows, where the labels' shares cannot be those.

People often label as many rows of a rare class as of a common one. The balance term would then
push rows out of the common classes.
"""

from typing import Any

import keras
import numpy as np

from keras_sae._backend.tensors import to_numpy
from keras_sae._inputs import Rows
from keras_sae._utils import arrays
from keras_sae._utils.warnings import warn
from keras_sae.models import _inputs

_FOLDS = 3
_BY_CHANCE = 1e-3  # how often labels that were drawn at random are taken for others
_MOST_ROWS, _MOST_VALUES = 3000, 2**23  # of the unlabeled rows; half as many labeled ones
_LEAST_ROWS_A_CLASS, _FEW_LABELS = 20, 5
_SETTLED = 1e12  # so many counts that the labels which training adds to them change nothing


class Following(keras.callbacks.Callback):
    """Starts the balance term at `shares`, and after each epoch takes those of the predictions."""

    def __init__(self, shares: np.ndarray, x: Any) -> None:
        super().__init__()
        self._shares, self._x = shares, x

    def on_train_begin(self, logs: Any = None) -> None:
        if to_numpy(self.model.optimizer.iterations):  # the model knows better by now
            self._follow()
        else:
            self.model.clusters.counts.assign(_SETTLED * self._shares)

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self._follow()

    def _follow(self) -> None:
        model = self.model
        batches = model._trainer.batches(self._x, check_range=False)
        scores = [to_numpy(model.head(model._encoded(x), training=False)) for x in batches]
        shares = _shares_of(np.concatenate(scores).argmax(1), len(self._shares))
        model.clusters.counts.assign(_SETTLED * shares)


def prepare(model: keras.Model, rows: Rows) -> list[Following]:
    """Set the shares for a `fit` on these rows, and return the callback that it may need."""
    labeled, state = model.schema.labeled(rows), model.clusters.counts
    classes, size = state.shape[0], _inputs.packed_size(model._ports)
    if to_numpy(state).sum() > _SETTLED / 2:  # by an earlier fit
        state.assign(np.ones(classes))
    most, rng = min(_MOST_ROWS, _MOST_VALUES // max(size, 1)), np.random.default_rng(0)
    known = rng.permutation(np.flatnonzero(labeled))[: most // 2]
    others = rng.permutation(np.flatnonzero(~labeled))[:most]
    is_small = len(others) < max(len(known), min(most, _LEAST_ROWS_A_CLASS * classes))
    if is_small or rows.labels is None or not (size and len(known)) or classes < 2:
        return []
    sample = rows.take(np.r_[known, others])
    ids = np.r_[model._task.classes(rows.labels[known]), np.full(len(others), -1)]
    counts = np.bincount(ids[: len(known)], minlength=classes)
    if _may_be_even(counts[counts > 0]):
        state.assign(1 + _SETTLED * (counts > 0))
    if np.median(counts[counts > 0]) < 2 or counts.max() < _FOLDS:
        warn(
            "The labels are too few to tell whether some classes are much rarer than others. If "
            f"so, label {_FOLDS} rows of each or pass balance=0. If not, pass "
            "class_shares='labels'."
        )
        return []
    x, centered = _inputs.opened(model.schema.batch(Rows(sample.x))[0])
    scaled = to_numpy(_inputs.packed(model._ports, model._scaled(x, centered)))
    shares = estimate(scaled.reshape(len(ids), -1), ids, classes)
    unlabeled = arrays.take(sample.x, slice(len(known), None))
    return [] if shares is None else [Following(shares, unlabeled)]


def estimate(x: np.ndarray, ids: np.ndarray, classes: int) -> np.ndarray | None:
    """The classes' shares of the unlabeled rows, or None if the labels' own may be right.

    Labels spread along a neighbour graph. If they were drawn at random, the labeled rows that are
    held out fall into the classes as the unlabeled rows do, whatever the graph gets wrong.
    """
    from scipy import special, stats

    from keras_sae._numerics import folds
    from keras_sae._numerics.geometry import principal_coordinates
    from keras_sae._numerics.graph import diffuse, neighbor_graph

    known, graph = ids >= 0, neighbor_graph(principal_coordinates(x.astype("float32")))
    found, expected = np.zeros((2, classes))
    for _, held_out in folds.over_labeled_rows(known, ids[known], _FOLDS, 0):
        seeds = (ids[:, None] == np.arange(classes)).astype("float32")
        seeds[held_out] = 0
        verdicts = diffuse(graph, seeds, 0.9, 20).argmax(1)
        found += np.bincount(verdicts[held_out], minlength=classes)
        expected += len(held_out) * _shares_of(verdicts[~known], classes)
    g_test = 2 * special.rel_entr(found, expected).sum()
    is_unlikely = stats.chi2.sf(g_test, max(1, len(set(ids[known])) - 1)) < _BY_CHANCE
    return expected / expected.sum() if is_unlikely else None


def _shares_of(ids: np.ndarray, classes: int) -> np.ndarray:
    return (np.bincount(ids, minlength=classes) + 1) / (len(ids) + classes)


def _may_be_even(counts: np.ndarray) -> bool:
    """A class with three labels need not be three times as common as a class with one."""
    from scipy import stats

    return counts.mean() < _FEW_LABELS and np.ptp(counts) and stats.chisquare(counts).pvalue > 0.05
