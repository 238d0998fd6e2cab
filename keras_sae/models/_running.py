"""Running a model on the user's data: training, scoring, predicting and encoding."""

import itertools
from collections.abc import Iterable
from typing import Any

import keras
import numpy as np

from keras_sae._backend import keras_compat
from keras_sae._backend.tensors import cast, to_numpy
from keras_sae._inputs import (
    Batching,
    ClassWeight,
    Inputs,
    ScoringFeed,
    TrainingFeed,
    UserData,
    streams,
)
from keras_sae._training import Callbacks, Epochs, Verbosity
from keras_sae._utils import arrays
from keras_sae._utils.arguments import positive_int
from keras_sae.models import _imputing
from keras_sae.models._core import AutoencoderCore
from keras_sae.models._predictor import symbolic_codes


class RunningAutoencoder(AutoencoderCore):
    """Each method has the `Reader` check the data, and hands that to the `Trainer` or `Network`."""

    def fit(
        self,
        x: UserData = None,
        y: UserData = None,
        batch_size: int | None = None,
        epochs: int = 1,
        verbose: Verbosity = "auto",
        callbacks: Callbacks = None,
        validation_split: float = 0.0,
        validation_data: UserData = None,
        shuffle: bool = True,
        class_weight: ClassWeight = None,
        sample_weight: UserData = None,
        initial_epoch: int = 0,
        steps_per_epoch: int | None = None,
        validation_steps: int | None = None,
        validation_batch_size: int | None = None,
        validation_freq: int | list[int] = 1,
    ) -> keras.callbacks.History:
        """Train as `keras.Model.fit` does, on both outputs, or without `y` on the reconstruction.

        A label of -1 (NaN in regression) marks a row with no label. Bare sample weights and class
        weights, which may be `"balanced"`, weigh the prediction only; a label whose sample weight
        is 0 is none. `validation_split` takes the last labeled rows and the last unlabeled ones.
        A `y` that is shaped as the inputs, and not as labels, is the reconstruction's target.
        The first fit on arrays, or on a `datasets.stream`, also calls `adapt`.
        """
        if batch_size is not None:
            positive_int("batch_size", batch_size)
        data, held_out = self._reader.for_fit(
            self._objective_for("fit"),
            x,
            y,
            sample_weight,
            validation_data=validation_data,
            validation_split=validation_split,
            validation_steps=validation_steps,
        )
        steps = steps_per_epoch and steps_per_epoch * (epochs - initial_epoch)
        data = self._adapter.before_fit(data.weighted(class_weight), steps)
        batching = Batching(batch_size)
        if data.is_whole and not (batch_size or steps_per_epoch):
            batching = self._default_batching(data, epochs)
        if self.labeled_share is not None:
            batching = batching._replace(labeled_share=self.labeled_share)
        training = TrainingFeed(data, batching, steps_per_epoch, shuffle=shuffle)
        validation = None
        if held_out:
            validation = ScoringFeed(
                held_out, validation_batch_size or batching.size, validation_steps
            )
        if data.has_y:
            self._fits.before_fit(self)
        with self._callbacks(callbacks, epochs, training) as own_callbacks:
            history = self._trainer.fit(
                training,
                validation,
                Epochs(initial_epoch, epochs, validation_freq),
                own_callbacks=own_callbacks,
                callbacks=callbacks,
                verbose=verbose,
            )
        if data.has_y and self._compile_arguments:
            self._fits.after_fit(
                self,
                self._compile_arguments,
                epochs=len(getattr(history, "epoch", range(initial_epoch, epochs))),
                batch_size=None if batching.is_large else batching.size,  # a size would undo that
                steps_per_epoch=steps_per_epoch,
                class_weight=class_weight,
            )
        return history

    def evaluate(
        self,
        x: UserData = None,
        y: UserData = None,
        batch_size: int | None = None,
        verbose: Verbosity = "auto",
        sample_weight: UserData = None,
        steps: int | None = None,
        callbacks: Callbacks = None,
        return_dict: bool = False,
        **kwargs: Any,
    ) -> Any:
        """Score as `keras.Model.evaluate` does. The list is in the order of `metrics_names`."""
        if kwargs.get(keras_compat.VALIDATION_FLAG):  # Keras's own `fit`, with checked data
            logs = self._trainer.validate_for_keras(
                x, callbacks=callbacks, verbose=verbose, **kwargs
            )
        else:
            data = self._reader.for_scoring(self._objective_for("evaluate"), x, y, sample_weight)
            if data.has_y:
                data.require_a_label(steps, "evaluation")
            feed = ScoringFeed(data, batch_size, steps)
            logs = self._trainer.evaluate(feed, callbacks, verbose, **kwargs)
        return logs if return_dict else list(logs.values())

    def predict(
        self,
        x: UserData,
        batch_size: int | None = None,
        verbose: Verbosity = "auto",
        steps: int | None = None,
        callbacks: Callbacks = None,
    ) -> dict[str, Inputs]:
        """Return a dict of the arrays `prediction` and `reconstruction`."""
        outputs = self._trainer.predict(
            self._reader.inputs(x), batch_size, verbose=verbose, steps=steps, callbacks=callbacks
        )
        return self._pipeline.restored(outputs)

    def train_on_batch(
        self,
        x: UserData,
        y: UserData = None,
        sample_weight: UserData = None,
        class_weight: dict[int, float] | None = None,
        return_dict: bool = False,
    ) -> Any:
        objective = self._objective_for("train_on_batch")
        data = self._reader.for_scoring(objective, x, y, sample_weight).for_training()
        data = self._adapter.before_batch(data.weighted(class_weight))
        logs = self._trainer.on_batch("train", data)
        return logs if return_dict else objective.listed(logs)

    def test_on_batch(
        self,
        x: UserData,
        y: UserData = None,
        sample_weight: UserData = None,
        return_dict: bool = False,
    ) -> Any:
        data = self._reader.for_scoring(self._objective_for("test_on_batch"), x, y, sample_weight)
        logs = self._trainer.on_batch("test", data)
        return logs if return_dict else list(logs.values())

    def predict_on_batch(self, x: UserData) -> dict[str, Inputs]:
        return self._pipeline.restored(self._trainer.predict_on_batch(self._reader.inputs(x)))

    def adapt(self, x: UserData, y: UserData = None, *, steps: int | None = None) -> None:
        """Set the scaling and the kernel's centres from training rows.

        Args:
            x: Arrays, or a stream of the batches that `fit` takes.
            y: Regression targets to standardise, if `x` is not a stream.
            steps: How many batches of a stream to read.
        """
        if steps is None and streams.is_endless(x):
            raise ValueError("This stream never ends. Tell `adapt` how many `steps` to read.")
        data = self._reader.inputs(x, check_range=False)
        batches: Iterable[UserData] = [(x, y)]
        if data.is_whole:
            self._pipeline.note_columns(x)
        else:
            batches = itertools.islice(streams.iterate(data.stream), steps)
        self._adapter.adapt(map(self._pipeline.rows_to_adapt_to, batches))

    def encode(self, x: UserData, *, batch_size: int | None = None) -> np.ndarray:
        """Return the codes of raw inputs, given as arrays or as a finite stream of batches.

        A `keras.Input` gives a symbolic tensor, for a model of your own that shares the encoder.
        """
        if any(isinstance(part, keras.KerasTensor) for part in arrays.parts(x)):
            self._adapter.require_adapted()
            return symbolic_codes(self._network, x)
        codes = map(self._network.encoded, self._reader.inputs(x).input_batches(batch_size))
        return np.concatenate([to_numpy(cast(part, self.variable_dtype)) for part in codes])

    def decode(self, codes: UserData) -> Inputs:
        """Return the rows that these codes stand for, in the input's own shape and units.

        Categories come as their likeliest ids. A kernel model gives its kernel's features.
        """
        if not self.built:
            raise ValueError("Fit or build the model before you decode with it.")
        return self._network.decode(codes)

    def reconstruction_error(self, x: UserData) -> np.ndarray:
        """Return each row's mean squared error in scaled units, which is high for unusual rows.

        Categories are scored by cross-entropy. Of several inputs, each weighs the same. Missing
        values are left out.
        """
        batches = self._reader.inputs(x, check_range=False).input_batches()
        return np.concatenate([self._network.reconstruction_error(batch) for batch in batches])

    def impute(self, x: UserData) -> UserData:
        """Return a copy of the rows with each NaN replaced by its reconstruction.

        The other cells stay exactly as they were, and a DataFrame stays one. It takes a fitted
        model that was built with `missing=True`.
        """
        if not self.missing:
            raise ValueError("`impute` needs a model that was built with missing=True.")
        self._adapter.require_adapted()
        data = self._reader.inputs(x)
        if not data.is_whole:
            raise ValueError("`impute` takes arrays or a DataFrame. Call it on each batch.")
        parts = [self._network.reconstructed(batch) for batch in data.input_batches()]
        return _imputing.with_gaps_filled(x, data, parts)
