"""Keras's training loop for arrays on TensorFlow, without its cost per step and per epoch.

Stock `fit` builds a new iterator each epoch and returns to Python after each step, which takes
longer than the step itself in a small model. Here NumPy gathers a block of batches at a time and
one compiled loop trains on it. The model's own `train_step` and `test_step` do the work.
"""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from keras_sae.models._batches import Batches
from keras_sae.models._rows import Rows

Logs = dict[str, Any]
_BLOCK_STEPS = 32
_BLOCK_BYTES = 2**24


class _Traces(NamedTuple):
    block: Callable[..., Any]
    batch: Callable[..., Any]


class Runner:
    """Runs a step function over batches. It holds the traces, so later fits reuse them."""

    def __init__(self, model: keras.Model, step: Callable[[Any], Logs]) -> None:
        self._model, self._step = model, step
        self._traces: dict[Any, _Traces] = {}
        # Users' own metrics may keep Python state, which a trace would reset only once.
        known = all(type(m).__module__.startswith(("keras.", "keras_sae.")) for m in model.metrics)
        self.reset = _lazily_traced(model.reset_metrics, []) if known else model.reset_metrics

    def run(self, batches: Batches, first: int, count: int, block_steps: int) -> Logs:
        """Run `count` steps from `first` on, and return the logs so far."""
        block: list[np.ndarray] = []
        for step in range(first, first + count):
            index = batches.indices(step)
            is_full = len(index) == batches.batch_size
            if is_full:
                block.append(index)
            if block and (not is_full or step == first + count - 1):
                # Padding gives every block one shape, and so XLA one compilation.
                data = batches.rows.take(np.stack(block + block[:1] * (block_steps - len(block))))
                logs = self._call("block", data, np.int32(len(block)))
                block = []
            if not is_full:
                logs = self._call("batch", batches.rows.take(index))
        return logs

    def _call(self, kind: str, rows: Rows, *extra: Any) -> Logs:
        batch = rows.as_batch()
        arrays = tf.nest.flatten(batch)
        leading_axes = 2 if kind == "block" else 1
        specs = tuple((array.shape[leading_axes:], array.dtype) for array in arrays)
        key = (specs, tuple(rows.y), tuple(rows.weights))
        if key not in self._traces:
            structure = tf.nest.map_structure(lambda _: None, batch)
            self._traces[key] = self._trace(structure, specs)
        return getattr(self._traces[key], kind)(*map(tf.constant, (*extra, *arrays)))

    def _trace(self, structure: Any, specs: tuple[Any, ...]) -> _Traces:
        def signature(*leading: None) -> list[tf.TensorSpec]:
            return [tf.TensorSpec((*leading, *shape), dtype) for shape, dtype in specs]

        def one_step(*arrays: tf.Tensor) -> Logs:
            return self._step(tf.nest.pack_sequence_as(structure, arrays))

        # Without XLA, because compiling for the one short batch of an epoch would not pay.
        batch = _lazily_traced(one_step, signature(None))
        # Inside an XLA loop, convolutions on a CPU lose their fast kernels. So only layers known
        # to gain are compiled with the loop around them.
        xla = bool(self._model.jit_compile)
        whole_loop = xla and self._model._gains_from_xla()
        step = _lazily_traced(batch, signature(None), xla=True) if xla and not whole_loop else batch

        def many_steps(count: tf.Tensor, *arrays: tf.Tensor) -> Logs:
            def body(index: tf.Tensor) -> tuple[tf.Tensor]:
                step(*(tf.gather(array, index) for array in arrays))
                return (index + 1,)

            tf.while_loop(lambda index: index < count, body, (0,))
            return self._model.get_metrics_result()

        stacked = [tf.TensorSpec((), "int32"), *signature(None, None)]
        return _Traces(_lazily_traced(many_steps, stacked, whole_loop), batch)


def _lazily_traced(
    function: Callable[..., Any], signature: list[tf.TensorSpec], xla: bool = False
) -> Callable[..., Any]:
    """Calling the concrete function skips a millisecond of `tf.function`'s dispatch."""
    traced = tf.function(function, autograph=False, jit_compile=xla)
    concrete = functools.cache(lambda: traced.get_concrete_function(*signature))
    return lambda *tensors: concrete()(*tensors)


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
    # BackupAndRestore leaves the epoch to resume from in this attribute.
    for epoch in range(getattr(model, "_initial_epoch", None) or initial_epoch, epochs):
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
        batch_bytes = batches.rows.x[:1].nbytes * batches.batch_size
        blocks = math.ceil(batches.steps / max(1, min(_BLOCK_STEPS, _BLOCK_BYTES // batch_bytes)))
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
    return {name: _plain(value.numpy()) for name, value in logs.items()}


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
