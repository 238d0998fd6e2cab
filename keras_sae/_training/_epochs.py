"""Epochs and callbacks, as Keras's own `fit` and `evaluate` run them."""

import math
from collections.abc import Callable
from typing import Any

import keras

from keras_sae._backend import keras_compat
from keras_sae._backend.tensors import to_numpy
from keras_sae._inputs import Batches
from keras_sae._training._runner import Logs, Runner
from keras_sae._utils import arrays

_BLOCK_STEPS = 32
_BLOCK_VALUES = 2**22


def fit(
    model: keras.Model,
    runner: Runner,
    batches: Batches,
    *,
    validate: Callable[[int, keras.callbacks.CallbackList], Logs],
    callbacks: Any,
    verbose: Any,
    initial_epoch: int,
    epochs: int,
) -> keras.callbacks.History:
    epochs = min(epochs, keras.config.max_epochs() or epochs)
    callbacks = _callback_list(callbacks, model, verbose, epochs, batches.steps, add_history=True)
    if not model.optimizer.built:
        model.optimizer.build(model.trainable_variables)
    model.stop_training = False
    callbacks.on_train_begin()
    logs = None
    for epoch in range(keras_compat.resumed_epoch(model) or initial_epoch, epochs):
        runner.reset()
        callbacks.on_epoch_begin(epoch)
        logs = _epoch(runner, batches, epoch, callbacks, "train", lambda: model.stop_training)
        logs |= {f"val_{name}": value for name, value in validate(epoch, callbacks).items()}
        callbacks.on_epoch_end(epoch, logs)
        if model.stop_training:
            break
    if epochs > 0:
        model.optimizer.finalize_variable_values(model.trainable_weights)
    callbacks.on_train_end(logs=logs)
    return model.history


def evaluate(
    model: keras.Model, runner: Runner, batches: Batches, *, callbacks: Any, verbose: Any
) -> Logs:
    callbacks = _callback_list(callbacks, model, verbose, 1, batches.steps, add_history=False)
    model.stop_evaluating = False
    callbacks.on_test_begin()
    runner.reset()
    logs = _epoch(runner, batches, 0, callbacks, "test", lambda: model.stop_evaluating)
    callbacks.on_test_end(logs)
    return logs


def _callback_list(
    callbacks: Any, model: keras.Model, verbose: Any, epochs: int, steps: int, add_history: bool
) -> keras.callbacks.CallbackList:
    if isinstance(callbacks, keras.callbacks.CallbackList):
        return callbacks
    params = {"verbose": verbose, "epochs": epochs, "steps": steps}
    return keras.callbacks.CallbackList(callbacks, add_history, verbose != 0, model, **params)


def _epoch(
    runner: Runner,
    batches: Batches,
    epoch: int,
    callbacks: keras.callbacks.CallbackList,
    mode: str,
    stopped: Callable[[], bool],
) -> Logs:
    listeners = [callback for callback in callbacks.callbacks if _hears_batches(callback, mode)]
    if all(type(callback) is keras.callbacks.ProgbarLogger for callback in listeners):
        values = arrays.row_size(batches.rows.x) * batches.batch_size
        blocks = math.ceil(batches.steps / max(1, min(_BLOCK_STEPS, _BLOCK_VALUES // values)))
        size = math.ceil(batches.steps / blocks)
    else:
        size = 1
    for begin in range(0, batches.steps, size):
        count = min(size, batches.steps - begin)
        if listeners:
            getattr(callbacks, f"on_{mode}_batch_begin")(begin)
        logs = runner.run(batches, epoch * batches.steps + begin, count, size)
        if listeners:
            getattr(callbacks, f"on_{mode}_batch_end")(begin + count - 1, logs)
        if stopped():
            break
    return {name: _plain(to_numpy(value)) for name, value in logs.items()}


def _plain(value: Any) -> Any:
    return float(value) if value.ndim == 0 else value


def _hears_batches(callback: keras.callbacks.Callback, mode: str) -> bool:
    savers = (keras.callbacks.ModelCheckpoint, keras.callbacks.BackupAndRestore)
    if type(callback) in savers and callback.save_freq == "epoch":
        return False
    hooks = [f"on_{mode}_batch_begin", f"on_{mode}_batch_end"]
    hooks += ["on_batch_begin", "on_batch_end"] if mode == "train" else []
    return any(
        getattr(getattr(callback, hook), "__func__", None)
        is not getattr(keras.callbacks.Callback, hook)
        for hook in hooks
    )
