"""The state of one direction through a transformed block: α, β and the compensating shortcut."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import keras
import numpy as np
from keras import ops

from keras_sae._backend import replicas
from keras_sae._utils.arguments import Shape, Tensor


class Kernels(NamedTuple):
    """B and A in the order of use. They keep their owner's layout, so XLA need not copy them."""

    first: Tensor
    second: Tensor
    transposed: bool = False

    def times_first(self, x: Tensor) -> Tensor:
        return self._product(x, self.first)

    def times_second(self, hidden: Tensor) -> Tensor:
        return self._product(hidden, self.second)

    def through(self, slopes: Tensor) -> Tensor:
        """The linear map from input to output, when the hidden units have these slopes."""
        if self.transposed:
            return ops.transpose(ops.matmul(self.second, slopes[:, None] * self.first))
        return ops.matmul(self.first, slopes[:, None] * self.second)

    def _product(self, x: Tensor, kernel: Tensor) -> Tensor:
        kernel = ops.cast(kernel, x.dtype)
        if self.transposed:
            kernel = ops.transpose(kernel)
        return ops.matmul(x, kernel)


class Shortcut(keras.layers.Dense):
    """The matrix C: a Dense layer whose kernel and bias each have a non-trainable offset.

    Compensation goes into the offsets, because an assignment to a trainable variable during a
    forward pass is dropped on JAX and drifts under `MirroredStrategy`.
    """

    def __init__(
        self, units: int, *, total_regularizer: keras.Regularizer | None = None, **kwargs: Any
    ) -> None:
        super().__init__(units, kernel_initializer="zeros", **kwargs)
        self._total_regularizer = total_regularizer

    def add_weight(self, *args: Any, **kwargs: Any) -> keras.Variable:
        # Kernel and offset largely cancel, so they are added before rounding to 16 bits.
        return super().add_weight(*args, **{**kwargs, "autocast": False})

    def build(self, input_shape: Shape) -> None:
        super().build(input_shape)
        self.kernel_offset = _add_state(self, "kernel_offset", self.kernel.shape)
        self.bias_offset = _add_state(self, "bias_offset", self.bias.shape)
        if self._total_regularizer is not None:
            self.kernel.regularizer = lambda _: self._total_regularizer(self.total_kernel())

    def total_kernel(self) -> Tensor:
        """C as the paper means it."""
        return ops.add(self.kernel, self.kernel_offset)

    def call(self, inputs: Tensor) -> Tensor:
        kernel = ops.cast(self.total_kernel(), self.compute_dtype)
        bias = ops.cast(ops.add(self.bias, self.bias_offset), self.compute_dtype)
        return ops.matmul(inputs, kernel) + bias

    # Dense's own methods would leave the offsets out.
    save_own_variables = keras.layers.Layer.save_own_variables
    load_own_variables = keras.layers.Layer.load_own_variables


class Transformation(keras.layers.Layer):
    """Computes `f(x B + b) A + shortcut(x)` for matrices B and A that another layer owns."""

    def __init__(
        self,
        hidden_units: int,
        units: int,
        *,
        momentum: float,
        regularizer: keras.Regularizer | None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.hidden_units = hidden_units
        self.momentum = momentum
        self.shortcut = Shortcut(
            units, total_regularizer=regularizer, dtype=self.dtype_policy, name="shortcut"
        )

    def build(self, input_shape: Shape) -> None:
        shape = (self.hidden_units,)
        self.hidden_bias = self.add_weight(shape, "zeros", autocast=False, name="hidden_bias")
        self.alpha = _add_state(self, "alpha", shape)
        self.beta = _add_state(self, "beta", shape)
        self.shortcut.build((None, input_shape[-1]))

    def apply_to(self, x: Tensor, kernels: Kernels, training: bool | None) -> Tensor:
        """The forward pass. In training, α and β first follow the batch."""
        dtype = self.compute_dtype
        x = ops.cast(x, dtype)
        z = kernels.times_first(x) + ops.cast(self.hidden_bias, dtype)
        tanh = ops.tanh(z)
        if training and self.trainable:
            self._track(z, tanh, kernels)
        # torch keeps α for the backward pass, and a second call may update it before then.
        alpha = ops.cast(self.alpha * 1.0, dtype)
        hidden = tanh + alpha * z + ops.cast(self.beta, dtype)
        return kernels.times_second(hidden) + self.shortcut(x)

    def calibrate(self, batches: Iterable[Tensor], kernels: Kernels) -> None:
        """Move α and β all the way to the solution of Eq. 3 over these batches."""
        sums = np.zeros((3, self.hidden_units))
        rows = 0
        for x in batches:
            z = kernels.times_first(ops.cast(x, self.variable_dtype)) + self.hidden_bias
            z = ops.convert_to_numpy(z).astype("float64").reshape(-1, self.hidden_units)
            tanh = np.tanh(z)
            sums += [(1 - tanh**2).sum(0), tanh.sum(0), z.sum(0)]
            rows += len(z)
        if rows == 0 or not np.isfinite(sums).all():
            raise ValueError("`calibrate` needs at least one row, and no NaN or infinite value.")
        slope, mean_tanh, mean_z = ops.convert_to_tensor(sums / rows, self.variable_dtype)
        alpha_step = -slope - self.alpha
        beta_step = slope * mean_z - mean_tanh - self.beta
        self._move(alpha_step, beta_step, kernels)

    def _track(self, z: Tensor, tanh: Tensor, kernels: Kernels) -> None:
        """Move α and β part of the way to this batch's solution of Eq. 3."""
        z = self._constant_rows(z)
        tanh = self._constant_rows(tanh)
        rows = replicas.total(ops.cast(ops.shape(z)[0], self.variable_dtype))
        own_sums = [ops.sum(values, axis=0) for values in (tanh * tanh, tanh, z)]
        sums = replicas.total(ops.stack(own_sums))
        mean_square, mean_tanh, mean_z = ops.unstack(sums / ops.maximum(rows, 1.0))
        rate = (1 - self.momentum) * ops.minimum(rows, 1.0)  # an empty batch moves nothing
        alpha_step = rate * (mean_square - 1 - self.alpha)
        beta_step = rate * (-mean_tanh - (alpha_step + self.alpha) * mean_z - self.beta)
        self._move(alpha_step, beta_step, kernels)

    def _constant_rows(self, hidden: Tensor) -> Tensor:
        """The hidden units' values as a matrix, in full precision and with no gradient."""
        hidden = ops.cast(ops.stop_gradient(hidden), self.variable_dtype)
        return ops.reshape(hidden, (-1, self.hidden_units))

    def _move(self, alpha_step: Tensor, beta_step: Tensor, kernels: Kernels) -> None:
        """Change α and β, and take the effect out of the shortcut (Eq. 4)."""
        constant = kernels.times_second((alpha_step * self.hidden_bias + beta_step)[None])[0]
        self.shortcut.kernel_offset.assign_sub(ops.stop_gradient(kernels.through(alpha_step)))
        self.shortcut.bias_offset.assign_sub(ops.stop_gradient(constant))
        self.alpha.assign_add(alpha_step)
        self.beta.assign_add(beta_step)


def _add_state(layer: keras.Layer, name: str, shape: Shape) -> keras.Variable:
    """A weight that the forward pass updates, in full precision."""
    # Every replica computes the same update, from sums over all of them.
    return layer.add_weight(
        shape=shape,
        initializer="zeros",
        trainable=False,
        autocast=False,
        aggregation="only_first_replica",
        name=name,
    )
