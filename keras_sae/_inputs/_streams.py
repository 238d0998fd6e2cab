"""Data that arrives in batches: `tf.data`, `PyDataset`, generators and torch's `DataLoader`."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sized
from typing import Any

import keras

Check = Callable[[Any], tuple[Any, ...]]


def unpack(batch: Any) -> tuple[Any, Any, Any]:
    return keras.utils.unpack_x_y_sample_weight(batch)


def iterate(stream: Any) -> Iterator[Any]:
    if isinstance(stream, keras.utils.PyDataset):
        count = stream.num_batches
        return map(stream.__getitem__, itertools.count() if count is None else range(count))
    if not isinstance(stream, Iterable) or isinstance(stream, (str, tuple)):
        raise ValueError(
            "`x` must be an array, a dict of them, a tf.data.Dataset, a keras.utils.PyDataset, "
            f"a generator or a torch DataLoader. Received: {type(stream).__name__}"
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
    if not is_repeatable(stream):
        stream = (batch for batch in itertools.chain([first], stream))
    return first, stream


def is_repeatable(stream: Any) -> bool:
    return not isinstance(stream, Iterator)


def can_be_read_through(stream: Any) -> bool:
    return is_repeatable(stream) and not is_endless(stream)


def checked(stream: Any, check: Check) -> Any:
    """The same kind of stream, with every batch put through `check` as it arrives."""
    if _is_tf_data(stream):
        return _checked_tf_data(stream, check, check(peek(stream)[0]))
    if isinstance(stream, keras.utils.PyDataset):
        return _CheckedPyDataset(stream, check)
    if hasattr(stream, "collate_fn"):
        return _checked_loader(stream, check)
    return (check(batch) for batch in stream)


class _CheckedPyDataset(keras.utils.PyDataset):
    def __init__(self, source: keras.utils.PyDataset, check: Check) -> None:
        super().__init__(source.workers, source.use_multiprocessing, source.max_queue_size)
        self.source, self.check = source, check

    @property
    def num_batches(self) -> int | None:
        return self.source.num_batches

    def __getitem__(self, index: int) -> tuple[Any, ...]:
        return self.check(self.source[index])

    def on_epoch_begin(self) -> None:
        self.source.on_epoch_begin()

    def on_epoch_end(self) -> None:
        self.source.on_epoch_end()


def _is_tf_data(stream: Any) -> bool:
    return hasattr(stream, "as_numpy_iterator")  # TensorFlow may not be installed


def _checked_tf_data(dataset: Any, check: Check, example: tuple[Any, ...]) -> Any:
    import tensorflow as tf

    wanted = tf.nest.flatten(example)

    def in_graph(*batch: Any) -> Any:
        def in_numpy(*arrays: Any) -> list[Any]:
            return tf.nest.flatten(check(tf.nest.pack_sequence_as(batch, arrays)))

        found = tf.numpy_function(in_numpy, tf.nest.flatten(batch), [a.dtype for a in wanted])
        pairs = zip(tf.nest.flatten(found), wanted, strict=True)
        shaped = [tf.ensure_shape(tensor, (None, *array.shape[1:])) for tensor, array in pairs]
        return tf.nest.pack_sequence_as(example, shaped)

    return dataset.map(tf.autograph.experimental.do_not_convert(in_graph)).prefetch(2)


def _checked_loader(loader: Any, check: Check) -> Any:
    from torch.utils import data

    class Checked(data.IterableDataset):
        def __iter__(self) -> Iterator[Any]:
            return map(check, loader)

    if isinstance(loader.dataset, Sized):
        Checked.__len__ = lambda self: len(loader)
    return data.DataLoader(Checked(), batch_size=None)
