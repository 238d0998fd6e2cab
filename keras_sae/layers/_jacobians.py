"""The squared Frobenius norm of a layer's Jacobian, summed over the rows of a batch."""

import math
from collections.abc import Callable

import keras
from keras import ops

from keras_sae._backend import autodiff, structure
from keras_sae._backend.tensors import random_signs
from keras_sae._utils.arguments import Tensor
from keras_sae.layers._transformed_tanh import TransformedTanh, kernels_of

# The closed forms need an activation whose Jacobian is diagonal.
_ELEMENTWISE = tuple(
    keras.activations.get(name)
    for name in ("linear", "tanh", "sigmoid", "relu", "elu", "selu", "gelu", "silu", "softplus")
)
_UNITS_AT_ONCE = 4  # a memory bound: each output unit takes a value per row and hidden unit


def projected_norm(
    outputs: Tensor,
    pullback: autodiff.Pullback,
    probes: int,
    seed: keras.random.SeedGenerator,
    dtype: str,
) -> Tensor:
    """An unbiased estimate: E‖vᵀJ‖² = ‖J‖² when v has independent ±1 entries."""
    total = 0.0
    for _ in range(probes):
        signs = random_signs(outputs, seed)
        total += ops.sum(ops.square(ops.cast(pullback(signs), dtype)))
    return total / probes


def exact_norm(layer: keras.Layer, x: Tensor) -> Tensor:
    """The exact value, in closed form where there is one, else one output at a time."""
    links = list(structure.chain(layer))
    kinds = [type(link) for link in links]
    activations = [getattr(link, "activation", None) for link in links]
    if len(x.shape) == 2 and all(activation in _ELEMENTWISE for activation in activations):
        if kinds == [keras.layers.Dense]:
            return _one_layer_norm(links[0], x)
        if kinds == [keras.layers.Dense, keras.layers.Dense]:
            return _two_dense_norm(links[0], links[1], x)
        if kinds == [TransformedTanh]:
            return _transformed_norm(links[0], x)
    return _norm_by_output(layer, x)


def _norm_by_output(layer: keras.Layer, x: Tensor) -> Tensor:
    """For any layer, with one backward pass for each output."""
    output_shape = tuple(structure.without_effects(layer)(x).shape[1:])
    outputs = math.prod(output_shape)

    def row_of_jacobian(index: Tensor, x: Tensor, *weights: Tensor) -> Tensor:
        stand_ins = dict(zip(map(id, layer.trainable_weights), weights, strict=True))
        y, pullback = autodiff.vjp(structure.without_effects(layer, stand_ins), x)
        chosen = ops.cast(ops.equal(ops.arange(outputs), index), y.dtype)
        chosen_in_each_row = ops.ones_like(y) * ops.reshape(chosen, output_shape)
        return ops.sum(ops.square(pullback(chosen_in_each_row)))

    weights = [ops.convert_to_tensor(weight) for weight in layer.trainable_weights]
    return autodiff.bounded_sum(row_of_jacobian, outputs, [x, *weights])


def _value_and_slope(activation: Callable[[Tensor], Tensor], z: Tensor) -> tuple[Tensor, Tensor]:
    value, pullback = autodiff.vjp(activation, z)
    return value, pullback(ops.ones_like(value))


def _dense(layer: keras.layers.Dense, x: Tensor) -> tuple[Tensor, Tensor]:
    """The layer's outputs, and its activation's slope at each."""
    z = ops.matmul(x, layer.kernel)
    if layer.use_bias:
        z = z + layer.bias
    return _value_and_slope(layer.activation, z)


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
    first, second, _ = kernels_of(block, reverse=False)
    shortcut = block.shortcut.total_kernel()
    alpha = block.alpha * 1.0  # a copy, as torch keeps it for the backward pass
    z = ops.matmul(x, first) + block.hidden_bias
    tanh = ops.tanh(z)
    hidden_slopes = 1 - ops.square(tanh) + alpha
    linear = ops.matmul(x, shortcut) + block.shortcut.bias + block.shortcut.bias_offset
    output = ops.matmul(tanh + alpha * z + block.beta, second) + linear
    _, slopes = _value_and_slope(block.activation, output)
    weights = ops.square(slopes)
    cross = ops.matmul(hidden_slopes, second * ops.matmul(ops.transpose(first), shortcut))
    rest = ops.sum(weights * (2 * cross + ops.sum(ops.square(shortcut), axis=0)))
    return _gram_norm(first, hidden_slopes, second, weights) + rest


def _gram_norm(first: Tensor, hidden_slopes: Tensor, second: Tensor, weights: Tensor) -> Tensor:
    """Σ over rows t and outputs n of weights[t, n] · uᵀBᵀBu, with u = hidden_slopes[t] A[:, n]."""
    units = second.shape[1]
    groups = math.ceil(units / _UNITS_AT_ONCE)
    gram = ops.matmul(ops.transpose(first), first)
    slopes = ops.transpose(hidden_slopes)
    columns = _grouped_columns(second, units, groups)
    weights = _grouped_columns(weights, units, groups)
    return autodiff.bounded_sum(_group_norm, groups, [gram, slopes, columns, weights])


def _grouped_columns(matrix: Tensor, units: int, groups: int) -> Tensor:
    """The columns as rows, in groups of `_UNITS_AT_ONCE`. Zeros fill the last group."""
    missing = groups * _UNITS_AT_ONCE - units
    padded = ops.pad(ops.transpose(matrix), [(0, missing), (0, 0)])
    return ops.stack(ops.split(padded, groups))


def _group_norm(
    group: Tensor, gram: Tensor, slopes: Tensor, columns: Tensor, weights: Tensor
) -> Tensor:
    """The terms of `_gram_norm` for one group of outputs."""
    hidden_units = gram.shape[0]
    u = ops.transpose(columns[group])[:, :, None] * slopes[:, None, :]
    u = ops.reshape(u, (hidden_units, -1))  # in columns, where XLA's products are fastest
    fixed_u = ops.stop_gradient(u)
    product = ops.matmul(gram, fixed_u)
    # The Gram matrix is symmetric, so the gradient in u is twice the product already at hand.
    # Writing it so spares one of three large matrix products.
    forms = ops.sum(product * (2 * u - fixed_u), axis=0)
    return ops.sum(forms * ops.reshape(weights[group], (-1,)))
