"""What follows the optimizer in a training step: the terms' hooks, and the offsets' weight decay.

A shortcut is its weights plus offsets that largely cancel them. The optimizer knows only the
weights, and decaying those alone would pull the sum away from zero.
"""

import contextlib
from collections.abc import Iterator
from typing import Any

import keras

from keras_sae._backend import keras_compat, structure
from keras_sae._training._model import StepFunction, TrainableModel
from keras_sae._utils.arguments import Tensor
from keras_sae.objective import Term

_JaxState = tuple[list[Tensor], ...]  # in the order of `keras_compat.jax_variables`


def with_after_step(model: TrainableModel, train_step: StepFunction, *args: Any) -> Any:
    """Run a backend's `train_step`, and then what follows it."""
    optimizer = getattr(model.optimizer, "inner_optimizer", model.optimizer)
    shortcuts = _decaying_shortcuts(model, optimizer)
    hooks = [term for term in model.terms if type(term).after_step is not Term.after_step]
    if not (shortcuts or hooks):
        return train_step(*args)

    def finish(factor: Tensor) -> None:
        _decay(shortcuts, optimizer, factor)
        for term in hooks:
            term.after_step(model)

    if keras.backend.backend() != "jax":
        factor = _factor(optimizer)  # before the step, which moves a schedule on
        logs = train_step(*args)
        finish(factor)
        return logs
    # On JAX, a step takes the variables' values and returns new ones.
    state, batch = args
    with _scope(model, state):
        factor = _factor(optimizer)
    logs, state = train_step(state, batch)
    with _scope(model, state) as scope:
        finish(factor)
    groups = keras_compat.jax_variables(model, "train")
    return logs, tuple([scope.get_current_value(v) for v in group] for group in groups)


@contextlib.contextmanager
def _scope(model: TrainableModel, state: _JaxState) -> Iterator[keras.StatelessScope]:
    mapping: list[tuple[keras.Variable, Tensor]] = []
    for variables, values in zip(keras_compat.jax_variables(model, "train"), state, strict=True):
        mapping += zip(variables, values, strict=True)
    with keras.StatelessScope(mapping) as scope:
        yield scope


def _decaying_shortcuts(model: TrainableModel, optimizer: keras.Optimizer) -> list[keras.Layer]:
    if not getattr(optimizer, "weight_decay", None):
        return []
    layers = structure.all_layers(model)
    return [layer for layer in layers if hasattr(layer, "kernel_offset") and layer.trainable]


def _factor(optimizer: keras.Optimizer) -> Tensor:
    """What is left of a weight after one step's decay."""
    rate = optimizer.learning_rate / (optimizer.gradient_accumulation_steps or 1)
    return 1 - (optimizer.weight_decay or 0) * rate


def _decay(shortcuts: list[keras.Layer], optimizer: keras.Optimizer, factor: Tensor) -> None:
    for layer in shortcuts:
        pairs = [(layer.kernel, layer.kernel_offset), (layer.bias, layer.bias_offset)]
        for weight, offset in pairs:
            if keras_compat.decays(optimizer, weight):
                offset.assign(offset * keras.ops.cast(factor, offset.dtype))
