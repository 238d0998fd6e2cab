"""The terms of the loss that every model has, and what a term is given to work on."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import keras
from keras import ops

from keras_sae._backend import replicas
from keras_sae._backend.tensors import cast
from keras_sae._utils.arguments import Tensor, non_negative
from keras_sae.objective._scorers import weigh
from keras_sae.objective._tasks import Aligned, Task, whole_rows


class Total(NamedTuple):
    """A term's value as a sum and a count, where that is not one value for each row."""

    sum: Tensor
    count: Tensor


class Pair(NamedTuple):
    """One input's reconstruction, in scaled units. Of categories: ids, and their probabilities."""

    target: Tensor
    output: Tensor
    is_categorical: bool = False


@dataclass(frozen=True)
class Step:
    """One batch, as a `Term` sees it.

    Attributes:
        labels: The batch's labels, unlabeled rows' marks included, or None if it came with none.
        prediction: The model's. Both are standardised in a regression under its default loss.
        task: The model's `Task`.
    """

    labels: Tensor | None
    prediction: Tensor | None
    task: Any
    reconstructions: Sequence[Pair]
    sample_weights: dict[str, Tensor]
    share: Tensor  # of each row: 0 for padding
    added_losses: Sequence[Tensor]
    regularizers: Sequence[Tensor]
    passes: Any  # runs the network again

    @property
    def codes(self) -> Tensor:
        """The encoder's output, without dropout or noise. It costs a further pass."""
        return self.passes.codes()


class Term:
    """One named part of the training loss, which `history` logs as `NAME_loss`.

    Subclass it, give it a `name` and a `__call__`, and register the class with
    `keras.saving.register_keras_serializable`. Pass it to a builder in `terms`.

    Args:
        weight: Its factor in the loss. The log shows the term without it.
    """

    name: str
    needs_labels = False  # if so, it is left out of a `fit` without `y`

    def __init__(self, weight: float = 1.0) -> None:
        self.weight = non_negative("weight", weight)

    def __call__(self, step: Step) -> Tensor:
        """Return a value for each row, or one for the whole batch, or None to sit this one out."""
        raise NotImplementedError

    def get_config(self) -> dict[str, Any]:
        return {"weight": self.weight}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "Term":
        return cls(**config)


class Prediction(Term):
    """The supervised loss, a mean over the labeled rows."""

    name, needs_labels = "prediction", True

    def __init__(self, weight: float, loss: Any, task: Task) -> None:
        self.weight, self.loss, self.task = weight, loss, task

    def __call__(self, step: Step) -> Total:
        aligned = self.task.align(self.loss, step.labels, step.prediction)
        return _total(self.name, self.loss, aligned, step)


class Reconstruction(Term):
    """A mean over all rows and features. Several inputs each have an equal say."""

    name = "reconstruction"

    def __init__(self, weight: float, loss: Any) -> None:
        self.weight, self.loss = weight, loss

    def __call__(self, step: Step) -> Total:
        totals = []
        for target, output, is_categorical in step.reconstructions:
            loss = keras.losses.sparse_categorical_crossentropy if is_categorical else self.loss
            totals.append(_total(self.name, loss, whole_rows(target, output), step))
        return Total(sum(total.sum for total in totals) / len(totals), totals[0].count)


class Penalty(Term):
    """What layers add with `add_loss`, such as the contractive penalty."""

    name = "penalty"

    def __call__(self, step: Step) -> Tensor:
        return _sum(step.added_losses, step)


class Regularization(Term):
    """The weights' regularizers, such as `l2`."""

    name = "regularization"

    def __call__(self, step: Step) -> Tensor:
        return _sum(step.regularizers, step)


def _sum(losses: Sequence[Tensor], step: Step) -> Tensor:
    return sum(ops.sum(cast(loss, step.share.dtype)) for loss in losses) if losses else None


def _total(output: str, loss: Any, aligned: Aligned, step: Step) -> Total:
    y_true, y_pred, present = aligned
    is_sparse = isinstance(loss, keras.losses.SparseCategoricalCrossentropy)
    if is_sparse and (ignored := loss.get_config()["ignore_class"]) is not None:
        present = weigh(present, y_true != ignored)
    values = (loss.call if isinstance(loss, keras.Loss) else loss)(y_true, y_pred)
    if len(values.shape) == 0:
        raise ValueError(f"The {output} loss must return a value for each row, not one in all.")
    if len(values.shape) > 1:
        values = ops.mean(values, axis=tuple(range(1, len(values.shape))))
    present = weigh(present, step.share)
    weighted = weigh(present, step.sample_weights.get(output))
    flat = ops.reshape(weighted, (-1,))
    total = ops.sum(ops.where(flat != 0, cast(values, flat.dtype), 0.0) * flat)
    reduction = getattr(loss, "reduction", None)
    if reduction == "sum":
        return Total(total, ops.convert_to_tensor(1 / replicas.count(), total.dtype))
    return Total(total, ops.sum(weighted if reduction == "mean_with_sample_weight" else present))
