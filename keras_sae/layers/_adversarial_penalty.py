"""Virtual adversarial training as a layer."""

from typing import Any

import keras
from keras import ops

from keras_sae._backend import adversary, replicas, structure
from keras_sae._backend.base_layers import PassThroughLayer, require_layer
from keras_sae._utils.arguments import TASKS, Config, Shape, Tensor, non_negative, one_of


@keras.saving.register_keras_serializable(package="keras_sae")
class AdversarialPenalty(PassThroughLayer):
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

    def __init__(
        self,
        layer: keras.Layer,
        strength: float = 1.0,
        *,
        radius: float = 1.0,
        task: str = "classification",
        **kwargs: Any,
    ) -> None:
        require_layer(layer)
        kwargs.setdefault("dtype", keras.config.dtype_policy().variable_dtype)
        super().__init__(layer, **kwargs)
        self.strength = non_negative("strength", strength)
        self.radius = non_negative("radius", radius)
        self.task = one_of("task", task, TASKS)
        self._seed_generator = keras.random.SeedGenerator()

    def build(self, input_shape: Shape) -> None:
        outputs = structure.trace(self.layer, keras.KerasTensor(input_shape, self.compute_dtype))
        if not isinstance(outputs, keras.KerasTensor) or len(outputs.shape) != 2:
            raise ValueError(f"`layer` must give one output of two axes. Received: {outputs}")

    def call(self, inputs: Tensor, training: bool | None = None) -> Tensor:
        if training and self.strength:
            x = ops.cast(inputs, self.compute_dtype)
            predict = structure.without_effects(self.layer)
            clean, step = adversary.worst_step(predict, x, self.task, self._seed_generator)
            change = adversary.divergence(clean, predict(x + self.radius * step), self.task)
            self.add_loss(self.strength * replicas.batch_mean(ops.sum(change), x))
        return self.layer(inputs, training=training)  # last: Keras hands the latest flag on

    def get_config(self) -> Config:
        return {
            **super().get_config(),
            "strength": self.strength,
            "radius": self.radius,
            "task": self.task,
        }
