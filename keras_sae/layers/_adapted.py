"""A weight that `adapt` must set, and the complaint about one that nothing has set."""

import keras

from keras_sae._utils.arguments import Shape, Tensor
from keras_sae._utils.warnings import warn


class AdaptedWeight(keras.Variable):
    """It notes any assignment, as by `adapt`, loading or `set_weights`.

    Its value would tell as much, but a compiled step cannot read that.
    """

    is_set = False

    def __init__(self, layer: keras.Layer, shape: Shape, name: str) -> None:
        zeros = keras.initializers.Zeros()
        super().__init__(zeros, shape, layer.variable_dtype, trainable=False, name=name)

    def assign(self, value: Tensor) -> Tensor:
        self.is_set = True
        return super().assign(value)

    def require(self, layer: keras.Layer, training: bool | None) -> None:
        """Outside of training it only warns, since the call may be one that builds a model."""
        if self.is_set:
            return
        message = (
            f"The {type(layer).__name__} layer {layer.name!r} has not been adapted, so it is of no "
            "use. Call its `adapt` on the rows that reach it."
        )
        if training:
            raise ValueError(message)
        warn(message)
