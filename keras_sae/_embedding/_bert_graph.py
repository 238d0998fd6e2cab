"""BERT's layers (Devlin et al. 2019) as an ONNX graph, without their weights.

It takes "embeddings" of the shape (texts, pieces, width), with no padding. The weights have the
names that Transformers gives them, and in int8 are those of `_int8.weights`.
"""

from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

from keras_sae._embedding import _int8

_OPSET = 20  # the first with Gelu
_IR_VERSION = 9
_RUNTIME = "com.microsoft"  # the domain of ONNX Runtime's own operators


def serialized(
    layers: int, width: int, inner_width: int, heads: int, epsilon: float, is_int8: bool
) -> bytes:
    graph = (_Int8Graph if is_int8 else _Graph)(width, heads, epsilon)
    x = graph.normalized(graph.as_rows("embeddings"), "embeddings")
    for layer in range(layers):
        name = f"encoder.layer.{layer}"
        attended = graph.attention(x, f"{name}.attention.self")
        x = graph.residual(x, attended, f"{name}.attention.output", width)
        inner = graph.dense(x, f"{name}.intermediate.dense", width, inner_width)
        x = graph.residual(x, graph.node("Gelu", inner), f"{name}.output", inner_width)
    return graph.serialized(graph.as_texts(x))


class _Graph:
    """Each method adds nodes, and returns the name of their output: a row for each piece."""

    def __init__(self, width: int, heads: int, epsilon: float) -> None:
        self._width = width
        self._heads = heads
        self._epsilon = epsilon
        self._nodes: list[NodeProto] = []
        self._tensors: list[TensorProto] = []
        self._shape = self.node("Shape", "embeddings")

    def node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        output = f"node_{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, inputs, [output], **attributes))
        return output

    def as_rows(self, x: str) -> str:
        return self.node("Reshape", x, self._constant(np.array([-1, self._width])))

    def as_texts(self, x: str) -> str:
        return self.node("Reshape", x, self._shape)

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
        parts = [
            self.as_texts(self.dense(x, f"{name}.{part}", self._width, self._width))
            for part in ("query", "key", "value")
        ]
        mixed = self.node("MultiHeadAttention", *parts, domain=_RUNTIME, num_heads=self._heads)
        return self.as_rows(mixed)

    def serialized(self, output: str) -> bytes:
        shape = ["texts", "pieces", self._width]
        inputs = [helper.make_tensor_value_info("embeddings", TensorProto.FLOAT, shape)]
        outputs = [helper.make_tensor_value_info(output, TensorProto.FLOAT, shape)]
        graph = helper.make_graph(self._nodes, "bert", inputs, outputs, self._tensors)
        opsets = [helper.make_opsetid("", _OPSET), helper.make_opsetid(_RUNTIME, 1)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION)
        return model.SerializeToString()

    def _constant(self, value: np.ndarray) -> str:
        name = f"constant_{len(self._tensors)}"
        self._tensors.append(numpy_helper.from_array(value, name))
        return name

    def _weight(self, name: str, *shape: int, data_type: int = TensorProto.FLOAT) -> str:
        """Its values are given to the session."""
        tensor = TensorProto(name=name, data_type=data_type, dims=shape)
        tensor.data_location = TensorProto.EXTERNAL
        tensor.external_data.add(key="location", value="given")
        self._tensors.append(tensor)
        return name


class _Int8Graph(_Graph):
    """Each piece is rounded on a scale of its own, so no text's vector depends on its batch."""

    def __init__(self, width: int, heads: int, epsilon: float) -> None:
        super().__init__(width, heads, epsilon)
        self._last_axis = self._constant(np.array([-1]))
        self._step = self._constant(np.array(1 / _int8.LARGEST, "float32"))
        self._zero = self._constant(np.array(_int8.LARGEST + 1, "uint8"))

    def dense(self, x: str, name: str, inputs: int, outputs: int) -> str:
        highest = self.node("ReduceMax", x, self._last_axis)
        lowest = self.node("ReduceMin", x, self._last_axis)
        sizes = self.node("Max", highest, self.node("Neg", lowest))
        rounded = self.node("QuantizeLinear", self.node("Div", x, sizes), self._step, self._zero)
        kernel = self._weight(f"{name}.weight", inputs, outputs, data_type=TensorProto.INT8)
        scales = self._weight(f"{name}.scales", outputs)
        factors = (rounded, kernel, self._step, scales, self._zero)
        product = self.node("MatMulIntegerToFloat", *factors, domain=_RUNTIME)
        bias = self._weight(f"{name}.bias", outputs)
        return self.node("Add", self.node("Mul", product, sizes), bias)
