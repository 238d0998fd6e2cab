"""Data that arrives in batches: `tf.data`, `PyDataset`, generators and torch's `DataLoader`."""

import itertools
import types
from collections.abc import Iterable, Iterator
from typing import Any

import keras

from keras_sae.models._rows import Schema
from keras_sae.models._targets import by_output


def unpack(batch: Any) -> tuple[Any, Any, Any]:
    return keras.utils.unpack_x_y_sample_weight(batch)


def iterate(stream: Any) -> Iterator[Any]:
    if isinstance(stream, keras.utils.PyDataset):
        count = stream.num_batches
        return map(stream.__getitem__, itertools.count() if count is None else range(count))
    if not isinstance(stream, Iterable) or isinstance(stream, (dict, str, tuple)):
        raise ValueError(
            "`x` must be one array, a tf.data.Dataset, a keras.utils.PyDataset, a generator or a "
            f"torch DataLoader. Received: {type(stream).__name__}"
        )
    return iter(stream)


def is_endless(stream: Any) -> bool:
    if isinstance(stream, keras.utils.PyDataset):
        return stream.num_batches is None
    return _is_tf_data(stream) and int(stream.cardinality()) == -1


def peek(stream: Any) -> tuple[Any, Any]:
    """Return the first batch, and a stream that still begins with it."""
    first = next(iterate(stream), None)
    if first is None:
        raise ValueError("The stream has no batches.")
    if isinstance(stream, types.GeneratorType):
        stream = (batch for batch in itertools.chain([first], stream))
    return first, stream


def checked(stream: Any, schema: Schema, class_weight: Any = None) -> Any:
    """The same kind of stream, but weighted by class, and raising on reaching a bad batch."""
    if _is_tf_data(stream):
        return _checked_tf_data(stream, schema, class_weight)
    if isinstance(stream, keras.utils.PyDataset):
        return _CheckedPyDataset(stream, schema, class_weight)
    if isinstance(stream, types.GeneratorType):
        return (schema.rows(*unpack(batch), class_weight).as_batch() for batch in stream)
    if class_weight:
        raise ValueError(f"A {type(stream).__name__} must yield sample weights, not class weights.")
    return stream


class _CheckedPyDataset(keras.utils.PyDataset):
    def __init__(self, source: keras.utils.PyDataset, schema: Schema, class_weight: Any) -> None:
        super().__init__(source.workers, source.use_multiprocessing, source.max_queue_size)
        self.source, self.schema, self.class_weight = source, schema, class_weight

    @property
    def num_batches(self) -> int | None:
        return self.source.num_batches

    def __getitem__(self, index: int) -> tuple[Any, ...]:
        return self.schema.rows(*unpack(self.source[index]), self.class_weight).as_batch()

    def on_epoch_begin(self) -> None:
        self.source.on_epoch_begin()

    def on_epoch_end(self) -> None:
        self.source.on_epoch_end()


def _is_tf_data(stream: Any) -> bool:
    return hasattr(stream, "as_numpy_iterator")  # TensorFlow may not be installed


def _checked_tf_data(dataset: Any, schema: Schema, class_weight: Any) -> Any:
    import tensorflow as tf

    def require(condition: Any, message: str) -> None:
        tf.debugging.Assert(tf.reduce_all(condition), [message])

    def check(*batch: Any) -> tuple[Any, ...]:
        x, y, weights = unpack(batch)
        if x.dtype.is_floating:
            require(tf.math.is_finite(x), "`x` holds NaN or infinite values.")
        if "prediction" not in by_output(y):
            return batch
        labels = tf.cast(by_output(y)["prediction"], "float32")
        is_ids = schema.task == "classification" and labels.shape[1:] != (schema.outputs,)
        if schema.task == "regression":
            require(~tf.math.is_inf(labels), "Labels must be finite, or NaN.")
        else:
            highest = schema.outputs - 1 if is_ids else 1
            valid = (labels == -1) | tf.math.is_nan(labels) | (labels >= 0) & (labels <= highest)
            require(valid, f"Labels must be from 0 to {highest}, or -1 where there is no label.")
        if not class_weight:
            return batch
        known = tf.where(labels >= 0, labels, 0.0)
        ids = tf.cast(tf.reshape(known, [-1]), "int64") if is_ids else tf.argmax(known, axis=1)
        by_class = tf.gather(schema.class_weights(class_weight), ids)
        weights = by_output(weights)
        by_row = tf.reshape(tf.cast(weights.get("prediction", 1), by_class.dtype), [-1])
        return x, y, {**weights, "prediction": by_class * by_row}

    return dataset.map(tf.autograph.experimental.do_not_convert(check)).prefetch(1)
