"""The terms of the loss that every model has, and what a term is given to work on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, TypeAlias

import keras
from keras import ops

from keras_sae._backend import replicas
from keras_sae._backend.tensors import cast
from keras_sae._utils.arguments import Config, Tensor, non_negative
from keras_sae.objective._scorers import Scorer, mean_of_each_row, weigh
from keras_sae.objective._tasks import Aligned, Task, has_classes, whole_rows

Weight: TypeAlias = float | keras.optimizers.schedules.LearningRateSchedule


class Total(NamedTuple):
    """A term's value as a sum and a count, where that is not one value for each row."""

    sum: Tensor
    count: Tensor


class Pair(NamedTuple):
    """One input's reconstruction, in scaled units. Of categories: ids, and their probabilities."""

    target: Tensor
    output: Tensor
    is_categorical: bool = False


class View(NamedTuple):
    """The values of a batch that can move, and the prediction as a function of them."""

    x: Tensor
    predict: Callable[[Tensor], Tensor]


class Passes(Protocol):
    """Further passes of a batch through the network. None updates a variable or adds a loss."""

    @property
    def inputs(self) -> Tensor:
        """The raw rows, with a guess for each missing value."""

    def codes(self) -> Tensor:
        """The encoder's output."""

    def augmented(self) -> Tensor:
        """Raw inputs, after the model's augmentation."""

    def noisy(self, seed: keras.random.SeedGenerator, noise: float) -> Tensor:
        """Raw inputs, after augmentation, swapped ids and noise."""

    def predict(self, inputs: Tensor, weights: Sequence[Tensor] | None) -> Tensor:
        """For raw inputs."""

    def clean(self) -> View:
        """The batch as it came."""

    def perturbed(self, seed: keras.random.SeedGenerator) -> View:
        """The batch after augmentation, with some of its ids swapped between rows."""

    def of_rows(self, rows: Tensor) -> "Passes":
        """The passes of the rows at these positions alone."""


@dataclass(frozen=True)
class Step:
    """One batch, as a `Term` sees it.

    Attributes:
        labels: The batch's labels, unlabeled rows' marks included, or None if it came with none.
        prediction: The model's. Both are standardised in a regression under its default loss.
        task: The model's `Task`, or None in a plain autoencoder.
        share: Another name for `row_weights`.
    """

    labels: Tensor | None
    prediction: Tensor | None
    task: Task | None
    reconstructions: Sequence[Pair]
    sample_weights: dict[str, Tensor]
    share: Tensor
    added_losses: Sequence[Tensor]
    regularizers: Sequence[Tensor]
    passes: Passes

    @property
    def row_weights(self) -> Tensor:
        """How much each row counts, sample weights aside: 0 for one that only pads the batch."""
        return self.share

    @property
    def codes(self) -> Tensor:
        """The encoder's output, without dropout or noise. It costs a further pass."""
        return self.passes.codes()

    @property
    def inputs(self) -> Tensor:
        """The raw rows, or a dict of them. Values too far from 0 for float32 come centred."""
        return self.passes.inputs

    @property
    def is_labeled(self) -> Tensor:
        """A boolean for each row."""
        if self.labels is None or self.task is None:
            return ops.zeros_like(self.row_weights, dtype="bool")
        labels = self.labels if len(self.labels.shape) > 1 else self.labels[:, None]
        is_one_hot = has_classes(self.task) and labels.shape[1] > 1
        return ops.any(labels > 0 if is_one_hot else self.task.is_known(labels), axis=1)

    def weak_view(self) -> Tensor:
        """`inputs` after the model's `augmentation`, drawn anew."""
        return self.passes.augmented()

    def strong_view(self, seed: keras.random.SeedGenerator, noise: float = 0.3) -> Tensor:
        """A weak view, with the model's neighbour noise if it has any, and Gaussian noise.

        A tenth of any ids are swapped between rows.

        Args:
            seed: One that the term holds.
            noise: The Gaussian's deviation, in scaled units.
        """
        return self.passes.noisy(seed, noise)

    def predict(self, inputs: Tensor, *, weights: Sequence[Tensor] | None = None) -> Tensor:
        """Run the network again: probabilities, or standardised targets. It updates nothing.

        Args:
            inputs: Raw rows, such as `inputs`, a view, or what a layer of your own makes of them.
            weights: Values to stand in for `model.encoder.weights + model.head.weights`.
        """
        return self.passes.predict(inputs, weights)


class Term:
    """One named part of the training loss, which `history` logs as `NAME_loss`.

    Subclass it, give it a `name` and a `__call__`, and register the class with
    `keras.saving.register_keras_serializable`. Pass it to a builder in `terms`. The layers,
    variables and seed generators in its attributes train, and are saved, with the model.

    Args:
        weight: Its factor in the loss: a number, which a callback may change, or one of Keras's
            learning-rate schedules, over the optimizer's steps. The log shows the term without it.
    """

    name: str
    needs_labels = False  # if so, it is left out of a `fit` without `y`

    def __init__(self, weight: Weight = 1.0) -> None:
        self.weight: Any = weight if callable(weight) else non_negative("weight", weight)

    def attach(self, model: keras.Model) -> None:
        """Called once, when the model is built. Make here any state that depends on its shapes."""

    def after_step(self, model: keras.Model) -> None:
        """Called within each training step, after the optimizer. It may assign to variables."""

    def __call__(self, step: Step) -> Tensor:
        """Return a value for each row, or one for the whole batch, or None to sit this one out."""
        raise NotImplementedError

    def get_config(self) -> Config:
        if callable(self.weight):
            return {"weight": keras.saving.serialize_keras_object(self.weight)}
        return {"weight": float(self.weight)}

    @classmethod
    def from_config(cls, config: Config) -> "Term":
        if isinstance(config.get("weight"), dict):
            config = {**config, "weight": keras.saving.deserialize_keras_object(config["weight"])}
        return cls(**config)


class Prediction(Term):
    """The supervised loss, a mean over the labeled rows."""

    name = "prediction"
    needs_labels = True

    def __init__(self, weight: float, loss: Scorer, task: Task) -> None:
        self.weight = weight
        self.loss = loss
        self.task = task

    def __call__(self, step: Step) -> Total:
        aligned = self.task.align(self.loss, step.labels, step.prediction)
        return _total(self.name, self.loss, aligned, step)


class Reconstruction(Term):
    """A mean over all rows and features. Several inputs each weigh the same."""

    name = "reconstruction"

    def __init__(self, weight: float, loss: Scorer) -> None:
        self.weight = weight
        self.loss = loss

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


def total_of_rows(values: Tensor, row_weights: Tensor) -> Total:
    """From a value, or several, for each row."""
    means = mean_of_each_row(cast(values, row_weights.dtype))
    return Total(ops.sum(means * row_weights), ops.sum(row_weights))


def _sum(losses: Sequence[Tensor], step: Step) -> Tensor | None:
    if not losses:
        return None
    return sum(ops.sum(cast(loss, step.row_weights.dtype)) for loss in losses)


def _total(output: str, loss: Scorer, aligned: Aligned, step: Step) -> Total:
    """An output's loss over the entries that are present, under the loss's own reduction."""
    present = _without_ignored_class(loss, aligned)
    values = _unreduced(output, loss, aligned)
    present = weigh(present, step.row_weights)
    weighted = weigh(present, step.sample_weights.get(output))
    flat = ops.reshape(weighted, (-1,))
    # A missing entry's loss may be infinite, which a weight of 0 would not cancel.
    total = ops.sum(ops.where(flat != 0, cast(values, flat.dtype), 0.0) * flat)
    reduction = getattr(loss, "reduction", None)
    if reduction == "sum":
        return Total(total, ops.convert_to_tensor(1 / replicas.count(), total.dtype))
    if reduction == "mean_with_sample_weight":
        return Total(total, ops.sum(weighted))
    return Total(total, ops.sum(present))


def _without_ignored_class(loss: Scorer, aligned: Aligned) -> Tensor:
    if isinstance(loss, keras.losses.SparseCategoricalCrossentropy):
        ignored = loss.get_config()["ignore_class"]
        if ignored is not None:
            return weigh(aligned.present, aligned.y_true != ignored)
    return aligned.present


def _unreduced(output: str, loss: Scorer, aligned: Aligned) -> Tensor:
    """The loss of each entry."""
    function = loss.call if isinstance(loss, keras.Loss) else loss
    values = function(aligned.y_true, aligned.y_pred)
    if len(values.shape) == 0:
        raise ValueError(f"The {output} loss must return a value for each row, not one in all.")
    return mean_of_each_row(values)
