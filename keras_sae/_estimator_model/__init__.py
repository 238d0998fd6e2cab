"""The stored classes of an estimator's model. Importing them needs no scikit-learn."""

import json
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_sae import layers
from keras_sae._utils.arguments import Shape, Tensor
from keras_sae._utils.pickles import keep_importable
from keras_sae.models import SupervisedAutoencoder


@keras.saving.register_keras_serializable(package="keras_sae")
class Forest(keras.layers.Layer):
    """A scikit-learn forest, so that it is saved and exported with the rest.

    It gives the mean of its trees' leaves. All trees share one table of nodes, where leaves loop.
    """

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


def _precise_product(a: Tensor, b: Tensor) -> Tensor:
    """A GPU rounds a product's inputs to 10 bits (TF32). Split in two, they lose next to none."""

    def halves(x: Tensor) -> tuple[Tensor, Tensor]:
        shifted = x * (2.0**13 + 1)  # Veltkamp's splitting
        high = shifted - (shifted - x)
        return high, x - high

    (a_high, a_low), (b_high, b_low) = halves(a), halves(ops.convert_to_tensor(b))
    return ops.matmul(a_high, b_high) + (ops.matmul(a_high, b_low) + ops.matmul(a_low, b_high))


# These two keep their bases' names, by which a file finds their weights.


@keras.saving.register_keras_serializable(package="keras_sae", name="PreciseDense")
class Dense(keras.layers.Dense):
    """For a kernel model's weights, which reach thousands and cancel."""

    def call(self, inputs: Tensor, training: bool | None = None) -> Tensor:
        return self.activation(_precise_product(inputs, self.kernel) + self.bias)


@keras.saving.register_keras_serializable(package="keras_sae", name="PreciseGaussianKernel")
class GaussianKernel(layers.GaussianKernel):
    _product = staticmethod(_precise_product)


@keras.saving.register_keras_serializable(package="keras_sae")
class Arrays(keras.layers.Layer):
    """Named arrays, stored as weights."""

    def __init__(self, shapes: list[tuple[str, Shape]], **kwargs: Any) -> None:
        super().__init__(**{"dtype": "float32", **kwargs})
        self._shapes = json.dumps(shapes)
        for name, shape in shapes:
            self.add_weight(shape, "zeros", trainable=False, name=name)
        self.built = True

    @classmethod
    def of(cls, arrays: dict[str, np.ndarray]) -> "Arrays":
        layer = cls([(name, array.shape) for name, array in arrays.items()])
        layer.set_weights(list(arrays.values()))
        return layer

    def read(self) -> dict[str, np.ndarray]:
        return {weight.name: ops.convert_to_numpy(weight) for weight in self.weights}

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "shapes": json.loads(self._shapes)}


@keras.saving.register_keras_serializable(package="keras_sae")
class TableAutoencoder(SupervisedAutoencoder):
    """Takes prepared rows. Its code is the network's, and then the row itself: the shortcut."""

    def __init__(
        self, *parts: keras.Layer, record: str = "{}", familiar: Arrays | None = None, **kwargs: Any
    ) -> None:
        super().__init__(*parts, **kwargs)
        self.record = record  # JSON as one string, so that Keras never interprets users' text
        self.familiar = familiar

    def get_config(self) -> dict[str, Any]:
        familiar = keras.saving.serialize_keras_object(self.familiar)
        return {**super().get_config(), "record": self.record, "familiar": familiar}

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> Any:
        if "familiar" not in config:  # format 1, whose products were not precise
            for layer in config["head"]["config"]["layers"]:
                if (name := layer["class_name"]) in ("Dense", "GaussianKernel"):
                    layer |= {"module": __name__, "registered_name": f"keras_sae>Precise{name}"}
        familiar = keras.saving.deserialize_keras_object(config.get("familiar"))
        return super().from_config({**config, "familiar": familiar}, custom_objects)


keep_importable("keras_sae._table_model", TableAutoencoder=TableAutoencoder)
