"""Augmentation that is fitted to the differences between neighbouring rows."""

from typing import Any

import keras
from keras import ops
from numpy.typing import ArrayLike

from keras_sae._backend.tensors import to_numpy
from keras_sae._utils.arguments import Config, Shape, Tensor, non_negative, positive_int
from keras_sae.layers import _flows
from keras_sae.layers._adapted import AdaptedWeight
from keras_sae.layers._principal_components import PrincipalComponents

_SUBSTEPS = 2  # Euler steps along the flows, so that a row's path can bend


@keras.saving.register_keras_serializable(package="keras_sae")
class NeighborNoise(keras.layers.Layer):
    """In training, changes each row in the ways in which neighbouring rows differ.

        z ← z + ½ · strength · Σₖ aₖ (Gₖ z + bₖ), twice,    aₖ ~ N(0, 1)

    z is the row on its principal axes. `adapt` fits the flows Gₖ z + bₖ to the differences
    between neighbours, without labels. Nothing is assumed about the order of the features; on
    digits the flows turn out to shift, bend and thicken strokes. It must be adapted first.

    Args:
        strength: At 1, a row moves about as far as the flows explain of the way to a neighbour.
        flows: How many flows. Keep it well below `components`, or they explain any difference.
        components: How many principal axes.

    Example:
        >>> x = keras.random.normal((200, 40))
        >>> noise = NeighborNoise(flows=2, components=20)
        >>> noise.adapt(x)
        >>> tuple(noise(x, training=True).shape)
        (200, 40)
    """

    def __init__(
        self, strength: float = 1.2, *, flows: int = 12, components: int = 100, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.strength = non_negative("strength", strength)
        self.flows = positive_int("flows", flows)
        components = positive_int("components", components)
        self.projection = PrincipalComponents(components, dtype=self.dtype_policy)
        self._seed_generator = keras.random.SeedGenerator()

    def build(self, input_shape: Shape) -> None:
        self.projection.build(input_shape)
        width = self.projection.units
        outputs = self.flows * width
        self.slopes = AdaptedWeight(self, (width, outputs), "slopes")
        self.drifts = self.add_weight((outputs,), "zeros", trainable=False, name="drifts")

    def adapt(self, x: ArrayLike) -> None:
        """Fit the flows to the array `x`. Some 15,000 rows are enough."""
        x = to_numpy(x)
        if not self.built:
            self.build(x.shape)
        self.projection.adapt(x)
        axes, offset = self.projection.get_weights()
        slopes, drifts = _flows.fit(x.reshape(len(x), -1) @ axes - offset, self.flows)
        self.slopes.assign(slopes)
        self.drifts.assign(drifts)

    def call(self, inputs: Tensor, training: bool | None = None) -> Tensor:
        if not (training and self.strength):
            return inputs
        self.slopes.require(self, training)
        start = self.projection(inputs)
        z = start
        draws = keras.random.normal((ops.shape(z)[0], self.flows, 1), seed=self._seed_generator)
        amounts = ops.cast(self.strength / _SUBSTEPS * draws, z.dtype)
        for _ in range(_SUBSTEPS):
            flows = ops.matmul(z, self.slopes) + self.drifts
            z = z + ops.sum(amounts * ops.reshape(flows, (-1, self.flows, z.shape[1])), axis=1)
        axes = ops.cast(ops.transpose(self.projection.axes), z.dtype)
        return inputs + ops.reshape(ops.matmul(z - start, axes), (-1, *inputs.shape[1:]))

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return input_shape

    def get_config(self) -> Config:
        return {
            **super().get_config(),
            "strength": self.strength,
            "flows": self.flows,
            "components": self.projection.units,
        }
