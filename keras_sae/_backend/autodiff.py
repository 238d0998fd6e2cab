"""Differentiation that can itself be differentiated, on each backend.

`keras.ops.grad` does not serve: on torch its result has no gradient.
"""

from collections.abc import Callable, Sequence

import keras
from keras import ops

from keras_sae._utils.arguments import Tensor

Pullback = Callable[[Tensor], Tensor]  # from v to vᵀJ, where J is a function's Jacobian


def vjp(
    function: Callable[[Tensor], Tensor], x: Tensor, owner: keras.Layer | None = None
) -> tuple[Tensor, Pullback]:
    """Return `function(x)`, and a map from v to vᵀJ.

    `owner` is the layer, if any, whose state `function` updates.
    """
    backend = keras.backend.backend()
    if backend == "tensorflow":
        return _tensorflow_vjp(function, x)
    if backend == "jax":
        return _jax_vjp(function, x, owner)
    if backend == "torch":
        return _torch_vjp(function, x)
    raise NotImplementedError(f"The {backend} backend cannot take Jacobians.")


def bounded_sum(term: Callable[..., Tensor], count: int, tensors: Sequence[Tensor]) -> Tensor:
    """Sum the scalars `term(i, *tensors)` for i below `count`, in the memory of one of them.

    Backpropagation through a loop would keep every term's activations. So the loop adds up the
    gradients as it goes, and the result is a linear function with that value and gradient.
    """
    constants = [ops.stop_gradient(tensor) for tensor in tensors]

    def add_term(index: Tensor, sums: list[Tensor]) -> list[Tensor]:
        value, gradients = _value_and_gradients(lambda *args: term(index, *args), constants)
        parts = [value, *gradients]
        pairs = zip(sums, parts, strict=True)
        return [total + ops.cast(part, total.dtype) for total, part in pairs]

    zeros = [ops.zeros((), constants[0].dtype), *map(ops.zeros_like, constants)]
    value, *gradients = map(ops.stop_gradient, _loop(add_term, count, zeros))
    for tensor, constant, gradient in zip(tensors, constants, gradients, strict=True):
        value = value + ops.cast(ops.sum(gradient * (tensor - constant)), value.dtype)
    return value


def _loop(body: Callable[..., list[Tensor]], count: int, state: list[Tensor]) -> list[Tensor]:
    """`state = body(index, state)` for each index below `count`, strictly one after another."""
    if keras.backend.backend() != "tensorflow":
        return ops.fori_loop(0, count, body, state)
    import tensorflow as tf

    _, state = tf.while_loop(
        lambda index, _: index < count,
        lambda index, state: (index + 1, body(index, state)),
        (0, state),
        parallel_iterations=1,  # or several terms would be in memory at once
        maximum_iterations=count,
    )
    return state


def _value_and_gradients(
    function: Callable[..., Tensor], tensors: list[Tensor]
) -> tuple[Tensor, Sequence[Tensor]]:
    """A scalar function's value, and its gradient in each tensor: zeros where it has none."""
    backend = keras.backend.backend()
    if backend == "tensorflow":
        import tensorflow as tf

        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch(tensors)
            value = function(*tensors)
        return value, tape.gradient(value, tensors, unconnected_gradients="zero")
    if backend == "jax":
        import jax

        return jax.value_and_grad(lambda args: function(*args))(tensors)
    import torch

    with torch.enable_grad():
        tensors = [tensor.detach().requires_grad_() for tensor in tensors]
        value = function(*tensors)
        if not value.requires_grad:
            return value, [torch.zeros_like(tensor) for tensor in tensors]
        return value.detach(), torch.autograd.grad(value, tensors, materialize_grads=True)


def _tensorflow_vjp(function: Callable[[Tensor], Tensor], x: Tensor) -> tuple[Tensor, Pullback]:
    import tensorflow as tf

    with tf.GradientTape(persistent=True, watch_accessed_variables=False) as tape:
        tape.watch(x)
        y = function(x)
    return y, lambda v: tape.gradient(y, x, output_gradients=v, unconnected_gradients="zero")


def _jax_vjp(
    function: Callable[[Tensor], Tensor], x: Tensor, owner: keras.Layer | None
) -> tuple[Tensor, Pullback]:
    import jax

    state = owner.non_trainable_variables if owner else []

    # Updates must leave the transformation as results, or they would leak its tracers.
    def pure(x: Tensor) -> tuple[Tensor, list[Tensor]]:
        if owner is None:
            return function(x), []
        values = [(variable, variable.value) for variable in owner.variables]
        with keras.StatelessScope(values) as scope:
            y = function(x)
        return y, [scope.get_current_value(variable) for variable in state]

    y, pullback, updates = jax.vjp(pure, x, has_aux=True)
    for variable, value in zip(state, updates, strict=True):
        variable.assign(value)
    return y, lambda v: pullback(v)[0]


def _torch_vjp(function: Callable[[Tensor], Tensor], x: Tensor) -> tuple[Tensor, Pullback]:
    import torch

    with torch.enable_grad():
        x = x if x.requires_grad else x.detach().requires_grad_()
        y = function(x)
    return y, lambda v: torch.autograd.grad(y, x, v, create_graph=True)[0]
