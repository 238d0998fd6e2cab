"""Layers whose matrix products keep float32's digits on a GPU, which rounds to 10 bits (TF32).

A kernel member's weights reach thousands, and cancel. Both classes keep their bases' names, by
which a file finds their weights.
"""

import keras
from keras import ops

from keras_sae import layers
from keras_sae._utils.arguments import Tensor

_SPLITTER = 2.0**13 + 1  # Veltkamp's: it leaves 11 of float32's 24 bits in the high part


def _split(x: Tensor) -> tuple[Tensor, Tensor]:
    """Two parts that add up to `x`, and lose next to nothing when each is rounded."""
    shifted = x * _SPLITTER
    high = shifted - (shifted - x)
    return high, x - high


def _precise_product(a: Tensor, b: Tensor) -> Tensor:
    a_high, a_low = _split(a)
    b_high, b_low = _split(ops.convert_to_tensor(b))
    correction = ops.matmul(a_high, b_low) + ops.matmul(a_low, b_high)
    return ops.matmul(a_high, b_high) + correction


@keras.saving.register_keras_serializable(package="keras_sae", name="PreciseDense")
class Dense(keras.layers.Dense):
    """Keras's, with a precise product."""

    def call(self, inputs: Tensor, training: bool | None = None) -> Tensor:
        return self.activation(_precise_product(inputs, self.kernel) + self.bias)


@keras.saving.register_keras_serializable(package="keras_sae", name="PreciseGaussianKernel")
class GaussianKernel(layers.GaussianKernel):
    """Ours, with a precise product."""

    _product = staticmethod(_precise_product)
