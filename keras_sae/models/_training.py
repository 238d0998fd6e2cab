"""`fit`, `evaluate` and their kin: check the data, batch it, and choose the loop that runs it."""

import contextlib
import itertools
import math
import types
import warnings
from collections.abc import Iterator
from typing import Any

import keras
import numpy as np

from keras_sae import _arrays
from keras_sae._arguments import non_negative, positive_int
from keras_sae.models import _adaptation, _streams
from keras_sae.models._batches import Batches, BatchesDataset
from keras_sae.models._rows import Rows, Schema, check_shape, is_labeled, numeric
from keras_sae.models._targets import wants_class_ids

_NO_LABELS = (
    "None of the {} rows has a label, so the prediction cannot be scored. Pass rows with labels; "
    "note that `validation_split` takes the last rows, unshuffled."
)


class TrainingMethods(keras.Model):
    """The part of `SupervisedAutoencoder` that handles data."""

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
        if not has_labels and not self._objective.weights["reconstruction"]:
            raise ValueError("With no labels and a reconstruction weight of 0, nothing can train.")
        validation = None
        if validation_data is not None:
            validation = self._validation(
                validation_data, validation_batch_size or batch_size, validation_steps, has_labels
            )
        _adaptation.adapt_once(self, sample, is_whole=stream is None)
        common = {"verbose": verbose, "epochs": epochs, "initial_epoch": initial_epoch}
        if stream is None:
            labeled = is_labeled(self.task, sample.y["prediction"]) if has_labels else None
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
        return self._on_batch(super().train_on_batch, rows, return_dict)

    def test_on_batch(
        self, x: Any, y: Any = None, sample_weight: Any = None, return_dict: bool = False
    ) -> Any:
        self._require_compiled("test_on_batch")
        return self._on_batch(
            super().test_on_batch, self._read(x, y, sample_weight)[0], return_dict
        )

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
            x = self._inputs(x)
        else:
            first, x = _streams.peek(x)
            self._inputs(_streams.unpack(first)[0])
        return super().predict(x, batch_size, verbose, steps, callbacks)

    def predict_on_batch(self, x: Any) -> dict[str, Any]:
        return super().predict_on_batch(self._inputs(x))

    def _scope(self) -> Any:
        strategy: Any = getattr(self, "distribute_strategy", None)
        distributed = strategy is not None and strategy.num_replicas_in_sync > 1
        return strategy.scope() if distributed else contextlib.nullcontext()

    @property
    def _schema(self) -> Schema:
        sparse = self.compiled and wants_class_ids(self._objective.losses["prediction"])
        return Schema(self._row_shape, self.task, self._prediction_width, sparse)

    def _inputs(self, x: Any, *, check_values: bool = True, check_range: bool = True) -> np.ndarray:
        """Check an array of raw inputs, and get the model ready for it."""
        x = numeric("x", x)
        if not self.built:
            check_shape("x", x.shape, x.shape[1:] or ("features",))
            with self._scope():
                self.build((None, *x.shape[1:]))
        check_shape("x", x.shape, self._row_shape)
        if check_values:
            self._schema.inputs(x)
        if self._session.input_shape not in (None, x.shape[1:]):
            # TensorFlow would widen the old traces to inputs of unknown rank.
            self.train_function = self.test_function = self.predict_function = None
        self._session.input_shape = x.shape[1:]
        is_image = len(self._row_shape) > 1
        if check_range and is_image and x.size and x.dtype.kind == "f":
            largest = float(keras.ops.convert_to_numpy(self.scaler.largest))
            if largest > 100 and 0 < x.max() <= 1 and x.min() >= 0:
                warnings.warn(
                    f"These pixels lie in 0-1, but the model was trained on 0-{largest:g}. "
                    "It scales its inputs itself: pass them unscaled.",
                    stacklevel=3,
                )
        return x

    def _read(
        self, x: Any, y: Any, sample_weight: Any, class_weight: Any = None
    ) -> tuple[Rows, Any]:
        """Return checked arrays and no stream, or a stream's first batch and the checked stream."""
        if _arrays.is_array(x):
            self._inputs(x, check_values=False)
            rows = self._schema.rows(x, y, sample_weight, class_weight)
            if "prediction" in rows.y:
                with self._scope():
                    self._objective.build_metrics(rows.y["prediction"][:1], self._prediction_width)
            return rows, None
        if y is not None or sample_weight is not None:
            raise ValueError("A stream yields its own labels and weights: pass only `x`.")
        first, stream = _streams.peek(x)
        inputs, targets, weights = _streams.unpack(first)
        if not _arrays.is_array(inputs):
            raise ValueError(f"Each batch's `x` must be one array. Received: {type(inputs)}")
        rows, _ = self._read(inputs, targets, weights, class_weight)
        return rows, _streams.checked(stream, self._schema, class_weight)

    def _scoring_data(
        self, x: Any, y: Any, weights: Any, batch_size: int | None, steps: int | None, role: str
    ) -> "_ScoringData":
        sample, stream = self._read(x, y, weights)
        has_labels = "prediction" in sample.y
        if has_labels and not is_labeled(self.task, sample.y["prediction"]).any():
            if stream is None:
                raise ValueError(_NO_LABELS.format(role))
            if not isinstance(stream, types.GeneratorType):  # a search would use it up
                later = itertools.islice(_streams.iterate(stream), steps)
                labels = (self._schema.rows(*_streams.unpack(b)).y["prediction"] for b in later)
                if not any(is_labeled(self.task, y).any() for y in labels):
                    raise ValueError(_NO_LABELS.format(role))
        if stream is None:
            batches = Batches(sample, batch_size, steps)
            batches.steps = min(batches.steps, batches.steps_per_pass)
            return _ScoringData(batches, None, has_labels)
        return _ScoringData(stream, steps, has_labels)

    def _validation(
        self, data: Any, batch_size: int | None, steps: int | None, needs_labels: bool
    ) -> "_ScoringData":
        validation = self._scoring_data(*_streams.unpack(data), batch_size, steps, "validation")
        if needs_labels and not validation.has_labels:
            raise ValueError(_NO_LABELS.format("validation"))
        return validation

    def _score(self, data: "_ScoringData", callbacks: Any, verbose: Any, **kwargs: Any) -> Any:
        with self._logging(data.has_labels, self._session.validation):
            if isinstance(data.source, Batches) and self._runs_own_loop() and not kwargs:
                from keras_sae.models import _array_loop

                logs = _array_loop.evaluate(
                    self, self._runner("test"), data.source, callbacks=callbacks, verbose=verbose
                )
            else:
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
        validation: "_ScoringData | None",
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
        )

    def _runner(self, mode: str) -> Any:
        from keras_sae.models import _array_loop

        # A trace holds which layers were frozen, so a change of those calls for a new one.
        key = (mode, self.jit_compile, tuple(weight.trainable for weight in self.weights))
        if key not in self._session.runners:
            self._session.runners[key] = _array_loop.Runner(self, getattr(self, f"{mode}_step"))
        return self._session.runners[key]

    def _on_batch(self, method: Any, rows: Rows, return_dict: bool) -> Any:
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


class _ScoringData:
    """Checked rows to validate or evaluate on: `Batches`, or a stream."""

    def __init__(self, source: Any, steps: int | None, has_labels: bool) -> None:
        self.source, self.steps, self.has_labels = source, steps, has_labels

    def as_stream(self) -> Any:
        return BatchesDataset(self.source) if isinstance(self.source, Batches) else self.source

    def as_arguments(self) -> dict[str, Any]:
        return {"validation_data": self.as_stream(), "validation_steps": self.steps}


def _split(rows: Rows, share: float) -> tuple[Rows, Rows]:
    cut = math.floor(len(rows.x) * (1 - non_negative("validation_split", share, below=1)))
    if not 0 < cut < len(rows.x):
        raise ValueError(f"{len(rows.x)} rows are too few for validation_split={share}.")
    return rows.take(slice(cut)), rows.take(slice(cut, None))
