from typing import Any

import keras
from keras import ops

from keras_sae._backend.tensors import to_numpy
from keras_sae._utils import arrays
from keras_sae._utils.arguments import Shape, Tensor, non_negative, positive_int
from keras_sae.layers._transformation import Kernels, Shortcut, Transformation


@keras.saving.register_keras_serializable(package="keras_sae")
class TransformedTanh(keras.layers.Layer):
    """Two dense layers with linearly transformed tanh units between them, and a shortcut.

        y = activation(f(x B + b) A + x C + c),    f(z) = tanh(z) + α z + β

    While training, α and β follow the batches so that each hidden unit has zero mean and zero
    mean slope. Each change is taken out of C and c in the same step, so it never alters the
    output; it only makes the weights easier to learn. A frozen layer does not move.

    Args:
        hidden_units: Number of transformed units.
        units: Size of the output.
        activation: Applied to the output, in the forward direction only.
        momentum: How much of α and β each training batch leaves in place.
        reversible: Whether `layer(codes, reverse=True)` may map back to the input's size. That
            direction shares A and B, transposed, and has its own biases, C, α and β.
        kernel_regularizer: Applied to A, B and C, where C includes its compensation.

    Example:
        >>> block = TransformedTanh(hidden_units=500, units=100, reversible=True)
        >>> codes = block(keras.ops.ones((8, 784)))
        >>> tuple(block(codes, reverse=True).shape)
        (8, 784)

    Reference:
        Schulz, Cho, Raiko and Behnke (2013), Eq. 1-4 and footnote 4.
    """

    _is_row_wise = True  # its updates in training leave the outputs as they are

    def __init__(
        self,
        hidden_units: int,
        units: int,
        *,
        activation: Any = "tanh",
        momentum: float = 0.95,
        reversible: bool = False,
        kernel_regularizer: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.hidden_units = positive_int("hidden_units", hidden_units)
        self.units = positive_int("units", units)
        self.activation = keras.activations.get(activation)
        self.momentum = non_negative("momentum", momentum, below=1)
        self.reversible = reversible
        self.kernel_regularizer = keras.regularizers.get(kernel_regularizer)

    def build(self, input_shape: Shape) -> None:
        features = input_shape[-1]
        options = {
            "initializer": "glorot_uniform",
            "regularizer": self.kernel_regularizer,
            "autocast": False,  # the compensation needs them in full precision
        }
        self.hidden_kernel = self.add_weight(
            name="hidden_kernel", shape=(features, self.hidden_units), **options
        )
        self.output_kernel = self.add_weight(
            name="output_kernel", shape=(self.hidden_units, self.units), **options
        )
        self._encoding = self._new_transformation(features, self.units, "encoding")
        if self.reversible:
            self._decoding = self._new_transformation(self.units, features, "decoding")

    @property
    def alpha(self) -> keras.Variable:
        return self._encoding.alpha

    @property
    def beta(self) -> keras.Variable:
        return self._encoding.beta

    @property
    def hidden_bias(self) -> keras.Variable:
        return self._encoding.hidden_bias

    @property
    def shortcut(self) -> Shortcut:
        """The Dense layer `x C + c`; its `total_kernel()` is C with the compensation."""
        return self._encoding.shortcut

    def call(self, inputs: Tensor, reverse: bool = False, training: bool | None = None) -> Tensor:
        outputs = self._direction(inputs.shape, reverse).apply_to(
            inputs, self._kernels(reverse), training
        )
        return outputs if reverse else self.activation(outputs)

    def calibrate(self, x: Any, *, reverse: bool = False) -> None:
        """Set α and β exactly (Eq. 3) from a whole data set, leaving the outputs unchanged.

        Args:
            x: This layer's inputs, as an array or a finite iterable of batches.
            reverse: Calibrate the reverse direction; `x` then holds codes.
        """

        def checked(batch: Any) -> Any:
            batch = to_numpy(batch)
            self._direction(batch.shape, reverse)
            return batch

        if arrays.is_array(x) and not isinstance(x, list):
            x = to_numpy(x)
            if not self.built and not reverse:
                self.build(x.shape)
            x = arrays.slices(x)
        if not self.built:
            raise ValueError("Build or call the layer before you calibrate it on these inputs.")
        direction = self._direction(None, reverse)
        direction.calibrate(map(checked, x), self._kernels(reverse))

    def compute_output_spec(
        self, inputs: Tensor, reverse: bool = False, training: bool | None = None
    ) -> keras.KerasTensor:
        width = self._direction(inputs.shape, reverse).shortcut.units
        return keras.KerasTensor((*inputs.shape[:-1], width), self.compute_dtype)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (*input_shape[:-1], self.units)

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "hidden_units": self.hidden_units,
            "units": self.units,
            "activation": keras.activations.serialize(self.activation),
            "momentum": self.momentum,
            "reversible": self.reversible,
            "kernel_regularizer": keras.regularizers.serialize(self.kernel_regularizer),
        }

    def _new_transformation(self, features: int, units: int, name: str) -> Transformation:
        transformation = Transformation(
            self.hidden_units,
            units,
            momentum=self.momentum,
            regularizer=self.kernel_regularizer,
            dtype=self.dtype_policy,
            name=name,
        )
        transformation.build((None, features))
        transformation.trainable = self.trainable
        return transformation

    def _kernels(self, reverse: bool) -> Kernels:
        hidden, output = map(ops.convert_to_tensor, (self.hidden_kernel, self.output_kernel))
        return Kernels(output, hidden, transposed=True) if reverse else Kernels(hidden, output)

    def _direction(self, input_shape: Shape | None, reverse: bool) -> Transformation:
        if reverse and not self.reversible:
            raise ValueError("`reverse=True` needs a layer made with `reversible=True`.")
        expected = self.units if reverse else self.hidden_kernel.shape[0]
        if input_shape is not None and input_shape[-1] != expected:
            raise ValueError(
                f"With reverse={reverse}, the last axis of the input must have size {expected}. "
                f"Received: shape={tuple(input_shape)}"
            )
        return self._decoding if reverse else self._encoding
