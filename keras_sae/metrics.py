"""Metrics for a plain Keras model whose labels mark some rows as unlabeled."""

import keras
from keras import ops

from keras_sae._utils.arguments import Tensor

__all__ = ["LabeledAccuracy"]


@keras.saving.register_keras_serializable(package="keras_sae")
class LabeledAccuracy(keras.metrics.SparseCategoricalAccuracy):
    """The accuracy over the rows that have a label. Keras's own counts a label of -1 as wrong.

    Labels are class ids, with -1 or NaN for none; or one-hot rows, with a row of -1 or of zeros for
    none. A prediction has a score for each class, or is the second class's probability alone.
    """

    def __init__(self, name: str = "labeled_accuracy", dtype: str | None = None) -> None:
        super().__init__(name=name, dtype=dtype)

    def update_state(self, y_true: Tensor, y_pred: Tensor, sample_weight: Tensor = None) -> None:
        labels = ops.cast(y_true, self.dtype)
        scores = ops.cast(y_pred, self.dtype)
        if len(scores.shape) == 1:
            scores = scores[:, None]
        if scores.shape[-1] == 1:
            scores = ops.concatenate([1 - scores, scores], axis=-1)
        if len(labels.shape) < len(scores.shape):
            labels = labels[..., None]
        if labels.shape[-1] == 1:
            is_labeled = labels[..., 0] >= 0
            ids = ops.where(is_labeled, labels[..., 0], 0)
        else:
            is_labeled = ops.any(labels > 0, axis=-1)
            ids = ops.argmax(labels, axis=-1)
        weights = ops.cast(is_labeled, self.dtype)
        if sample_weight is not None:
            weights *= _aligned(ops.cast(sample_weight, self.dtype), len(weights.shape))
        super().update_state(ids, scores, weights)


def _aligned(weights: Tensor, rank: int) -> Tensor:
    """With as many axes as the labels have."""
    while len(weights.shape) < rank:
        weights = weights[..., None]
    return weights[..., 0] if len(weights.shape) > rank else weights
