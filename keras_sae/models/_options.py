"""The options that all builders share, and the single layers that they shape."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import keras
from keras import layers

from keras_sae._inputs import ScalingArgument, Shapes
from keras_sae._utils import arrays
from keras_sae._utils.arguments import Activation, Shape, non_negative, positive_int, shape_of
from keras_sae.objective import LossArgument, Task, Term, task_of

InputShape: TypeAlias = int | Sequence[int] | dict[str, int | Sequence[int]]
LearningRate: TypeAlias = float | keras.optimizers.schedules.LearningRateSchedule


def row_shapes(input_shape: InputShape) -> Shapes:
    """One shape, or a dict of them. A single value, `()`, is a row of one."""
    if not isinstance(input_shape, dict):
        return shape_of("input_shape", input_shape)
    return {
        name: shape_of(f"input_shape[{name!r}]", shape or 1) for name, shape in input_shape.items()
    }


def one_shape(input_shape: InputShape, options: "BuilderOptions") -> Shape:
    """For a model that can take neither several inputs nor categories."""
    if isinstance(input_shape, dict) or options.categories:
        raise ValueError(
            "This model takes one array of quantities. For several inputs or for `categories`, use "
            "`dense_sae` without `tied`, or `semi_supervised_sae`."
        )
    return shape_of("input_shape", input_shape)


@dataclass(frozen=True, kw_only=True)
class BuilderOptions:
    """A builder's `**options`, checked. docs/models.md describes each."""

    num_classes: int | None = None
    num_labels: int | None = None
    num_targets: int | None = None
    reconstruction_weight: float = 1.0
    reconstruction_loss: LossArgument = "mse"
    contraction: float = 0.0
    probes: int | None = 1
    l2: float = 0.0
    dropout: float = 0.0
    noise: float = 0.0
    scaling: ScalingArgument = "auto"
    labeled_share: float | None = None
    learning_rate: LearningRate = 1e-3
    name: str | None = None
    augmentation: keras.Layer | dict[str, keras.Layer] | None = None
    categories: int | dict[str, int] | None = None
    missing: bool = False
    task: Task | None = None
    terms: Sequence[Term] = ()

    def __post_init__(self) -> None:
        non_negative("contraction", self.contraction)
        non_negative("l2", self.l2)
        non_negative("noise", self.noise)
        non_negative("dropout", self.dropout, below=1)
        if self.categories is not None:
            for count in arrays.parts(self.categories):
                positive_int("categories", count)
        if self.task is not None and not (isinstance(self.task, Task) and self._has_head()):
            raise ValueError(
                "`task` must be an `objective.Task`, beside the `num_classes`, `num_labels` or "
                f"`num_targets` that says how wide its head is. Received: task={self.task!r}"
            )
        if self.output_activation() and self.scaling not in ("auto", "range", None):
            raise ValueError("A cross-entropy reconstruction needs scaling='range' or None.")

    def output(self) -> tuple[Task | None, int]:
        """The task and the width of its head. A plain autoencoder has None and 0."""
        task, width = task_of(vars(self))
        return self.task or task, width

    def output_activation(self) -> str | None:
        """The decoder's. Cross-entropy needs values from 0 to 1."""
        loss = keras.losses.get(self.reconstruction_loss)
        is_cross_entropy = isinstance(loss, keras.losses.BinaryCrossentropy)
        if is_cross_entropy or loss is keras.losses.binary_crossentropy:
            return "sigmoid"
        return None

    def model_scaling(self) -> ScalingArgument:
        """The inputs must lie in the range of the decoder's activation, if it has one."""
        if self.scaling and self.output_activation():
            return "range"
        return self.scaling

    def regularizer(self) -> keras.regularizers.Regularizer | None:
        return keras.regularizers.L2(self.l2) if self.l2 else None

    def dropouts(self) -> list[keras.Layer]:
        """One new Dropout layer, or none."""
        return [layers.Dropout(self.dropout)] if self.dropout else []

    def dense(self, units: int, activation: Activation) -> layers.Dense:
        return layers.Dense(units, activation, kernel_regularizer=self.regularizer())

    def dense_stack(self, widths: Sequence[int], activation: Activation) -> list[keras.Layer]:
        """Dense layers, with dropout between them."""
        stack = [self.dense(widths[0], activation)]
        for width in widths[1:]:
            stack += [*self.dropouts(), self.dense(width, activation)]
        return stack

    def _has_head(self) -> bool:
        _, width = self.output()
        return width > 0
