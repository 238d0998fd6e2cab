"""Inside a training step: which labels count, and the form each loss or metric wants them in."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import keras
from keras import losses, metrics, ops

from keras_sae._arguments import Tensor

OUTPUTS = ("prediction", "reconstruction")
# The key, among a batch's sample weights, of how much each row counts in the logs.
ROW_SHARE = "_row_share"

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


class Aligned(NamedTuple):
    """Labels and predictions as one loss or metric takes them, and a weight for each entry."""

    y_true: Tensor
    y_pred: Tensor
    present: Tensor  # of shape (rows, entries a row); a fully labeled row adds up to 1


def by_output(value: Any) -> dict[str, Any]:
    """A bare target, weight, loss or metric is the prediction's."""
    if value is None:
        return {}
    return dict(value) if isinstance(value, dict) else {"prediction": value}


def for_outputs(argument: str, value: Any) -> dict[str, Any]:
    """Like `by_output`, where a list has an entry for each output."""
    if isinstance(value, Sequence) and not isinstance(value, str):
        if len(value) != len(OUTPUTS):
            raise ValueError(f"A list given as `{argument}` needs one entry for each of {OUTPUTS}.")
        return dict(zip(OUTPUTS, value, strict=True))
    return known_keys(argument, by_output(value))


def known_keys(argument: str, value: dict[str, Any]) -> dict[str, Any]:
    if unknown := sorted(set(value) - set(OUTPUTS)):
        raise ValueError(f"`{argument}` has the unknown key {unknown[0]!r}. Use {list(OUTPUTS)}.")
    return value


def weigh(present: Tensor, weight: Tensor | None) -> Tensor:
    if weight is None:
        return present
    return present * ops.reshape(ops.cast(weight, present.dtype), (-1, 1))


def unwrap(scorer: Any) -> Any:
    """The function inside Keras's generic wrapper, which says nothing of the labels' form."""
    return scorer._fn if type(scorer) is metrics.MeanMetricWrapper else scorer


def is_from_keras(scorer: Any) -> bool:
    return getattr(scorer, "__module__", "").split(".")[0] == keras.__name__


def wants_class_ids(scorer: Any) -> bool:
    return isinstance(scorer, _SPARSE) or getattr(scorer, "__name__", "").startswith("sparse_")


def align(task: str, output: str, scorer: Any, y: Tensor, prediction: Tensor) -> Aligned:
    """Fit labels to a loss or metric. Missing ones become zeros, with no weight."""
    if output == "reconstruction":
        return Aligned(y, prediction, ops.ones((ops.shape(y)[0], 1), prediction.dtype))
    dtype, width = prediction.dtype, prediction.shape[-1]
    y = ops.cast(y, dtype)
    y = ops.expand_dims(y, -1) if len(y.shape) == 1 else y
    known = ops.logical_not(ops.isnan(y)) if task == "regression" else y >= 0
    y = ops.where(known, y, ops.zeros_like(y))
    if task == "classification":
        return _align_classes(scorer, y, ops.cast(known, dtype), prediction)
    if _is_cell_wise(scorer):
        cells = (ops.reshape(tensor, (-1, 1)) for tensor in (y, prediction))
        return Aligned(next(cells), next(cells), ops.cast(known, dtype) / width)
    return Aligned(y, prediction, ops.cast(ops.all(known, axis=1, keepdims=True), dtype))


def _align_classes(scorer: Any, y: Tensor, known: Tensor, prediction: Tensor) -> Aligned:
    classes = prediction.shape[-1]
    given_as_ids = y.shape[-1] == 1
    if given_as_ids:
        ids, present = y[:, 0], known
    else:
        ids = ops.cast(ops.argmax(y, axis=1), y.dtype)
        present = ops.cast(ops.sum(y, axis=1, keepdims=True) > 0, y.dtype)
    if isinstance(scorer, _BINARY) and classes == 2 and not _is_per_column(scorer):
        return Aligned(ids[:, None], prediction[:, 1:], present)
    if wants_class_ids(scorer) or getattr(scorer, "sparse_y_true", False):
        return Aligned(ids, prediction, present)
    if not given_as_ids:
        return Aligned(y, prediction, present)
    if _wants_one_hot(scorer):
        one_hot = ops.one_hot(ops.cast(ids, "int32"), classes, dtype=y.dtype)
        return Aligned(one_hot, prediction, present)
    return Aligned(ids, prediction, present)


def _is_per_column(scorer: Any) -> bool:
    return getattr(scorer, "multi_label", False) or getattr(scorer, "class_id", None) is not None


def _is_cell_wise(scorer: Any) -> bool:
    return (scorer in _CELL_WISE or type(scorer) in _CELL_WISE) and not _is_per_column(scorer)


def _wants_one_hot(scorer: Any) -> bool:
    """Keras's own do, unless sparse, and so do their subclasses. Others get labels as given."""
    generic = (keras.Loss, keras.Metric, metrics.Mean, metrics.Sum, metrics.MeanMetricWrapper)
    if not isinstance(scorer, generic):
        return is_from_keras(scorer)
    return next(kind for kind in type(scorer).__mro__ if is_from_keras(kind)) not in generic
