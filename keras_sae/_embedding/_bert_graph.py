"""BERT's layers (Devlin et al. 2019) as an ONNX graph, without their weights.

It takes "embeddings" of the shape (texts, pieces, width), and a "mask" to add to the attention's
scores. The weights have the names that Transformers gives them.
"""

from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

_OPSET = 20  # the first with Gelu
_IR_VERSION = 9


def serialized(layers: int, width: int, inner_width: int, heads: int, epsilon: float) -> bytes:
    graph = _Graph(width, heads, epsilon)
    x = graph.normalized(graph.as_rows("embeddings"), "embeddings")
    for layer in range(layers):
        name = f"encoder.layer.{layer}"
        attended = graph.attention(x, f"{name}.attention.self")
        x = graph.residual(x, attended, f"{name}.attention.output", width)
        inner = graph.dense(x, f"{name}.intermediate.dense", width, inner_width)
        x = graph.residual(x, graph.node("Gelu", inner), f"{name}.output", inner_width)
    return graph.serialized(graph.node("Reshape", x, graph.shape))


class _Graph:
    """Each method adds nodes, and returns the name of their output: a row for each piece."""

    def __init__(self, width: int, heads: int, epsilon: float) -> None:
        self._width = width
        self._heads = heads
        self._epsilon = epsilon
        self._nodes: list[NodeProto] = []
        self._tensors: list[TensorProto] = []
        self.shape = self.node("Shape", "embeddings")
        texts_and_pieces = self.node("Shape", "embeddings", end=2)
        by_head = self._constant(np.array([heads, width // heads]))
        self._shape_by_head = self.node("Concat", texts_and_pieces, by_head, axis=0)

    def node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        output = f"node_{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, inputs, [output], **attributes))
        return output

    def as_rows(self, x: str) -> str:
        return self.node("Reshape", x, self._constant(np.array([-1, self._width])))

    def dense(self, x: str, name: str, inputs: int, outputs: int) -> str:
        kernel = self._weight(f"{name}.weight", outputs, inputs)
        return self.node("Gemm", x, kernel, self._weight(f"{name}.bias", outputs), transB=1)

    def normalized(self, x: str, name: str) -> str:
        gamma = self._weight(f"{name}.LayerNorm.weight", self._width)
        beta = self._weight(f"{name}.LayerNorm.bias", self._width)
        return self.node("LayerNormalization", x, gamma, beta, epsilon=self._epsilon)

    def residual(self, x: str, inner: str, name: str, inner_width: int) -> str:
        change = self.dense(inner, f"{name}.dense", inner_width, self._width)
        return self.normalized(self.node("Add", x, change), name)

    def attention(self, x: str, name: str) -> str:
        queries = self._by_head(x, f"{name}.query", [0, 2, 1, 3])
        keys = self._by_head(x, f"{name}.key", [0, 2, 3, 1])
        values = self._by_head(x, f"{name}.value", [0, 2, 1, 3])
        scale = self._constant(np.array((self._heads / self._width) ** 0.5, "float32"))
        scores = self.node("Mul", self.node("MatMul", queries, keys), scale)
        weights = self.node("Softmax", self.node("Add", scores, "mask"), axis=-1)
        mixed = self.node("MatMul", weights, values)
        return self.as_rows(self.node("Transpose", mixed, perm=[0, 2, 1, 3]))

    def serialized(self, output: str) -> bytes:
        states = ["texts", "pieces", self._width]
        inputs = [
            helper.make_tensor_value_info("embeddings", TensorProto.FLOAT, states),
            helper.make_tensor_value_info("mask", TensorProto.FLOAT, ["texts", 1, 1, "pieces"]),
        ]
        outputs = [helper.make_tensor_value_info(output, TensorProto.FLOAT, states)]
        graph = helper.make_graph(self._nodes, "bert", inputs, outputs, self._tensors)
        opsets = [helper.make_opsetid("", _OPSET)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION)
        return model.SerializeToString()

    def _by_head(self, x: str, name: str, order: list[int]) -> str:
        projected = self.dense(x, name, self._width, self._width)
        split = self.node("Reshape", projected, self._shape_by_head)
        return self.node("Transpose", split, perm=order)

    def _constant(self, value: np.ndarray) -> str:
        name = f"constant_{len(self._tensors)}"
        self._tensors.append(numpy_helper.from_array(value, name))
        return name

    def _weight(self, name: str, *shape: int) -> str:
        """Its values are given to the session."""
        tensor = TensorProto(name=name, data_type=TensorProto.FLOAT, dims=shape)
        tensor.data_location = TensorProto.EXTERNAL
        tensor.external_data.add(key="location", value="given")
        self._tensors.append(tensor)
        return name
