"""The layers of a stored ensemble: its forest, and those whose products keep float32's digits.

A GPU rounds a matrix product to 10 bits (TF32), and a kernel member's weights reach thousands, and
cancel. The precise layers keep their bases' names, by which a file finds their weights.
"""

from typing import Any

import keras
from keras import ops

from keras_sae import layers
from keras_sae._utils.arguments import Shape, Tensor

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


@keras.saving.register_keras_serializable(package="keras_sae")
class Forest(keras.layers.Layer):
    """Gives the mean of its trees' leaves.

    All trees lie in one table of nodes, where a leaf is its own child. So every row takes `depth`
    steps down every tree at once.
    """

    def __init__(self, trees: int, nodes: int, depth: int, outputs: int, **kwargs: Any) -> None:
        kwargs.setdefault("dtype", "float32")
        super().__init__(**kwargs)
        self.trees = trees
        self.nodes = nodes
        self.depth = depth
        self.units = outputs

    def build(self, input_shape: Shape) -> None:
        # Indices are floats too, since TensorFlow keeps int32 variables off the GPU.
        self.roots = self._add_table("roots", (self.trees,))
        self.splits = self._add_table("splits", (self.nodes, 4))
        self.leaves = self._add_table("leaves", (self.nodes, self.units))

    def call(self, inputs: Tensor) -> Tensor:
        nodes = ops.cast(ops.zeros_like(inputs[:, :1]) + self.roots, "int32")
        row_numbers = ops.cumsum(ops.ones_like(nodes[:, :1]), axis=0) - 1
        row_starts = inputs.shape[1] * row_numbers
        cells = ops.reshape(inputs, (-1,))
        for _ in range(self.depth):
            split = ops.take(self.splits, nodes, axis=0)
            columns = ops.cast(split[..., 0], "int32")
            goes_left = ops.take(cells, row_starts + columns, axis=0) <= split[..., 1]
            nodes = ops.cast(ops.where(goes_left, split[..., 2], split[..., 3]), "int32")
        return ops.mean(ops.take(self.leaves, nodes, axis=0), axis=1)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (input_shape[0], self.units)

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "trees": self.trees,
            "nodes": self.nodes,
            "depth": self.depth,
            "outputs": self.units,
        }

    def _add_table(self, name: str, shape: Shape) -> keras.Variable:
        return self.add_weight(shape, "zeros", trainable=False, name=name)
