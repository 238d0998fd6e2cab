"""Data that arrives in batches: `tf.data`, `PyDataset`, generators and torch's `DataLoader`."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sized
from typing import Any, TypeAlias

import keras
import numpy as np

from keras_sae._backend.tensors import dense_tensor
from keras_sae._inputs._rows import Batch, UserData

Stream: TypeAlias = Any  # of any of those kinds
Check: TypeAlias = Callable[[UserData], Batch]

_INFINITE_CARDINALITY = -1  # as in `tf.data`, which may not be installed
_PREFETCHED_BATCHES = 2  # so that checking a batch overlaps with training on the one before


def unpack(batch: UserData) -> tuple[UserData, UserData, UserData]:
    """Inputs, targets and sample weights, with None for what the batch lacks."""
    return keras.utils.unpack_x_y_sample_weight(batch)


def iterate(stream: Stream) -> Iterator[UserData]:
    if isinstance(stream, keras.utils.PyDataset):
        count = stream.num_batches
        positions = itertools.count() if count is None else range(count)
        return map(stream.__getitem__, positions)
    if not isinstance(stream, Iterable) or isinstance(stream, (str, tuple)):
        raise ValueError(
            "`x` must be an array, a dict of them, a tf.data.Dataset, a keras.utils.PyDataset, "
            f"a generator or a torch DataLoader. Received: {type(stream).__name__}"
        )
    return iter(stream)


def is_endless(stream: Stream) -> bool:
    """Whether it is known never to end. Of a generator, nobody can tell."""
    if isinstance(stream, keras.utils.PyDataset):
        return stream.num_batches is None
    return _is_tf_data(stream) and int(stream.cardinality()) == _INFINITE_CARDINALITY


def peek(stream: Stream) -> tuple[UserData, Stream]:
    """Return the first batch, and a stream that still begins with it."""
    batches, stream = first_batches(stream, 1)
    if not batches:
        raise ValueError("The stream has no batches.")
    return batches[0], stream


def first_batches(stream: Stream, count: int) -> tuple[list[UserData], Stream]:
    """Return so many batches, and a stream that still begins with them."""
    batches = list(itertools.islice(iterate(stream), count))
    if not is_repeatable(stream):
        # Keras takes a generator, but no other iterator.
        stream = (batch for batch in itertools.chain(batches, stream))
    return batches, stream


def dense(stream: Stream) -> Stream:
    """The same, but a `tf.data.Dataset` gives each batch's sparse tensors as dense ones."""
    if not _is_tf_data(stream):
        return stream
    import tensorflow as tf

    specs = tf.nest.flatten(stream.element_spec)
    if not any(isinstance(spec, tf.SparseTensorSpec) for spec in specs):
        return stream

    def of_batch(*parts: UserData) -> UserData:
        found = tf.nest.map_structure(dense_tensor, parts)
        return found if isinstance(stream.element_spec, tuple) else found[0]

    return stream.map(tf.autograph.experimental.do_not_convert(of_batch))


def is_repeatable(stream: Stream) -> bool:
    """Whether it starts again each time that it is read."""
    return not isinstance(stream, Iterator)


def can_be_read_through(stream: Stream) -> bool:
    return is_repeatable(stream) and not is_endless(stream)


def checked(stream: Stream, check: Check) -> Stream:
    """The same kind of stream, with every batch put through `check` as it arrives."""
    if _is_tf_data(stream):
        return _checked_tf_data(stream, check)
    if isinstance(stream, keras.utils.PyDataset):
        return _CheckedPyDataset(stream, check)
    if hasattr(stream, "collate_fn"):
        return _checked_loader(stream, check)
    return (check(batch) for batch in stream)


class _CheckedPyDataset(keras.utils.PyDataset):
    """Checks the batches of another, with the same workers."""

    def __init__(self, source: keras.utils.PyDataset, check: Check) -> None:
        super().__init__(source.workers, source.use_multiprocessing, source.max_queue_size)
        self.source = source
        self.check = check

    @property
    def num_batches(self) -> int | None:
        return self.source.num_batches

    def __getitem__(self, index: int) -> Batch:
        return self.check(self.source[index])

    def on_epoch_begin(self) -> None:
        self.source.on_epoch_begin()

    def on_epoch_end(self) -> None:
        self.source.on_epoch_end()


def _is_tf_data(stream: Stream) -> bool:
    return hasattr(stream, "as_numpy_iterator")  # TensorFlow may not be installed


def _checked_tf_data(dataset: Stream, check: Check) -> Stream:
    """The check runs in NumPy, so the first batch must show the graph its dtypes and shapes."""
    import tensorflow as tf

    first, _ = peek(dataset)
    example = check(first)
    expected = tf.nest.flatten(example)
    dtypes = [array.dtype for array in expected]

    def in_graph(*batch: UserData) -> Batch:
        def in_numpy(*arrays: np.ndarray) -> list[np.ndarray]:
            return tf.nest.flatten(check(tf.nest.pack_sequence_as(batch, arrays)))

        found = tf.numpy_function(in_numpy, tf.nest.flatten(batch), dtypes)
        pairs = zip(tf.nest.flatten(found), expected, strict=True)
        shaped = [tf.ensure_shape(tensor, (None, *array.shape[1:])) for tensor, array in pairs]
        return tf.nest.pack_sequence_as(example, shaped)

    mapped = dataset.map(tf.autograph.experimental.do_not_convert(in_graph))
    return mapped.prefetch(_PREFETCHED_BATCHES)


def _checked_loader(loader: Stream, check: Check) -> Stream:
    """The classes are made here, since torch may not be installed."""
    from torch.utils import data

    class Checked(data.IterableDataset):
        def __iter__(self) -> Iterator[Batch]:
            return map(check, loader)

    class SizedChecked(Checked):
        def __len__(self) -> int:
            return len(loader)

    dataset = SizedChecked() if isinstance(loader.dataset, Sized) else Checked()
    return data.DataLoader(dataset, batch_size=None)
