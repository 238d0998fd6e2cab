"""Keras's training loop for arrays, without its cost per step and per epoch.

Stock `fit` builds a new iterator each epoch and returns to Python after each step, which takes
longer than the step itself in a small model. Here NumPy gathers a block of batches at a time, and
a backend's `Runner` trains on it with the model's own `train_step`, reading nothing back. Epochs
and callbacks run as they do in Keras's own `fit` and `evaluate`.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import keras
from keras.callbacks import Callback, CallbackList

from keras_sae._backend import keras_compat
from keras_sae._backend.tensors import to_numpy
from keras_sae._inputs import Batches
from keras_sae._training._model import Callbacks, Logs, Mode, TrainableModel, Verbosity
from keras_sae._training._runner import Runner
from keras_sae._utils import arrays
from keras_sae._utils.arguments import Tensor

_BLOCK_STEPS = 32  # a rule of thumb: enough to hide the cost of returning to Python
_BLOCK_VALUES = 2**22  # a memory bound on the inputs of a block

_BATCH_HOOKS = {
    "train": ("on_train_batch_begin", "on_train_batch_end", "on_batch_begin", "on_batch_end"),
    "test": ("on_test_batch_begin", "on_test_batch_end"),
}
_SAVERS = (keras.callbacks.ModelCheckpoint, keras.callbacks.BackupAndRestore)


@dataclass(frozen=True)
class Epochs:
    """Which epochs a `fit` runs, and after which of them it validates."""

    first: int
    end: int
    validation_freq: int | list[int]

    def validates_after(self, epoch: int) -> bool:
        if isinstance(self.validation_freq, int):
            return (epoch + 1) % self.validation_freq == 0
        return epoch + 1 in self.validation_freq


def fit(
    runner: Runner,
    batches: Batches,
    epochs: Epochs,
    validate: Callable[[CallbackList], Logs] | None,
    callbacks: Callbacks,
    verbose: Verbosity,
) -> keras.callbacks.History:
    """Train the runner's model. `validate` scores it on the held-out rows, if there are any."""
    model = runner.model
    if not model.optimizer.built:
        model.optimizer.build(model.trainable_variables)
    end = min(epochs.end, keras.config.max_epochs() or epochs.end)
    listed = _callback_list(callbacks, runner, verbose, end, batches.steps)
    model.stop_training = False
    listed.on_train_begin()
    logs = None
    for epoch in range(keras_compat.resumed_epoch(model) or epochs.first, end):
        runner.reset()
        listed.on_epoch_begin(epoch)
        logs = _run_epoch(runner, batches, epoch, listed)
        if validate and epochs.validates_after(epoch):
            logs |= {f"val_{name}": value for name, value in validate(listed).items()}
        listed.on_epoch_end(epoch, logs)
        if model.stop_training:
            break
    if end > 0:
        model.optimizer.finalize_variable_values(model.trainable_weights)
    listed.on_train_end(logs=logs)
    return model.history


def evaluate(runner: Runner, batches: Batches, callbacks: Callbacks, verbose: Verbosity) -> Logs:
    listed = _callback_list(callbacks, runner, verbose, 1, batches.steps)
    runner.model.stop_evaluating = False
    listed.on_test_begin()
    runner.reset()
    logs = _run_epoch(runner, batches, 0, listed)
    listed.on_test_end(logs)
    return logs


def joined(own: list[Callback], given: Callbacks, model: TrainableModel) -> Callbacks:
    """Our callbacks, and then the user's, in the form that the user's came in."""
    if given is None or not isinstance(given, CallbackList):
        return [*own, *keras.tree.flatten(given or [])]
    for callback in own:
        callback.set_model(model)
    given.callbacks[:0] = own
    return given


def followed_by(given: Callbacks, last: Callback, model: TrainableModel) -> Callbacks:
    if not isinstance(given, CallbackList):
        return [*(given or []), last]
    last.set_model(model)
    given.append(last)
    return given


def _callback_list(
    callbacks: Callbacks, runner: Runner, verbose: Verbosity, epochs: int, steps: int
) -> CallbackList:
    if isinstance(callbacks, CallbackList):
        return callbacks
    return CallbackList(
        callbacks,
        add_history=runner.mode == "train",
        add_progbar=verbose != 0,
        model=runner.model,
        verbose=verbose,
        epochs=epochs,
        steps=steps,
    )


def _run_epoch(runner: Runner, batches: Batches, epoch: int, callbacks: CallbackList) -> Logs:
    """Callbacks hear of each block as if it were a batch."""
    if runner.mode == "train":
        on_begin = callbacks.on_train_batch_begin
        on_end = callbacks.on_train_batch_end
    else:
        on_begin = callbacks.on_test_batch_begin
        on_end = callbacks.on_test_batch_end
    listeners = [c for c in callbacks.callbacks if _hears_batches(c, runner.mode)]
    block_steps = _block_steps(batches, listeners)
    for begin in range(0, batches.steps, block_steps):
        count = min(block_steps, batches.steps - begin)
        if listeners:
            on_begin(begin)
        logs = runner.run(batches, epoch * batches.steps + begin, count, block_steps)
        if listeners:
            on_end(begin + count - 1, logs)
        if _is_stopped(runner):
            break
    return {name: _plain(value) for name, value in logs.items()}


def _block_steps(batches: Batches, listeners: list[Callback]) -> int:
    """An epoch's blocks are as few as the limits allow, and of even length."""
    if any(type(callback) is not keras.callbacks.ProgbarLogger for callback in listeners):
        return 1  # only a progress bar can do without hearing of every batch
    batch_values = arrays.row_size(batches.rows.x) * batches.batch_size
    most_steps = max(1, min(_BLOCK_STEPS, _BLOCK_VALUES // batch_values))
    blocks = math.ceil(batches.steps / most_steps)
    return math.ceil(batches.steps / blocks)


def _hears_batches(callback: Callback, mode: Mode) -> bool:
    """Whether it does anything before or after a batch."""
    if type(callback) in _SAVERS and callback.save_freq == "epoch":
        return False
    return any(_overrides(callback, hook) for hook in _BATCH_HOOKS[mode])


def _overrides(callback: Callback, hook: str) -> bool:
    """A `LambdaCallback` does so with a plain function, which has no `__func__`."""
    return getattr(getattr(callback, hook), "__func__", None) is not getattr(Callback, hook)


def _is_stopped(runner: Runner) -> bool:
    if runner.mode == "train":
        return runner.model.stop_training
    return runner.model.stop_evaluating


def _plain(value: Tensor) -> Tensor:
    """A logged value as a float, or as a NumPy array if it has axes."""
    array = to_numpy(value)
    return float(array) if array.ndim == 0 else array
