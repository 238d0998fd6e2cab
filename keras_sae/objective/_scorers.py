"""What Keras's losses and metrics expect of their labels and predictions."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import losses, metrics, ops

from keras_sae._backend.tensors import cast
from keras_sae._inputs import OUTPUTS, by_output, known_keys
from keras_sae._utils.arguments import Tensor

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


def for_outputs(argument: str, value: Any) -> dict[str, Any]:
    """Like `by_output`, where a list has an entry for each output."""
    if isinstance(value, Sequence) and not isinstance(value, str):
        if len(value) != len(OUTPUTS):
            raise ValueError(f"A list given as `{argument}` needs one entry for each of {OUTPUTS}.")
        return dict(zip(OUTPUTS, value, strict=True))
    return known_keys(argument, by_output(value))


def weigh(present: Tensor, weight: Tensor | None) -> Tensor:
    if weight is None:
        return present
    return present * ops.reshape(cast(weight, present.dtype), (-1, 1))


def is_from_keras(scorer: Any) -> bool:
    return getattr(scorer, "__module__", "").split(".")[0] == keras.__name__


def wants_class_ids(scorer: Any) -> bool:
    return isinstance(scorer, _SPARSE) or getattr(scorer, "__name__", "").startswith("sparse_")


def wants_probabilities(scorer: Any) -> bool:
    """Of Keras's own, those that logits would mislead."""
    name = getattr(scorer, "__name__", type(scorer).__name__).lower()
    takes_logits = hasattr(scorer, "get_config") and scorer.get_config().get("from_logits")
    compares = isinstance(scorer, _BINARY) or scorer is metrics.binary_accuracy
    compares = compares or isinstance(scorer, metrics.FBetaScore)
    is_for_them = "entropy" in name or "divergence" in name or compares
    takes_logits = takes_logits or getattr(scorer, "threshold", None) == 0
    return is_from_keras(scorer) and is_for_them and not takes_logits


def wants_one_column(scorer: Any) -> bool:
    return isinstance(scorer, _BINARY) and not _is_per_column(scorer)


def _is_per_column(scorer: Any) -> bool:
    return getattr(scorer, "multi_label", False) or getattr(scorer, "class_id", None) is not None


def is_cell_wise(scorer: Any) -> bool:
    return (scorer in _CELL_WISE or type(scorer) in _CELL_WISE) and not _is_per_column(scorer)


def wants_one_hot(scorer: Any) -> bool:
    """Keras's own do, unless sparse, and so do their subclasses. Others get labels as given."""
    generic = (keras.Loss, keras.Metric, metrics.Mean, metrics.Sum, metrics.MeanMetricWrapper)
    if not isinstance(scorer, generic):
        return is_from_keras(scorer)
    return next(kind for kind in type(scorer).__mro__ if is_from_keras(kind)) not in generic
