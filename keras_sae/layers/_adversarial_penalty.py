from collections.abc import Callable
from typing import Any

import keras
from keras import ops

from keras_sae import _replicas
from keras_sae._arguments import TASKS, Shape, Tensor, non_negative, one_of
from keras_sae.layers import _autodiff, _jacobians, _structure

_TINY = 1e-20
_RIVAL_TEMPERATURE = 3.0  # above 1, so that more than the runner-up steers the step


@keras.saving.register_keras_serializable(package="keras_sae")
class AdversarialPenalty(keras.layers.Layer):
    """Runs a predictor, and in training penalises its change along its worst direction.

        loss += strength · mean over the batch of D(layer(x), layer(x + r)),    ‖r‖ = radius

    D is the Kullback-Leibler divergence, or squared error in regression, and its first argument
    takes no gradient. No label is needed. The step r is the one that fastest shrinks the lead of
    the predicted class, which takes one backward pass. Both passes run in inference mode.

    Args:
        layer: Any differentiable layer or model that gives one row of probabilities, or of
            regression values, for each row of its input.
        strength: The weight of the penalty. At 0 nothing is computed.
        radius: The length of the step, in the input's units.
        task: `"classification"`, `"multilabel"` or `"regression"`.

    Example:
        >>> classifier = AdversarialPenalty(keras.layers.Dense(3, "softmax"), radius=0.5)
        >>> probabilities = classifier(keras.ops.ones((4, 20)), training=True)
        >>> len(classifier.losses)
        1

    Reference:
        Virtual adversarial training (Miyato et al. 2018), which finds r by power iteration.
    """

    _passes_through = True

    def __init__(
        self,
        layer: keras.Layer,
        strength: float = 1.0,
        *,
        radius: float = 1.0,
        task: str = "classification",
        **kwargs: Any,
    ) -> None:
        if not isinstance(layer, keras.Layer):
            raise ValueError(f"`layer` must be a Keras layer or model. Received: layer={layer!r}")
        kwargs.setdefault("dtype", keras.config.dtype_policy().variable_dtype)
        super().__init__(**kwargs)
        self.layer = layer
        self.strength = non_negative("strength", strength)
        self.radius = non_negative("radius", radius)
        self.task = one_of("task", task, TASKS)
        self._seed_generator = keras.random.SeedGenerator()

    def build(self, input_shape: Shape) -> None:
        outputs = _structure.trace(self.layer, keras.KerasTensor(input_shape, self.compute_dtype))
        if not isinstance(outputs, keras.KerasTensor) or len(outputs.shape) != 2:
            raise ValueError(f"`layer` must give one output of two axes. Received: {outputs}")

    def call(self, inputs: Tensor, training: bool | None = None) -> Tensor:
        if training and self.strength:
            x, predict = ops.cast(inputs, self.compute_dtype), _jacobians.in_inference(self.layer)
            change = divergence(predict, x, self.radius, self.task, self._seed_generator)
            self.add_loss(self.strength * change)
        return self.layer(inputs, training=training)  # last: Keras hands the latest flag on

    def compute_output_spec(self, inputs: Tensor, training: bool | None = None) -> Tensor:
        return self.layer.compute_output_spec(inputs)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return self.layer.compute_output_shape(input_shape)

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "layer": keras.saving.serialize_keras_object(self.layer),
            "strength": self.strength,
            "radius": self.radius,
            "task": self.task,
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "AdversarialPenalty":
        return cls(**{**config, "layer": keras.saving.deserialize_keras_object(config["layer"])})


def divergence(
    predict: Callable[[Tensor], Tensor],
    x: Tensor,
    radius: Tensor,
    task: str,
    seed: Any,
    start: Tensor = None,
) -> Tensor:
    """This replica's part of the batch mean. The step is taken from `start`, if not from `x`."""

    def scores(x: Tensor) -> Tensor:
        outputs = ops.cast(predict(x), x.dtype)
        if task == "multilabel":  # each label is a choice between two classes
            outputs = ops.stack([outputs, 1 - outputs], axis=-1)
        return outputs if task == "regression" else ops.log(outputs + _TINY)

    clean, pullback = _autodiff.vjp(scores, ops.stop_gradient(x))
    clean = ops.stop_gradient(clean)
    push = _up_or_down(clean, seed) if task == "regression" else _down(clean)
    slope = ops.stop_gradient(pullback(push))
    axes = tuple(range(1, len(x.shape)))
    length = ops.sqrt(ops.sum(ops.square(slope), axes, keepdims=True))
    moved = scores((x if start is None else start) + radius * ops.divide_no_nan(slope, length))
    if task == "regression":
        total = ops.sum(ops.square(moved - clean))
    else:
        total = ops.sum(ops.exp(clean) * (clean - moved))
    outputs = 1 if task == "classification" else clean.shape[1]
    return _replicas.batch_mean(total / outputs, x)


def _down(log_probabilities: Tensor) -> Tensor:
    """Away from the leading class, and towards its rivals."""
    classes, dtype = log_probabilities.shape[-1], log_probabilities.dtype
    leader = ops.one_hot(ops.argmax(log_probabilities, axis=-1), classes, dtype=dtype)
    return ops.softmax(log_probabilities / _RIVAL_TEMPERATURE - 1e4 * leader) - leader


def _up_or_down(outputs: Tensor, seed: Any) -> Tensor:
    """At random, or every prediction would drift one way."""
    draws = keras.random.uniform(ops.shape(outputs), seed=seed)
    return ops.cast(ops.where(draws < 0.5, -1.0, 1.0), outputs.dtype)
