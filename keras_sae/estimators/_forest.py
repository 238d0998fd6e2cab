"""A scikit-learn forest as a Keras layer, so that it is saved and exported with the rest."""

from typing import Any

import keras
import numpy as np
from keras import ops

from keras_sae._arguments import Shape, Tensor


@keras.saving.register_keras_serializable(package="keras_sae")
class Forest(keras.layers.Layer):
    """The mean of its trees' leaves. All trees share one table of nodes, where leaves loop."""

    def __init__(self, trees: int, nodes: int, depth: int, outputs: int, **kwargs: Any) -> None:
        super().__init__(**{"dtype": "float32", **kwargs})
        self._sizes = {"trees": trees, "nodes": nodes, "depth": depth, "outputs": outputs}

    def build(self, input_shape: Shape) -> None:
        trees, nodes, _, outputs = self._sizes.values()

        def table(name: str, *shape: int) -> keras.Variable:
            # Indices are floats too, since TensorFlow keeps int32 variables off the GPU.
            return self.add_weight(shape, "zeros", trainable=False, name=name)

        self.roots = table("roots", trees)
        self.splits = table("splits", nodes, 4)  # column, threshold, left child, right child
        self.leaves = table("leaves", nodes, outputs)

    @classmethod
    def of(cls, forest: Any, columns: int) -> "Forest":
        trees = [estimator.tree_ for estimator in forest.estimators_]
        starts = np.cumsum([0, *(tree.node_count for tree in trees)])
        splits = []
        for start, tree in zip(starts, trees, strict=False):
            own, children = np.arange(tree.node_count), (tree.children_left, tree.children_right)
            following = [start + np.where(child < 0, own, child) for child in children]
            splits.append(np.c_[np.maximum(tree.feature, 0), tree.threshold, *following])
        leaves = np.concatenate([tree.value[:, :, 0] for tree in trees])
        depth = max(int(tree.max_depth) for tree in trees)
        layer = cls(len(trees), len(leaves), depth, leaves.shape[1])
        layer.build((None, columns))
        layer.set_weights([starts[:-1], np.concatenate(splits), leaves])
        return layer

    def call(self, inputs: Tensor) -> Tensor:
        at = ops.cast(ops.zeros_like(inputs[:, :1]) + self.roots, "int32")
        row_starts = inputs.shape[1] * (ops.cumsum(ops.ones_like(at[:, :1]), axis=0) - 1)
        cells = ops.reshape(inputs, (-1,))
        for _ in range(self._sizes["depth"]):
            node = ops.take(self.splits, at, axis=0)
            value = ops.take(cells, row_starts + ops.cast(node[..., 0], "int32"), axis=0)
            at = ops.cast(ops.where(value <= node[..., 1], node[..., 2], node[..., 3]), "int32")
        return ops.mean(ops.take(self.leaves, at, axis=0), axis=1)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (input_shape[0], self._sizes["outputs"])

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), **self._sizes}
