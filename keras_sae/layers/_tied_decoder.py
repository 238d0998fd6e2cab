"""A decoder that reuses its encoder's matrices."""

from types import SimpleNamespace
from typing import Any

import keras
from keras import ops

from keras_sae._backend import structure
from keras_sae._utils.arguments import Activation, Config, Shape, Tensor
from keras_sae.layers._transformed_tanh import TransformedTanh, kernels_of, new_transformation

_MIRRORED = (keras.layers.Dense, TransformedTanh)
_SKIPPED = (keras.layers.Dropout, keras.layers.Flatten, keras.layers.GaussianNoise)


@keras.saving.register_keras_serializable(package="keras_sae")
class TiedDecoder(keras.layers.Layer):
    """A decoder that runs the encoder's matrices backwards, transposed.

    Give it to `SupervisedAutoencoder`, which ties it to the encoder, and ties it again in every
    clone and reloaded copy. The encoder must be a chain of Dense and `TransformedTanh` layers,
    perhaps with Flatten, Dropout, GaussianNoise and `ContractivePenalty`.

    The decoder owns only what is not tied: its biases, and C, α and β for each transformed
    block. These keep training when the encoder is frozen.

    Args:
        activation: Applied to the reconstruction.

    Reference:
        Schulz, Cho, Raiko and Behnke (2013), footnote 4.
    """

    def __init__(self, *, activation: Activation = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.activation = keras.activations.get(activation)
        # Keras does not look inside a namespace, so the encoder stays its weights' one owner.
        self._tie = SimpleNamespace(layers=[])

    def tie_to(self, encoder: keras.Layer) -> None:
        """Mirror this encoder's layers. `SupervisedAutoencoder` calls this."""
        links = [link for link in structure.chain(encoder) if not isinstance(link, _SKIPPED)]
        if not links or not all(isinstance(link, _MIRRORED) for link in links):
            raise ValueError(
                "A TiedDecoder can mirror only a chain of Dense and TransformedTanh layers. "
                f"Received an encoder of: {[type(link).__name__ for link in links]}"
            )
        mirrored = links[::-1]
        if self._tie.layers and self._tie.layers != mirrored:
            raise ValueError("This TiedDecoder is tied to another encoder. Make a new one.")
        self._tie.layers = mirrored

    def build(self, input_shape: Shape) -> None:
        if not self._tie.layers:
            raise ValueError("A TiedDecoder works only as the decoder of a SupervisedAutoencoder.")
        biases = []
        transformations = []
        for index, layer in enumerate(self._tie.layers):
            features = _input_width(layer)
            if isinstance(layer, TransformedTanh):
                transformation = new_transformation(layer, layer.units, features, f"mirror_{index}")
                transformation.trainable = self.trainable
                transformations.append(transformation)
            else:
                biases.append(self.add_weight((features,), "zeros", name=f"bias_{index}"))
        self._biases = biases
        self._transformations = transformations

    def call(self, inputs: Tensor, training: bool | None = None) -> Tensor:
        biases = iter(self._biases)
        transformations = iter(self._transformations)
        # Each step rebuilds a layer's input, so it takes the activation that made that input.
        activations = [layer.activation for layer in self._tie.layers[1:]] + [self.activation]
        x = inputs
        for layer, activation in zip(self._tie.layers, activations, strict=True):
            if layer.quantization_mode:
                raise ValueError("A tied decoder cannot read a quantized encoder's kernels.")
            if isinstance(layer, TransformedTanh):
                x = next(transformations).apply_to(x, kernels_of(layer, reverse=True), training)
            else:
                x = ops.matmul(x, ops.transpose(layer.kernel)) + next(biases)
            x = activation(x)
        return x

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (*input_shape[:-1], _input_width(self._tie.layers[-1]))

    def get_build_config(self) -> None:
        return None  # the model builds it, once it is tied

    def get_config(self) -> Config:
        return {**super().get_config(), "activation": keras.activations.serialize(self.activation)}


def _input_width(layer: keras.Layer) -> int:
    if isinstance(layer, TransformedTanh):
        return layer.hidden_kernel.shape[0]
    return layer.kernel.shape[0]
