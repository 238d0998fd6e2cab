"""The balance term's class shares, where the labels' own cannot be those of all rows.

People often label as many rows of a rare class as of a common one. The balance term would then
push rows out of the common classes.
"""

import keras
import numpy as np

from keras_sae._backend.tensors import to_numpy
from keras_sae._inputs import Data, InputPipeline, Inputs, Rows
from keras_sae._training import Logs
from keras_sae._utils import arrays
from keras_sae._utils.warnings import warn
from keras_sae.models._network import Network
from keras_sae.objective import has_classes

_FIXED_COUNT = 1e12  # so many counts that the labels which training adds to them change nothing

# Bounds on the time and memory of the estimate. It takes half as many labeled rows.
_MOST_UNLABELED_ROWS = 3000
_MOST_VALUES = 2**23

# Rules of thumb.
_LEAST_ROWS_A_CLASS = 20  # unlabeled ones
_FEW_LABELS = 5  # in the mean class
_ENOUGH_LABELS = 3  # of a class, to test its share
_UNEVEN_BY_CHANCE = 0.05  # how often a few labels of even classes are taken for uneven


class ClassShareTracker(keras.callbacks.Callback):
    """Starts the balance term at `shares`, and after each epoch takes those of the predictions.

    Args:
        counts: The variable from which the balance term takes its shares.
        x: The unlabeled rows to predict.
    """

    def __init__(
        self, network: Network, counts: keras.Variable, shares: np.ndarray, x: Inputs
    ) -> None:
        super().__init__()
        self._network = network
        self._counts = counts
        self.shares = shares
        self._x = x

    def on_train_begin(self, logs: Logs | None = None) -> None:
        if to_numpy(self.model.optimizer.iterations):  # a model that has trained knows better
            self._take_predicted_shares()
        else:
            self._counts.assign(_FIXED_COUNT * self.shares)

    def on_epoch_end(self, epoch: int, logs: Logs | None = None) -> None:
        self._take_predicted_shares()

    def _take_predicted_shares(self) -> None:
        from keras_sae._numerics import class_shares

        head = self.model.head
        batches = Data(self._network.pipeline.schema(), Rows(self._x)).input_batches()
        scores = [to_numpy(head(self._network.encoded(x), training=False)) for x in batches]
        shares = class_shares.of_ids(np.concatenate(scores).argmax(1), len(self.shares))
        self._counts.assign(_FIXED_COUNT * shares)


def prepare(
    network: Network, counts: keras.Variable, rows: Rows, are_all: bool
) -> ClassShareTracker | None:
    """Set the balance term's `counts` for a `fit`, and return the callback that it may need.

    Unless `are_all`, the rows are a stream's first, which may lack a class's labels by chance.
    """
    from keras_sae._numerics import class_shares  # needs scikit-learn

    classes = counts.shape[0]
    if to_numpy(counts).sum() > _FIXED_COUNT / 2:  # by an earlier fit
        counts.assign(np.ones(classes))
    sample = sample_of(network.pipeline, rows, classes)
    if sample is None:
        return None
    x, ids = sample
    label_counts = np.bincount(ids[ids >= 0], minlength=classes)
    if not are_all and label_counts.min() < _ENOUGH_LABELS:
        return None
    has_label = label_counts > 0
    if _may_be_even(label_counts[has_label]):
        counts.assign(1 + _FIXED_COUNT * has_label)
    if np.median(label_counts[has_label]) < 2 or label_counts.max() < _ENOUGH_LABELS:
        warn(
            "The labels are too few to tell whether some classes are much rarer than others. If "
            f"so, label {_ENOUGH_LABELS} rows of each or pass balance=0. If not, pass "
            "class_shares='labels'."
        )
        return None
    graph = class_shares.by_graph(network.pipeline.packed_rows(x).reshape(len(ids), -1))
    # From here on the shares follow the model's own, which is a risk where the labels' are right.
    prior = class_shares.of_ids(ids[ids >= 0], classes)
    shares = class_shares.estimate(graph, ids, prior, needs_proof=True)
    if shares is None:
        return None
    unlabeled = arrays.take(x, slice(label_counts.sum(), None))
    return ClassShareTracker(network, counts, shares, unlabeled)


def sample_of(
    pipeline: InputPipeline, rows: Rows, classes: int
) -> tuple[Inputs, np.ndarray] | None:
    """Some labeled rows and then some others, with their class ids or -1. None if too few."""
    size = pipeline.inputs.packed_size
    if rows.labels is None or not has_classes(pipeline.task) or not size or classes < 2:
        return None
    is_labeled = pipeline.schema().labeled(rows)
    most = min(_MOST_UNLABELED_ROWS, _MOST_VALUES // size)
    rng = np.random.default_rng(0)
    labeled = rng.permutation(np.flatnonzero(is_labeled))[: most // 2]
    unlabeled = rng.permutation(np.flatnonzero(~is_labeled))[:most]
    needed = max(len(labeled), min(most, _LEAST_ROWS_A_CLASS * classes))
    if not len(labeled) or len(unlabeled) < needed:
        return None
    ids = np.r_[pipeline.task.classes(rows.labels[labeled]), np.full(len(unlabeled), -1)]
    return arrays.take(rows.x, np.r_[labeled, unlabeled]), ids


def _may_be_even(label_counts: np.ndarray) -> bool:
    """A class with three labels need not be three times as common as a class with one."""
    from scipy import stats

    if label_counts.mean() >= _FEW_LABELS or np.ptp(label_counts) == 0:
        return False
    return stats.chisquare(label_counts).pvalue > _UNEVEN_BY_CHANCE
