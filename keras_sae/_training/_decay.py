"""Weight decay for a shortcut's offsets, which the optimizer does not know.

A shortcut is its weights plus offsets that largely cancel them. Decaying one alone would pull the
sum away from zero.
"""

from typing import Any

import keras

from keras_sae._backend import keras_compat, structure
from keras_sae._training._model import Logs, StepFunction, TrainableModel
from keras_sae._utils.arguments import Tensor

_JaxState = tuple[list[Tensor], ...]  # in the order of `keras_compat.jax_variables`


def with_decayed_offsets(model: TrainableModel, train_step: StepFunction, *args: Any) -> Any:
    """Run a backend's `train_step`, and shrink the offsets as it shrinks their weights."""
    optimizer = getattr(model.optimizer, "inner_optimizer", model.optimizer)
    if not getattr(optimizer, "weight_decay", None):
        return train_step(*args)
    layers = structure.all_layers(model)
    shortcuts = [layer for layer in layers if hasattr(layer, "kernel_offset") and layer.trainable]
    if not shortcuts:
        return train_step(*args)
    if keras.backend.backend() == "jax":
        return _stateless_step(model, optimizer, shortcuts, train_step, *args)
    factor = _factor(optimizer)  # before the step, which moves a schedule on
    logs = train_step(*args)
    _decay(shortcuts, optimizer, factor)
    return logs


def _stateless_step(
    model: TrainableModel,
    optimizer: keras.Optimizer,
    shortcuts: list[keras.Layer],
    train_step: StepFunction,
    state: _JaxState,
    batch: object,
) -> tuple[Logs, _JaxState]:
    """The same on JAX, where a step takes the variables' values and returns new ones."""
    _, fixed_variables, optimizer_variables, _ = keras_compat.jax_variables(model, "train")
    _, _, optimizer_values, _ = state
    with keras.StatelessScope(list(zip(optimizer_variables, optimizer_values, strict=True))):
        factor = _factor(optimizer)
    logs, (trained_values, fixed_values, *others) = train_step(state, batch)
    with keras.StatelessScope(list(zip(fixed_variables, fixed_values, strict=True))) as scope:
        _decay(shortcuts, optimizer, factor)
    decayed_values = [scope.get_current_value(variable) for variable in fixed_variables]
    return logs, (trained_values, decayed_values, *others)


def _factor(optimizer: keras.Optimizer) -> Tensor:
    """What is left of a weight after one step's decay."""
    rate = optimizer.learning_rate / (optimizer.gradient_accumulation_steps or 1)
    return 1 - optimizer.weight_decay * rate


def _decay(shortcuts: list[keras.Layer], optimizer: keras.Optimizer, factor: Tensor) -> None:
    for layer in shortcuts:
        pairs = [(layer.kernel, layer.kernel_offset), (layer.bias, layer.bias_offset)]
        for weight, offset in pairs:
            if keras_compat.decays(optimizer, weight):
                offset.assign(offset * keras.ops.cast(factor, offset.dtype))
