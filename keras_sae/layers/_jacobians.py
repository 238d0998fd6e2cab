"""The squared Frobenius norm of a layer's Jacobian, summed over the rows of a batch."""

import math
from collections.abc import Callable
from typing import Any

import keras
from keras import ops

from keras_sae._backend import autodiff, structure
from keras_sae._utils.arguments import Tensor
from keras_sae.layers._transformed_tanh import TransformedTanh

_ELEMENTWISE = tuple(
    keras.activations.get(name)
    for name in ("linear", "tanh", "sigmoid", "relu", "elu", "selu", "gelu", "silu", "softplus")
)
_UNITS_AT_ONCE = 4


def projected_norm(
    outputs: Tensor, pullback: autodiff.Pullback, probes: int, seed: Any, dtype: str
) -> Tensor:
    """An unbiased estimate: E‖vᵀJ‖² = ‖J‖² when v has independent ±1 entries."""
    total = 0.0
    for _ in range(probes):
        draws = keras.random.uniform(ops.shape(outputs), seed=seed)
        signs = ops.cast(ops.where(draws < 0.5, -1.0, 1.0), outputs.dtype)
        total += ops.sum(ops.square(ops.cast(pullback(signs), dtype)))
    return total / probes


def exact_norm(layer: keras.Layer, x: Tensor) -> Tensor:
    """The exact value, in closed form where there is one, else one output at a time."""
    links = list(structure.chain(layer))
    kinds = [type(link) for link in links]
    if len(x.shape) == 2 and all(getattr(n, "activation", None) in _ELEMENTWISE for n in links):
        if kinds == [keras.layers.Dense]:
            return _one_layer_norm(links[0], x)
        if kinds == [keras.layers.Dense] * 2:
            return _two_dense_norm(links[0], links[1], x)
        if kinds == [TransformedTanh]:
            return _transformed_norm(links[0], x)
    return _norm_by_output(layer, x)


def _norm_by_output(layer: keras.Layer, x: Tensor) -> Tensor:
    output_shape = tuple(structure.without_effects(layer)(x).shape[1:])
    outputs = math.prod(output_shape)

    def row_of_jacobian(index: Tensor, x: Tensor, *weights: Tensor) -> Tensor:
        y, pullback = autodiff.vjp(structure.without_effects(layer, weights), x)
        chosen = ops.cast(ops.equal(ops.arange(outputs), index), y.dtype)
        return ops.sum(ops.square(pullback(ops.ones_like(y) * ops.reshape(chosen, output_shape))))

    weights = [ops.convert_to_tensor(weight) for weight in layer.trainable_weights]
    return autodiff.bounded_sum(row_of_jacobian, outputs, [x, *weights])


def _value_and_slope(activation: Callable[[Tensor], Tensor], z: Tensor) -> tuple[Tensor, Tensor]:
    value, pullback = autodiff.vjp(activation, z)
    return value, pullback(ops.ones_like(value))


def _dense(layer: keras.layers.Dense, x: Tensor) -> tuple[Tensor, Tensor]:
    z = ops.matmul(x, layer.kernel)
    return _value_and_slope(layer.activation, z + layer.bias if layer.use_bias else z)


def _one_layer_norm(layer: keras.layers.Dense, x: Tensor) -> Tensor:
    _, slopes = _dense(layer, x)
    return ops.sum(ops.square(slopes) * ops.sum(ops.square(layer.kernel), axis=0))


def _two_dense_norm(first: keras.layers.Dense, second: keras.layers.Dense, x: Tensor) -> Tensor:
    """Eq. 7 of Schulz et al."""
    hidden, hidden_slopes = _dense(first, x)
    _, slopes = _dense(second, hidden)
    return _gram_norm(first.kernel, hidden_slopes, second.kernel, ops.square(slopes))


def _transformed_norm(block: TransformedTanh, x: Tensor) -> Tensor:
    """Eq. 8 of Schulz et al., expanded into its two-layer, cross and shortcut terms."""
    first, second, _ = block._kernels(reverse=False)
    shortcut = block.shortcut.total_kernel()
    alpha = block.alpha * 1.0  # a copy, as torch keeps it for the backward pass
    z = ops.matmul(x, first) + block.hidden_bias
    tanh = ops.tanh(z)
    hidden_slopes = 1 - ops.square(tanh) + alpha
    linear = ops.matmul(x, shortcut) + block.shortcut.bias + block.shortcut.bias_offset
    output = ops.matmul(tanh + alpha * z + block.beta, second) + linear
    weights = ops.square(_value_and_slope(block.activation, output)[1])
    cross = ops.matmul(hidden_slopes, second * ops.matmul(ops.transpose(first), shortcut))
    rest = ops.sum(weights * (2 * cross + ops.sum(ops.square(shortcut), axis=0)))
    return _gram_norm(first, hidden_slopes, second, weights) + rest


def _gram_norm(first: Tensor, hidden_slopes: Tensor, second: Tensor, weights: Tensor) -> Tensor:
    """Σ over rows t and outputs n of weights[t, n] · uᵀBᵀBu, with u = hidden_slopes[t] A[:, n]."""
    hidden_units, units = second.shape
    groups = math.ceil(units / _UNITS_AT_ONCE)

    def grouped(matrix: Tensor) -> Tensor:
        padded = ops.pad(ops.transpose(matrix), [(0, groups * _UNITS_AT_ONCE - units), (0, 0)])
        return ops.stack(ops.split(padded, groups))

    def term(index: Tensor, gram: Tensor, slopes: Tensor, columns: Tensor, w: Tensor) -> Tensor:
        u = ops.transpose(columns[index])[:, :, None] * slopes[:, None, :]
        u = ops.reshape(u, (hidden_units, -1))  # in columns, where XLA's products are fastest
        fixed_u = ops.stop_gradient(u)
        product = ops.matmul(gram, fixed_u)
        # The Gram matrix is symmetric, so the gradient in u is twice the product already at
        # hand. Writing it so spares one of three large matrix products.
        forms = ops.sum(product * (2 * u - fixed_u), axis=0)
        return ops.sum(forms * ops.reshape(w[index], (-1,)))

    gram = ops.matmul(ops.transpose(first), first)
    return autodiff.bounded_sum(
        term, groups, [gram, ops.transpose(hidden_slopes), grouped(second), grouped(weights)]
    )
