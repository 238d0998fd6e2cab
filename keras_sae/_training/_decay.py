"""Weight decay for a shortcut's offsets, which the optimizer does not know.

A shortcut is its weights plus offsets that largely cancel them. Decaying one alone would pull the
sum away from zero.
"""

from collections.abc import Callable
from typing import Any

import keras

from keras_sae._backend import keras_compat, structure


def with_decayed_offsets(model: keras.Model, train_step: Callable[..., Any], *args: Any) -> Any:
    optimizer = getattr(model.optimizer, "inner_optimizer", model.optimizer)
    layers = structure.within(model) if getattr(optimizer, "weight_decay", None) else []
    shortcuts = [layer for layer in layers if hasattr(layer, "kernel_offset") and layer.trainable]
    if not shortcuts:
        return train_step(*args)

    def kept() -> Any:
        rate = optimizer.learning_rate / (optimizer.gradient_accumulation_steps or 1)
        return 1 - optimizer.weight_decay * rate

    def decay(factor: Any) -> None:
        for layer in shortcuts:
            for weight, offset in (
                (layer.kernel, layer.kernel_offset),
                (layer.bias, layer.bias_offset),
            ):
                if keras_compat.decays(optimizer, weight):
                    offset.assign(offset * keras.ops.cast(factor, offset.dtype))

    if keras.backend.backend() != "jax":
        factor, logs = kept(), train_step(*args)
        decay(factor)
        return logs
    variables = keras_compat.jax_variables(model, "train")
    with keras.StatelessScope(list(zip(variables[2], args[0][2], strict=True))):
        factor = kept()
    logs, state = train_step(*args)
    with keras.StatelessScope(list(zip(variables[1], state[1], strict=True))) as scope:
        decay(factor)
    return logs, (state[0], list(map(scope.get_current_value, variables[1])), *state[2:])
