"""Choosing the loop that runs a model over checked data."""

import contextlib
import functools
from collections.abc import Hashable
from typing import Any

import keras
from keras.callbacks import Callback, CallbackList

from keras_sae._backend import keras_compat
from keras_sae._inputs import Data, Inputs, Schema, ScoringFeed, TrainingFeed, UserData
from keras_sae._training import _epochs, _guards, _traits
from keras_sae._training._epochs import Epochs
from keras_sae._training._keras_loop import KerasLoop
from keras_sae._training._model import (
    Callbacks,
    Logs,
    Mode,
    StepFunction,
    TrainableModel,
    Verbosity,
)
from keras_sae._training._runner import Runner
from keras_sae.objective import Objective, TermWeights


class Trainer:
    """Runs a model in our own loop where that gives the same result, and else in Keras's.

    Attributes:
        is_in_own_step: True within a step of our own loop, whose logs nobody reads.
    """

    _objective: Objective  # from the first `compile` on; predicting needs none

    def __init__(self, model: TrainableModel) -> None:
        self.is_in_own_step = False
        self._model = model
        self._keras_loop = KerasLoop(model)
        self._runners: dict[Hashable, Runner] = {}
        self._validation: ScoringFeed | None = None  # while Keras's `fit` runs

    def use(self, objective: Objective) -> None:
        """Train for this objective from now on."""
        self._objective = objective
        self.forget_traces()

    def forget_traces(self) -> None:
        """For when something has changed that traces hold as a constant."""
        self._runners = {}
        self._keras_loop.forget_traces()

    def suits_xla(self) -> bool:
        """Whether XLA would speed the model up even on a CPU."""
        return _traits.is_dense(self._model, self._objective)

    def variable_scope(self) -> contextlib.AbstractContextManager[object]:
        """Where a model's late variables must be made."""
        if keras.backend.backend() == "tensorflow":
            strategy = self._model.distribute_strategy
            if strategy.num_replicas_in_sync > 1:
                return strategy.scope()
        return contextlib.nullcontext()

    def fit(
        self,
        training: TrainingFeed,
        validation: ScoringFeed | None,
        epochs: Epochs,
        *,
        own_callbacks: list[Callback],
        callbacks: Callbacks,
        verbose: Verbosity,
    ) -> keras.callbacks.History:
        """Train, and warn if that went wrong. `own_callbacks` run before the user's."""
        callbacks = _epochs.joined(own_callbacks, callbacks, self._model)
        try:
            with self._objective.showing(prediction=training.data.has_y, training=True):
                history = self._run_epochs(training, validation, epochs, callbacks, verbose)
        finally:
            keras_compat.forget_resumed_epoch(self._model)
        if history is not None and history.history:
            _guards.check_outcome(self._model, self._objective, training.data, history.history)
        return history

    def evaluate(
        self, feed: ScoringFeed, callbacks: Callbacks, verbose: Verbosity, **keras_options: Any
    ) -> Logs:
        with self._objective.showing(prediction=feed.data.has_y, training=False):
            can_be_ours = feed.data.is_whole and not keras_options
            runner = self._runner("test", feed.data.schema) if can_be_ours else None
            if runner:
                logs = _epochs.evaluate(runner, feed.batches(), callbacks, verbose)
            else:
                logs = self._keras_loop.evaluate(
                    feed, callbacks=callbacks, verbose=verbose, **keras_options
                )
        return self._in_order(logs)

    def validate_for_keras(self, stream: UserData, **keras_options: Any) -> Logs:
        """Answer the call that Keras's `fit` makes to `evaluate`, with the stream we gave it."""
        assert self._validation is not None
        with self._objective.showing(prediction=self._validation.data.has_y, training=False):
            logs = self._keras_loop.validate(self._validation, stream, **keras_options)
        return self._in_order(logs)

    def on_batch(self, mode: Mode, data: Data) -> Logs:
        """One step, on all the rows."""
        self._refresh_term_weights()
        with self._objective.showing(prediction=data.has_y, training=mode == "train"):
            batch = data.schema.batch(data.rows.dense())
            return self._in_order(self._keras_loop.on_batch(mode, batch))

    def predict(self, data: Data, batch_size: int | None, **options: Any) -> dict[str, Inputs]:
        return self._keras_loop.predict(data, batch_size, **options)

    def predict_on_batch(self, data: Data) -> dict[str, Inputs]:
        return self._keras_loop.predict_on_batch(data)

    def _run_epochs(
        self,
        training: TrainingFeed,
        validation: ScoringFeed | None,
        epochs: Epochs,
        callbacks: Callbacks,
        verbose: Verbosity,
    ) -> keras.callbacks.History:
        weights = self._objective.term_weights
        if weights:
            callbacks = _epochs.followed_by(callbacks, StartClock(weights), self._model)
        schema = training.data.schema
        if training.batches and (runner := self._runner("train", schema, training.is_large)):
            validate = functools.partial(self._validate, validation) if validation else None
            return _epochs.fit(runner, training.batches, epochs, validate, callbacks, verbose)
        if weights:
            callbacks = _epochs.followed_by(callbacks, RefreshWeights(weights), self._model)
        self._validation = validation
        self._keep_traces_apart(training)
        try:
            return self._keras_loop.fit(training, validation, epochs, callbacks, verbose)
        finally:
            self._validation = None
            self._keep_traces_apart(training)

    def _keep_traces_apart(self, training: TrainingFeed) -> None:
        """Keras keeps one trace for all training, but large batches have a step of their own."""
        if training.is_large:
            self._keras_loop.forget_traces()

    def _refresh_term_weights(self) -> None:
        if self._objective.term_weights:
            self._objective.term_weights.refresh()

    def _validate(self, feed: ScoringFeed, callbacks: CallbackList) -> Logs:
        return self.evaluate(feed, callbacks, verbose=0)

    def _runner(self, mode: Mode, schema: Schema, is_large: bool = False) -> Runner | None:
        """The runner of our own loop, or None if Keras's must do the work."""
        model = self._model
        runner_class = backend_runner()
        if not (runner_class and runner_class.is_usable(model)):
            return None
        if _traits.needs_keras_loop(model, self._objective):
            return None
        # A trace holds which layers were frozen, which metrics were built, and what is centred.
        trainable = tuple(weight.trainable for weight in model.weights)
        metrics = len(model.metrics_variables)
        key = (mode, is_large, model.jit_compile, trainable, metrics, schema.origins())
        if key not in self._runners:
            self._runners[key] = runner_class(
                model,
                mode,
                functools.partial(self._own_step, mode),
                self._refresh_term_weights,
                is_dense=_traits.is_dense(model, self._objective),
                pads=_traits.ignores_padding(model, self._objective),
            )
        return self._runners[key]

    def _own_step(self, mode: Mode, *args: Any) -> Any:
        step: StepFunction = self._model.train_step if mode == "train" else self._model.test_step
        self.is_in_own_step = True
        try:
            return step(*args)
        finally:
            self.is_in_own_step = False

    def _in_order(self, logs: Logs) -> Logs:
        """Those that `metrics_names` lists come first, and in its order."""
        return {name: logs[name] for name in self._model.metrics_names if name in logs} | logs


def backend_runner() -> type[Runner] | None:
    """The runner for Keras's backend. On torch, Keras's own loop is nearly as fast."""
    backend = keras.backend.backend()
    if backend == "tensorflow":
        from keras_sae._training._tensorflow import TensorFlowRunner

        return TensorFlowRunner
    if backend == "jax":
        from keras_sae._training._jax import JaxRunner

        return JaxRunner
    return None


class StartClock(keras.callbacks.Callback):
    """Schedules go on from the optimizer's steps, which a backup may just have restored."""

    def __init__(self, weights: TermWeights) -> None:
        super().__init__()
        self._weights = weights

    def on_train_begin(self, logs: Logs | None = None) -> None:
        self._weights.start_at(self.model.optimizer.iterations)


class RefreshWeights(keras.callbacks.Callback):
    """For Keras's own loop."""

    def __init__(self, weights: TermWeights) -> None:
        super().__init__()
        self._weights = weights

    def on_train_batch_begin(self, batch: int, logs: Logs | None = None) -> None:
        # On JAX, reading `model` makes the loop take the variables' values anew.
        if self._weights.is_stale() and self.model is not None:
            self._weights.refresh()
