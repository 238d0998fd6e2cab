"""Arrays and streams behind one interface: splitting and weighting them, and finding labels."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from keras_sae._inputs import _streams as streams
from keras_sae._inputs._rows import Batch, Inputs, Rows, Shapes, UserData
from keras_sae._inputs._schema import ClassWeight, Schema
from keras_sae._inputs._streams import Stream
from keras_sae._utils import arrays
from keras_sae._utils.arguments import Shape, non_negative

_BATCHES_AHEAD = 100  # a rule of thumb: enough of a stream that may never end to scale its targets
# Bounds on what is read of a stream to test its labels.
_SAMPLE_ROWS = 4096
_SAMPLE_VALUES = 2**23


class Unchecked(NamedTuple):
    """What the user gave: all rows and no stream, or a stream's first batch and that stream."""

    x: UserData
    y: UserData
    sample_weight: UserData
    stream: Stream | None

    @classmethod
    def of(cls, x: UserData, y: UserData = None, sample_weight: UserData = None) -> "Unchecked":
        if arrays.is_array(x):
            return cls(x, y, sample_weight, None)
        if y is not None or sample_weight is not None:
            raise ValueError("A stream yields its own labels and weights: pass only `x`.")
        first, stream = streams.peek(streams.dense(x))
        return cls(*streams.unpack(first), stream)

    def batch_shape(self) -> Shapes:
        """What a model's `build` takes for these inputs."""
        return arrays.map_inputs(_batch_shape, self.x)


@dataclass(frozen=True)
class Data:
    """Checked data: all rows and no stream, or a stream's first batch and that stream.

    Attributes:
        class_weight: Already in the weights of `rows`, and kept for a stream's later batches.
        is_for_training: If so, a label of weight 0 is none.
    """

    schema: Schema
    rows: Rows
    stream: Stream | None = None
    class_weight: ClassWeight = None
    is_for_training: bool = False

    @property
    def is_whole(self) -> bool:
        """Whether `rows` are all the rows."""
        return self.stream is None

    @property
    def has_y(self) -> bool:
        """Whether it came with labels, though each of them may mark an unlabeled row."""
        return self.rows.labels is not None

    def for_training(self) -> "Data":
        rows = self.schema.without_weightless_labels(self.rows)
        return replace(self, rows=rows, is_for_training=True)

    def split(self, fraction: float) -> tuple["Data", "Data"]:
        """Hold out the last labeled rows and the last unlabeled ones, wherever each kind stands."""
        if not self.is_whole:
            raise ValueError("`validation_split` needs arrays. Pass `validation_data` instead.")
        is_held_out = _held_out(self.schema.labeled(self.rows), fraction)
        first = is_held_out.argmax()
        if is_held_out[first:].all():  # slices are views, so nothing is copied
            return self._subset(slice(first)), self._subset(slice(first, None))
        return self._subset(np.flatnonzero(~is_held_out)), self._subset(np.flatnonzero(is_held_out))

    def weighted(self, class_weight: ClassWeight) -> "Data":
        """With each row's sample weight multiplied by its class's."""
        if isinstance(class_weight, str) and class_weight == "balanced":
            if not (self.is_whole or streams.can_be_read_through(self.stream)):
                raise ValueError(
                    "class_weight='balanced' must count the labels, which it cannot in a generator "
                    "or an endless stream. Pass a dict of weights."
                )
            class_weight = self.schema.balanced(self.parts())
        rows = self.schema.weighted(self.rows, class_weight)
        return replace(self, rows=rows, class_weight=class_weight)

    def parts(self, steps: int | None = None) -> Iterator[Rows]:
        """As many rows as can be read without using any up: of a generator, its first batch."""
        if self.is_whole or not streams.is_repeatable(self.stream):
            return iter([self.rows])
        batches = itertools.islice(streams.iterate(self.stream), steps)
        return map(self._rows_of, batches)

    def looked_ahead(self, steps: int | None) -> tuple["Data", Iterator[Rows], bool]:
        """The same with no batch used up; its first rows; and whether the fit takes no others.

        `steps` is how many batches a fit will take, if it does not read the stream to its end.
        """
        if self.is_whole or (steps is None and streams.can_be_read_through(self.stream)):
            return self, self.parts(), True
        count = min(_BATCHES_AHEAD, steps or _BATCHES_AHEAD)
        batches, stream = streams.first_batches(self.stream, count)
        are_all = len(batches) < _BATCHES_AHEAD
        return replace(self, stream=stream), map(self._rows_of, batches), are_all

    def sampled(self, steps: int | None) -> tuple["Data", "Data"]:
        """The same with no batch used up; and in memory, all rows or a stream's first ones."""
        if self.is_whole or self.rows.labels is None:
            return self, self
        from keras_sae._numerics import copies  # needs pandas

        rows = min(_SAMPLE_ROWS, _SAMPLE_VALUES // arrays.row_size(self.rows.x))
        count = math.ceil(rows / self.rows.size) or 1
        batches, stream = streams.first_batches(self.stream, min(count, steps or count))
        parts = [self._rows_of(batch).dense() for batch in batches]
        x = arrays.map_inputs(_joined, *(part.x for part in parts))
        sample = Rows(x, _joined(*(part.labels for part in parts if part.labels is not None)))
        # A stream with few labels repeats them, and a copy would pass for another labeled row.
        distinct = copies.first_rows(copies.of_rows(x, np.arange(sample.size)))
        return replace(self, stream=stream), Data(self.schema, sample.take(distinct))

    def whole(self) -> "Data":
        """With all of a stream's inputs in memory, and nothing else that it yields."""
        if self.is_whole:
            return self
        if not streams.can_be_read_through(self.stream):
            raise ValueError(
                "All rows are needed at once, which a generator or an endless stream cannot give. "
                "Pass an array, or a stream that ends."
            )
        batches = map(streams.unpack, streams.iterate(self.stream))
        parts = [self.schema.rows(x).dense().x for x, _, _ in batches]
        return Data(self.schema, Rows(arrays.map_inputs(_joined, *parts)))

    def may_have_a_label(self, steps: int | None) -> bool:
        """Whether a row of the first `steps` batches has one, or a generator leaves that open."""
        if not self.has_y:
            return False
        if not (self.is_whole or streams.is_repeatable(self.stream)):
            return True
        return any(self.schema.labeled(rows).any() for rows in self.parts(steps))

    def require_a_label(self, steps: int | None, role: str) -> None:
        if not self.may_have_a_label(steps):
            raise ValueError(
                f"None of the {role} rows has a label, so the prediction cannot be scored."
            )

    def example(self) -> Batch:
        """A batch of the first row, which shows the form of all batches."""
        return self.schema.batch(self.rows.take(slice(1)))

    def input_batches(self, size: int | None = None) -> Iterator[Inputs]:
        """The inputs, a slice or a stream's batch at a time, for passes outside of any loop."""
        if self.is_whole:
            for x in arrays.slices(self.rows.x, size):
                yield self.schema.input_batch(Rows(x))
        else:
            for batch in streams.iterate(self.stream):
                yield self._checked_inputs(batch)[0]

    def checked_stream(self) -> Stream:
        """The stream, with each batch checked and weighted as it arrives."""
        return streams.checked(self.stream, self._checked)

    def checked_input_stream(self) -> Stream:
        """Likewise, without whatever it yields beside the inputs."""
        return streams.checked(self.stream, self._checked_inputs)

    def _rows_of(self, batch: UserData) -> Rows:
        rows = self.schema.rows(*streams.unpack(batch))
        return self.schema.without_weightless_labels(rows) if self.is_for_training else rows

    def _checked(self, batch: UserData) -> Batch:
        rows = self._rows_of(batch)
        return self.schema.batch(self.schema.weighted(rows, self.class_weight).dense())

    def _checked_inputs(self, batch: UserData) -> Batch:
        x, _, _ = streams.unpack(batch)
        return self.schema.batch(self.schema.rows(x).dense())

    def _subset(self, positions: slice | np.ndarray) -> "Data":
        return Data(self.schema, self.rows.subset(positions))


def _joined(*parts: np.ndarray) -> np.ndarray:
    return np.concatenate(parts)


def _batch_shape(array: UserData) -> Shape:
    row_shape = np.shape(array)[1:] or (1,)
    return (None, *row_shape)


def _held_out(labeled: np.ndarray, fraction: float) -> np.ndarray:
    """A mask of the last `fraction` of the labeled rows, and of the others."""
    kept = 1 - non_negative("validation_split", fraction, below=1)
    is_held_out = np.zeros(len(labeled), bool)
    for positions in (np.flatnonzero(labeled), np.flatnonzero(~labeled)):
        is_held_out[positions[math.floor(len(positions) * kept) :]] = True
    counted = is_held_out[labeled] if labeled.any() else is_held_out
    if counted.all() or not counted.any():
        noun = "labeled rows" if labeled.any() else "rows"
        raise ValueError(f"{len(counted)} {noun} are too few for validation_split={fraction}.")
    return is_held_out
