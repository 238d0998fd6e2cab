"""Keras's own loops, which run whatever ours do not."""

from typing import Any, Literal

import keras

from keras_sae._inputs import (
    Batch,
    Batches,
    BatchesDataset,
    Data,
    Inputs,
    ScoringFeed,
    TrainingFeed,
    UserData,
)
from keras_sae._training._epochs import Epochs, joined
from keras_sae._training._model import Callbacks, Logs, Mode, TrainableModel, Verbosity
from keras_sae._utils import arrays


class KerasLoop:
    """Calls `keras.Model`'s own methods, which the model overrides, with checked data."""

    def __init__(self, model: TrainableModel) -> None:
        self._model = model
        self._row_shapes: dict[str, Inputs] = {}  # that each of Keras's functions last saw

    def forget_traces(self) -> None:
        self._row_shapes = {}
        self._model.train_function = None
        self._model.test_function = None
        self._model.predict_function = None

    def fit(
        self,
        training: TrainingFeed,
        validation: ScoringFeed | None,
        epochs: Epochs,
        callbacks: Callbacks,
        verbose: Verbosity,
    ) -> keras.callbacks.History:
        if training.batches is None:
            stream = training.stream
            steps = training.steps
            shuffle = training.shuffle and isinstance(stream, keras.utils.PyDataset)
        else:  # the batches count and shuffle themselves
            stream = BatchesDataset(training.batches)
            steps = None
            shuffle = False
            callbacks = joined([stream.callback()], callbacks, self._model)
        held_out, validation_steps = validation.for_keras() if validation else (None, None)
        self._expect("train", training.data.example())
        return keras.Model.fit(
            self._model,
            stream,
            epochs=epochs.end,
            verbose=verbose,
            callbacks=callbacks,
            validation_data=held_out,
            shuffle=shuffle,
            initial_epoch=epochs.first,
            steps_per_epoch=steps,
            validation_steps=validation_steps,
            validation_freq=epochs.validation_freq,
        )

    def evaluate(self, feed: ScoringFeed, **options: Any) -> Logs:
        self._expect("test", feed.data.example())
        stream, steps = feed.for_keras()
        return keras.Model.evaluate(self._model, stream, steps=steps, return_dict=True, **options)

    def validate(self, feed: ScoringFeed, stream: UserData, **options: Any) -> Logs:
        """Within `fit`, on the stream that it was given for this feed."""
        self._expect("test", feed.data.example())
        return keras.Model.evaluate(self._model, stream, return_dict=True, **options)

    def on_batch(self, mode: Mode, batch: Batch) -> Logs:
        self._expect(mode, batch)
        if mode == "train":
            return keras.Model.train_on_batch(self._model, *batch, return_dict=True)
        return keras.Model.test_on_batch(self._model, *batch, return_dict=True)

    def predict(self, data: Data, batch_size: int | None, **options: Any) -> dict[str, Inputs]:
        self._expect("predict", data.example())
        if not data.is_whole:
            source = data.checked_input_stream()
        elif any(map(arrays.is_sparse, arrays.parts(data.rows.x))):
            source = BatchesDataset(Batches(data.schema, data.rows, batch_size))
        else:
            source = data.schema.input_batch(data.rows)
        return keras.Model.predict(self._model, source, batch_size, **options)

    def predict_on_batch(self, data: Data) -> dict[str, Inputs]:
        batch = data.schema.batch(data.rows.dense())
        self._expect("predict", batch)
        return keras.Model.predict_on_batch(self._model, *batch)

    def _expect(self, function: Mode | Literal["predict"], batch: Batch) -> None:
        """Drop a trace for rows of another shape, which TensorFlow would widen to unknown rank."""
        row_shapes = keras.tree.map_structure(lambda part: str(part.shape[1:]), batch[0])
        has_changed = self._row_shapes.get(function, row_shapes) != row_shapes
        self._row_shapes[function] = row_shapes
        if not has_changed:
            return
        if function == "train":
            self._model.train_function = None
        elif function == "test":
            self._model.test_function = None
        else:
            self._model.predict_function = None
