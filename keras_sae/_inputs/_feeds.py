"""Data together with its batching, as a training or a scoring loop is given it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from keras_sae._inputs._batches import Batches, BatchesDataset
from keras_sae._inputs._data import Data
from keras_sae._inputs._rows import Inputs
from keras_sae._inputs._streams import Stream

_SAMPLE_BATCHES = 8  # a rule of thumb for estimating batch normalisation's statistics


class Batching(NamedTuple):
    """How a `fit` draws from arrays.

    Attributes:
        size: None to derive it from the steps of an epoch.
        is_large: Whether the consistency term takes only the doubtful rows.
    """

    size: int | None
    labeled_share: float = 0.25
    is_large: bool = False


class TrainingFeed:
    """The batches of a `fit`.

    Attributes:
        batches: Those drawn from arrays, or None for a stream.
        is_large: See `Batching`.
        stream: A checked stream, or None for arrays.
        steps: Of an epoch, as the user gave them.
    """

    def __init__(self, data: Data, batching: Batching, steps: int | None, *, shuffle: bool) -> None:
        self.data = data
        self.is_large = batching.is_large
        self.steps = steps
        self.shuffle = shuffle
        self.batches: Batches | None = None
        self.stream: Stream | None = None
        if data.is_whole:
            self.batches = Batches(
                data.schema,
                data.rows,
                batching.size,
                steps,
                shuffle=bool(shuffle),
                labeled_share=batching.labeled_share,
            )
        else:
            self.stream = data.checked_stream()

    def labeled_sample(self, epochs: int) -> Data:
        """Rows in memory, on which the labels can be tested. Call it before training starts."""
        self.data, sample = self.data.sampled(self.steps and self.steps * epochs)
        if self.stream is not None:
            self.stream = self.data.checked_stream()
        return sample

    def sample(self) -> Iterator[Inputs]:
        """The inputs of the first few batches."""
        if self.batches is None:
            yield from map(self.data.schema.input_batch, self.data.parts(_SAMPLE_BATCHES))
            return
        full_batches = max(1, self.batches.steps_per_pass - 1)  # the last one may be short
        for step in range(min(_SAMPLE_BATCHES, full_batches)):
            yield self.batches.batch(self.batches.indices(step))[0]


@dataclass(frozen=True)
class ScoringFeed:
    """The batches of an `evaluate`, or of the validation in a `fit`."""

    data: Data
    batch_size: int | None
    steps: int | None

    def batches(self) -> Batches:
        """For arrays only."""
        return Batches.at_most_once(self.data.schema, self.data.rows, self.batch_size, self.steps)

    def for_keras(self) -> tuple[Stream, int | None]:
        """A stream for Keras's own loop, and the `steps` to pass with it."""
        if self.data.is_whole:
            return BatchesDataset(self.batches()), None
        return self.data.checked_stream(), self.steps
