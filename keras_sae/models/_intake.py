"""Taking in users' data: arrays or streams become checked rows."""

import contextlib
import itertools
import types
import warnings
from typing import Any, NamedTuple

import keras
import numpy as np

from keras_sae import _arrays
from keras_sae.models import _streams
from keras_sae.models._batches import Batches, BatchesDataset
from keras_sae.models._rows import Rows, Schema, check_shape, is_labeled, numeric
from keras_sae.models._targets import wants_class_ids

_NO_LABELS = (
    "None of the {} rows has a label, so the prediction cannot be scored. Pass rows with labels; "
    "note that `validation_split` takes the last rows, unshuffled."
)


class ScoringData(NamedTuple):
    """Checked rows to validate or evaluate on: `Batches`, or a stream."""

    source: Any
    steps: int | None
    has_labels: bool
    shape: tuple[int, ...]

    def as_stream(self) -> Any:
        return BatchesDataset(self.source) if isinstance(self.source, Batches) else self.source

    def as_arguments(self) -> dict[str, Any]:
        return {"validation_data": self.as_stream(), "validation_steps": self.steps}


class DataIntake(keras.Model):
    """The part of `SupervisedAutoencoder` that checks data against the model."""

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
                    self._objective.metrics.prepare(rows.y["prediction"], self._prediction_width)
            return rows, None
        if hasattr(x, "toarray"):
            raise ValueError("Sparse matrices are not supported. Pass `x.toarray()`.")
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
    ) -> ScoringData:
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
            return ScoringData(batches, None, has_labels, sample.x.shape)
        return ScoringData(stream, steps, has_labels, sample.x.shape)

    def _validation(
        self, data: Any, batch_size: int | None, steps: int | None, needs_labels: bool
    ) -> ScoringData:
        validation = self._scoring_data(*_streams.unpack(data), batch_size, steps, "validation")
        if needs_labels and not validation.has_labels:
            raise ValueError(_NO_LABELS.format("validation"))
        return validation
