"""`fit`, `evaluate` and their kin: batch the data, and choose the loop that runs it."""

import contextlib
import math
from collections.abc import Iterator
from typing import Any

import keras

from keras_sae import _arrays
from keras_sae._arguments import non_negative, positive_int
from keras_sae.models import _adaptation, _streams
from keras_sae.models._batches import Batches, BatchesDataset
from keras_sae.models._intake import DataIntake, ScoringData
from keras_sae.models._rows import Rows, is_labeled


class TrainingMethods(DataIntake):
    """The part of `SupervisedAutoencoder` that runs it over data."""

    def fit(
        self,
        x: Any = None,
        y: Any = None,
        batch_size: int | None = None,
        epochs: int = 1,
        verbose: Any = "auto",
        callbacks: Any = None,
        validation_split: float = 0.0,
        validation_data: Any = None,
        shuffle: bool = True,
        class_weight: dict[int, float] | None = None,
        sample_weight: Any = None,
        initial_epoch: int = 0,
        steps_per_epoch: int | None = None,
        validation_steps: int | None = None,
        validation_batch_size: int | None = None,
        validation_freq: int | list[int] = 1,
    ) -> keras.callbacks.History:
        """Train as `keras.Model.fit` does, on both outputs, or without `y` on the reconstruction.

        A label of -1 (NaN in regression) marks a row with no label. Bare sample weights and class
        weights weigh the prediction only. The first fit on arrays also calls `adapt`.
        """
        self._require_compiled("fit")
        if batch_size is not None:
            positive_int("batch_size", batch_size)
        sample, stream = self._read(x, y, sample_weight, class_weight)
        if validation_split and validation_data is None:
            if stream is not None:
                raise ValueError("`validation_split` needs arrays. Pass `validation_data` instead.")
            sample, held_out = _split(self._schema.rows(x, y, sample_weight), validation_split)
            sample, validation_data = self._schema.rows(*sample, class_weight), tuple(held_out)
        has_labels = "prediction" in sample.y
        labeled = is_labeled(self.task, sample.y["prediction"]) if has_labels else None
        no_label = labeled is None or (stream is None and not labeled.any())
        if no_label and not self._objective.weights["reconstruction"]:
            raise ValueError("With no labels and a reconstruction weight of 0, nothing can train.")
        validation = None
        if validation_data is not None:
            validation = self._validation(
                validation_data, validation_batch_size or batch_size, validation_steps, has_labels
            )
        _adaptation.adapt_once(self, sample, is_whole=stream is None)
        common = {"verbose": verbose, "epochs": epochs, "initial_epoch": initial_epoch}
        if stream is None:
            batches = Batches(
                sample,
                batch_size,
                steps_per_epoch,
                shuffle=bool(shuffle),
                labeled=labeled,
                labeled_share=self.labeled_share,
            )
            if self._runs_own_loop():
                with self._logging(has_labels):
                    return self._own_fit(batches, validation, validation_freq, callbacks, common)
            stream, steps_per_epoch, shuffle = BatchesDataset(batches), None, False
            if isinstance(callbacks, keras.callbacks.CallbackList):
                callbacks.callbacks.append(stream.callback())
            else:
                callbacks = [*keras.tree.flatten(callbacks or []), stream.callback()]
        if validation is not None:
            common |= validation.as_arguments() | {"validation_freq": validation_freq}
        self._expect("train", sample.x.shape)
        with self._logging(has_labels, validation):
            return super().fit(
                stream,
                callbacks=callbacks,
                shuffle=shuffle and isinstance(stream, keras.utils.PyDataset),
                steps_per_epoch=steps_per_epoch,
                **common,
            )

    def evaluate(
        self,
        x: Any = None,
        y: Any = None,
        batch_size: int | None = None,
        verbose: Any = "auto",
        sample_weight: Any = None,
        steps: int | None = None,
        callbacks: Any = None,
        return_dict: bool = False,
        **kwargs: Any,
    ) -> Any:
        """Score as `keras.Model.evaluate` does. The list is in the order of `metrics_names`."""
        self._require_compiled("evaluate")
        if kwargs.get("_use_cached_eval_dataset"):  # Keras's own `fit`, with data checked before
            data = self._session.validation
        else:
            data = self._scoring_data(x, y, sample_weight, batch_size, steps, "evaluation")
        logs = self._score(data, callbacks, verbose, **kwargs)
        return logs if return_dict else list(logs.values())

    def train_on_batch(
        self,
        x: Any,
        y: Any = None,
        sample_weight: Any = None,
        class_weight: dict[int, float] | None = None,
        return_dict: bool = False,
    ) -> Any:
        self._require_compiled("train_on_batch")
        rows, _ = self._read(x, y, sample_weight, class_weight)
        _adaptation.adapt_once(self, rows, is_whole=False)
        return self._on_batch("train", rows, return_dict)

    def test_on_batch(
        self, x: Any, y: Any = None, sample_weight: Any = None, return_dict: bool = False
    ) -> Any:
        self._require_compiled("test_on_batch")
        return self._on_batch("test", self._read(x, y, sample_weight)[0], return_dict)

    def predict(
        self,
        x: Any,
        batch_size: int | None = None,
        verbose: Any = "auto",
        steps: int | None = None,
        callbacks: Any = None,
    ) -> dict[str, Any]:
        """Return a dict of the arrays `prediction` and `reconstruction`."""
        if _arrays.is_array(x):
            x = sample = self._inputs(x)
        else:
            first, x = _streams.peek(x)
            sample = self._inputs(_streams.unpack(first)[0])
        self._expect("predict", sample.shape)
        return super().predict(x, batch_size, verbose, steps, callbacks)

    def predict_on_batch(self, x: Any) -> dict[str, Any]:
        x = self._inputs(x)
        self._expect("predict", x.shape)
        return super().predict_on_batch(x)

    def _expect(self, mode: str, shape: tuple[int, ...]) -> None:
        """Drop a trace for rows of another shape, which TensorFlow would widen to unknown rank."""
        if self._session.shapes.get(mode) not in (None, shape[1:]):
            setattr(self, f"{mode}_function", None)
        self._session.shapes[mode] = shape[1:]

    def _score(self, data: ScoringData, callbacks: Any, verbose: Any, **kwargs: Any) -> Any:
        with self._logging(data.has_labels, self._session.validation):
            if isinstance(data.source, Batches) and self._runs_own_loop() and not kwargs:
                from keras_sae.models import _array_loop

                logs = _array_loop.evaluate(
                    self, self._runner("test"), data.source, callbacks=callbacks, verbose=verbose
                )
            else:
                self._expect("test", data.shape)
                logs = super().evaluate(
                    data.as_stream(),
                    steps=data.steps,
                    callbacks=callbacks,
                    verbose=verbose,
                    return_dict=True,
                    **kwargs,
                )
        return self._in_order(logs)

    def _own_fit(
        self,
        batches: Batches,
        validation: ScoringData | None,
        frequency: int | list[int],
        callbacks: Any,
        options: dict[str, Any],
    ) -> keras.callbacks.History:
        from keras_sae.models import _array_loop

        def validate(epoch: int, callbacks: keras.callbacks.CallbackList) -> dict[str, Any]:
            due = (
                (epoch + 1) % frequency == 0
                if isinstance(frequency, int)
                else epoch + 1 in frequency
            )
            return self._score(validation, callbacks, 0) if validation and due else {}

        return _array_loop.fit(
            self, self._runner("train"), batches, validate=validate, callbacks=callbacks, **options
        )

    def _runs_own_loop(self) -> bool:
        """Keras's loop stays in charge wherever the user has asked for something of it."""
        customised = ("train_step", "test_step", "make_train_function", "make_test_function")
        if keras.backend.backend() != "tensorflow":
            return False
        import tensorflow as tf

        return (
            not self.run_eagerly
            and self.steps_per_execution == 1
            and not keras.config.max_steps_per_epoch()
            and not tf.distribute.has_strategy()
            and self.distribute_strategy is tf.distribute.get_strategy()
            and all(getattr(type(self), name) is getattr(keras.Model, name) for name in customised)
            and type(self).compute_metrics.__module__.startswith("keras_sae.")
        )

    def _runner(self, mode: str) -> Any:
        from keras_sae.models import _array_loop

        # A trace holds which layers were frozen, and which metrics were built.
        frozen = tuple(weight.trainable for weight in self.weights)
        key = (mode, self.jit_compile, frozen, len(self.metrics_variables))
        if key not in self._session.runners:
            self._session.runners[key] = _array_loop.Runner(self, getattr(self, f"{mode}_step"))
        return self._session.runners[key]

    def _on_batch(self, mode: str, rows: Rows, return_dict: bool) -> Any:
        self._expect(mode, rows.x.shape)
        method = getattr(super(), f"{mode}_on_batch")
        with self._logging("prediction" in rows.y):
            logs = self._in_order(method(*rows.as_batch(), return_dict=True))
        return logs if return_dict else list(logs.values())

    def _in_order(self, logs: dict[str, Any]) -> dict[str, Any]:
        return {name: logs[name] for name in self.metrics_names if name in logs} | logs

    @contextlib.contextmanager
    def _logging(self, has_labels: bool, validation: Any = None) -> Iterator[None]:
        before = self._objective.has_labels, self._session.validation
        self._objective.has_labels, self._session.validation = has_labels, validation
        try:
            yield
        finally:
            self._objective.has_labels, self._session.validation = before

    def _require_compiled(self, method: str) -> None:
        if not self.compiled:
            raise ValueError(f"You must call `compile()` before `{method}()`.")


def _split(rows: Rows, share: float) -> tuple[Rows, Rows]:
    cut = math.floor(len(rows.x) * (1 - non_negative("validation_split", share, below=1)))
    if not 0 < cut < len(rows.x):
        raise ValueError(f"{len(rows.x)} rows are too few for validation_split={share}.")
    return rows.take(slice(cut)), rows.take(slice(cut, None))
