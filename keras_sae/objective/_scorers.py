"""What Keras's losses and metrics, here called scorers, expect of labels and predictions."""

from collections.abc import Callable, Mapping, Sequence
from typing import TypeAlias

import keras
from keras import losses, metrics, ops

from keras_sae._backend.tensors import cast
from keras_sae._utils.arguments import Tensor

Scorer: TypeAlias = Callable[..., Tensor]  # a function, a `keras.Loss` or a `keras.Metric`

# As `compile` takes them: bare, or in a list or a dict with an entry for each output.
LossArgument: TypeAlias = str | Scorer | Sequence[object] | Mapping[str, object] | None
MetricsArgument: TypeAlias = LossArgument
WeightsArgument: TypeAlias = float | Sequence[float] | Mapping[str, float] | None

_SPARSE = (
    losses.SparseCategoricalCrossentropy,
    metrics.SparseCategoricalAccuracy,
    metrics.SparseCategoricalCrossentropy,
    metrics.SparseTopKCategoricalAccuracy,
)
_BINARY = (
    metrics.AUC,
    metrics.BinaryAccuracy,
    metrics.FalseNegatives,
    metrics.FalsePositives,
    metrics.Precision,
    metrics.PrecisionAtRecall,
    metrics.Recall,
    metrics.RecallAtPrecision,
    metrics.SensitivityAtSpecificity,
    metrics.SpecificityAtSensitivity,
    metrics.TrueNegatives,
    metrics.TruePositives,
)
# These are means over cells, so they can skip a single missing cell.
_CELL_WISE = (
    *_BINARY,
    losses.BinaryCrossentropy,
    losses.BinaryFocalCrossentropy,
    losses.Huber,
    losses.LogCosh,
    losses.MeanAbsoluteError,
    losses.MeanAbsolutePercentageError,
    losses.MeanSquaredError,
    losses.MeanSquaredLogarithmicError,
    losses.Poisson,
    losses.binary_crossentropy,
    losses.binary_focal_crossentropy,
    losses.huber,
    losses.mean_absolute_error,
    losses.mean_absolute_percentage_error,
    losses.mean_squared_error,
    losses.mean_squared_logarithmic_error,
    losses.poisson,
    metrics.BinaryCrossentropy,
    metrics.MeanAbsoluteError,
    metrics.MeanAbsolutePercentageError,
    metrics.MeanSquaredError,
    metrics.RootMeanSquaredError,
    metrics.binary_accuracy,
)
# Base classes that imply nothing about the labels' form.
_GENERIC = (keras.Loss, keras.Metric, metrics.Mean, metrics.Sum, metrics.MeanMetricWrapper)


def weigh(present: Tensor, weight: Tensor | None) -> Tensor:
    """Multiply each row of `present` by its weight, if there are weights."""
    if weight is None:
        return present
    return present * ops.reshape(cast(weight, present.dtype), (-1, 1))


def mean_of_each_row(values: Tensor) -> Tensor:
    if len(values.shape) <= 1:
        return values
    return ops.mean(values, axis=tuple(range(1, len(values.shape))))


def is_from_keras(scorer: object) -> bool:
    return getattr(scorer, "__module__", "").split(".")[0] == keras.__name__


def wants_class_ids(scorer: object) -> bool:
    return isinstance(scorer, _SPARSE) or getattr(scorer, "__name__", "").startswith("sparse_")


def wants_probabilities(scorer: object) -> bool:
    """Of Keras's own, those that logits would mislead."""
    if _takes_logits(scorer) or not is_from_keras(scorer):
        return False
    name = getattr(scorer, "__name__", type(scorer).__name__).lower()
    compares_distributions = "entropy" in name or "divergence" in name
    has_threshold = isinstance(scorer, (*_BINARY, metrics.FBetaScore))
    return compares_distributions or has_threshold or scorer is metrics.binary_accuracy


def wants_one_column(scorer: object) -> bool:
    """Whether, of two classes, it takes the probability of the second alone."""
    return isinstance(scorer, _BINARY) and not _is_per_column(scorer)


def wants_one_hot(scorer: object) -> bool:
    """Keras's own do, unless sparse, and so do their subclasses. Others get labels as given."""
    if not isinstance(scorer, _GENERIC):
        return is_from_keras(scorer)
    nearest_keras_class = next(filter(is_from_keras, type(scorer).__mro__))
    return nearest_keras_class not in _GENERIC


def is_cell_wise(scorer: object) -> bool:
    return (scorer in _CELL_WISE or type(scorer) in _CELL_WISE) and not _is_per_column(scorer)


def _takes_logits(scorer: object) -> bool:
    if hasattr(scorer, "get_config") and scorer.get_config().get("from_logits"):
        return True
    return getattr(scorer, "threshold", None) == 0


def _is_per_column(scorer: object) -> bool:
    return getattr(scorer, "multi_label", False) or getattr(scorer, "class_id", None) is not None
