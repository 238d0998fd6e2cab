"""The block of Schulz et al.: transformed tanh units, and a shortcut."""

from collections.abc import Iterable, Iterator
from typing import Any, cast

import keras
import numpy as np
from keras import ops
from numpy.typing import ArrayLike

from keras_sae._backend.base_layers import RowWiseLayer
from keras_sae._backend.tensors import to_numpy
from keras_sae._utils import arrays
from keras_sae._utils.arguments import Activation, Config, Shape, Tensor, non_negative, positive_int
from keras_sae.layers._transformation import Kernels, Shortcut, Transformation


@keras.saving.register_keras_serializable(package="keras_sae")
class TransformedTanh(RowWiseLayer):  # its updates in training leave the outputs as they are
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
            direction reuses A and B, transposed, and has its own biases, C, α and β.
        kernel_regularizer: Applied to A, B and C, where C includes its compensation.

    Example:
        >>> block = TransformedTanh(hidden_units=500, units=100, reversible=True)
        >>> codes = block(keras.ops.ones((8, 784)))
        >>> tuple(block(codes, reverse=True).shape)
        (8, 784)

    Reference:
        Schulz, Cho, Raiko and Behnke (2013), Eq. 1-4 and footnote 4.
    """

    def __init__(
        self,
        hidden_units: int,
        units: int,
        *,
        activation: Activation = "tanh",
        momentum: float = 0.95,
        reversible: bool = False,
        kernel_regularizer: keras.Regularizer | str | None = None,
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
        self.hidden_kernel = self._add_kernel("hidden_kernel", (features, self.hidden_units))
        self.output_kernel = self._add_kernel("output_kernel", (self.hidden_units, self.units))
        self._encoding = new_transformation(self, features, self.units, "encoding")
        if self.reversible:
            self._decoding = new_transformation(self, self.units, features, "decoding")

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
        self._check_input(inputs.shape, reverse)
        outputs = self._direction(reverse).apply_to(inputs, kernels_of(self, reverse), training)
        return outputs if reverse else self.activation(outputs)

    def calibrate(self, x: ArrayLike | Iterable[ArrayLike], *, reverse: bool = False) -> None:
        """Set α and β exactly (Eq. 3) from a whole data set, leaving the outputs unchanged.

        Args:
            x: This layer's inputs, as an array or a finite iterable of batches.
            reverse: Calibrate the reverse direction; `x` then holds codes.
        """
        batches: Iterable[Tensor]
        if arrays.is_array(x) and not isinstance(x, list):
            rows = to_numpy(x)
            if not self.built and not reverse:
                self.build(rows.shape)
            batches = arrays.slices(rows)
        else:
            batches = cast(Iterable[Tensor], x)
        if not self.built:
            raise ValueError("Build or call the layer before you calibrate it on these inputs.")
        self._check_direction(reverse)
        checked = self._checked_batches(batches, reverse)
        self._direction(reverse).calibrate(checked, kernels_of(self, reverse))

    def compute_output_spec(
        self, inputs: Tensor, reverse: bool = False, training: bool | None = None
    ) -> keras.KerasTensor:
        self._check_input(inputs.shape, reverse)
        width = self._direction(reverse).shortcut.units
        return keras.KerasTensor((*inputs.shape[:-1], width), self.compute_dtype)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (*input_shape[:-1], self.units)

    def get_config(self) -> Config:
        return {
            **super().get_config(),
            "hidden_units": self.hidden_units,
            "units": self.units,
            "activation": keras.activations.serialize(self.activation),
            "momentum": self.momentum,
            "reversible": self.reversible,
            "kernel_regularizer": keras.regularizers.serialize(self.kernel_regularizer),
        }

    def _add_kernel(self, name: str, shape: Shape) -> keras.Variable:
        return self.add_weight(
            name=name,
            shape=shape,
            initializer="glorot_uniform",
            regularizer=self.kernel_regularizer,
            autocast=False,  # the compensation needs it in full precision
        )

    def _direction(self, reverse: bool) -> Transformation:
        return self._decoding if reverse else self._encoding

    def _check_direction(self, reverse: bool) -> None:
        if reverse and not self.reversible:
            raise ValueError("`reverse=True` needs a layer made with `reversible=True`.")

    def _check_input(self, shape: Shape, reverse: bool) -> None:
        self._check_direction(reverse)
        expected = self.units if reverse else self.hidden_kernel.shape[0]
        if shape[-1] != expected:
            raise ValueError(
                f"With reverse={reverse}, the last axis of the input must have size {expected}. "
                f"Received: shape={tuple(shape)}"
            )

    def _checked_batches(self, batches: Iterable[Tensor], reverse: bool) -> Iterator[np.ndarray]:
        for batch in map(to_numpy, batches):
            self._check_input(batch.shape, reverse)
            yield batch


# The tied decoder and the exact Jacobian need these two. As methods they would be public.


def kernels_of(block: TransformedTanh, reverse: bool) -> Kernels:
    """The block's two matrices, in the order in which that direction uses them."""
    hidden = ops.convert_to_tensor(block.hidden_kernel)
    output = ops.convert_to_tensor(block.output_kernel)
    if reverse:
        return Kernels(output, hidden, transposed=True)
    return Kernels(hidden, output)


def new_transformation(
    block: TransformedTanh, features: int, units: int, name: str
) -> Transformation:
    """The built state for one direction through the block, from `features` to `units` values."""
    transformation = Transformation(
        block.hidden_units,
        units,
        momentum=block.momentum,
        regularizer=block.kernel_regularizer,
        dtype=block.dtype_policy,
        name=name,
    )
    transformation.build((None, features))
    transformation.trainable = block.trainable
    return transformation
