"""Base classes by which our own layers tell `structure` how they behave."""

from typing import Any, Self

import keras

from keras_sae._utils.arguments import Config, Shape, Tensor


class RowWiseLayer(keras.layers.Layer):
    """Its output for a row is that row's alone, and alike in training and in inference.

    Only direct subclasses are taken to be so, since theirs may override `call`.
    """


class PassThroughLayer(keras.layers.Layer):
    """Gives the outputs of the layer that it holds, so a chain of layers runs through it."""

    def __init__(self, layer: keras.Layer, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.layer = layer

    def compute_output_spec(self, inputs: Tensor, training: bool | None = None) -> Tensor:
        return self.layer.compute_output_spec(inputs)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return self.layer.compute_output_shape(input_shape)

    def get_config(self) -> Config:
        return {**super().get_config(), "layer": keras.saving.serialize_keras_object(self.layer)}

    @classmethod
    def from_config(cls, config: Config) -> Self:
        layer = keras.saving.deserialize_keras_object(config["layer"])
        return cls(**{**config, "layer": layer})


def require_layer(layer: object) -> None:
    """Check the argument of a `PassThroughLayer`."""
    if not isinstance(layer, keras.Layer):
        raise ValueError(f"`layer` must be a Keras layer or model. Received: layer={layer!r}")
