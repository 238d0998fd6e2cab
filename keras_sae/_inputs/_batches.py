"""Which rows of an array go into which batch."""

import math
import random
from typing import Self

import keras
import numpy as np

from keras_sae._inputs._rows import Batch, Rows
from keras_sae._inputs._schema import Schema
from keras_sae._utils.arguments import positive_int
from keras_sae.objective import ROW_WEIGHT

DEFAULT_BATCH_SIZE = 32  # Keras's own


class Batches:
    """An endless sequence of batches, in which any step can be looked up.

    A pass visits each unlabeled row once. It visits the labeled rows once too, or as often as it
    takes for them to make up `labeled_share` of it, and spreads them evenly over its batches.

    Attributes:
        steps: Of an epoch, which need not be a whole pass.
    """

    def __init__(
        self,
        schema: Schema,
        rows: Rows,
        batch_size: int | None,
        steps: int | None = None,
        *,
        shuffle: bool = False,
        labeled_share: float = 0.0,
    ) -> None:
        self.schema = schema
        self.rows = rows
        self._seed = random.getrandbits(64) if shuffle else None  # follows keras.utils seeding
        # Rows that keep their order are all drawn once, as the unlabeled ones are.
        labeled = schema.labeled(rows) if shuffle else np.zeros(rows.size, bool)
        self._labeled = np.flatnonzero(labeled)
        self._unlabeled = np.flatnonzero(~labeled)
        self._labeled_draws = self._draws_for(labeled_share)
        self._length = self._labeled_draws + len(self._unlabeled)
        if batch_size is None:
            batch_size = math.ceil(self._length / steps) if steps else DEFAULT_BATCH_SIZE
        self.batch_size = positive_int("batch_size", batch_size)
        self.steps_per_pass = math.ceil(self._length / self.batch_size)
        self.has_short_batch = bool(self._length % self.batch_size)
        self.steps = steps or self.steps_per_pass
        self._latest: tuple[int, np.ndarray] | None = None  # a pass's number, and its order

    @classmethod
    def at_most_once(
        cls, schema: Schema, rows: Rows, batch_size: int | None, steps: int | None
    ) -> Self:
        """The rows in their order, in an epoch that ends with them, whatever `steps` is."""
        batches = cls(schema, rows, batch_size, steps)
        batches.steps = min(batches.steps, batches.steps_per_pass)
        return batches

    def indices(self, step: int) -> np.ndarray:
        """The positions of a step's rows. Steps count on from one epoch to the next."""
        number, position = divmod(step, self.steps_per_pass)
        latest = self._latest  # read once, since another thread may replace it
        if latest is None or latest[0] != number:
            latest = (number, self._order(number))
            self._latest = latest
        _, order = latest
        return order[position * self.batch_size : (position + 1) * self.batch_size]

    def batch(self, index: np.ndarray, row_weights: np.ndarray | None = None) -> Batch:
        """The rows at `index`, which has two axes for a stack of batches."""
        rows = self.rows.take(index)
        if row_weights is not None:
            rows = rows.with_weights(ROW_WEIGHT, row_weights)
        return self.schema.batch(rows, index.ndim)

    def _draws_for(self, labeled_share: float) -> int:
        """How many labeled rows a pass draws."""
        if not len(self._labeled):
            return 0
        wanted = math.ceil(len(self._unlabeled) * labeled_share / (1 - labeled_share))
        return max(len(self._labeled), wanted)

    def _order(self, number: int) -> np.ndarray:
        """The positions of all the rows that a pass draws."""
        if self._seed is None:
            return self._unlabeled
        rng = np.random.default_rng([self._seed, number])
        if not len(self._labeled) or not len(self._unlabeled):
            return rng.permutation(self._length)
        rounds = math.ceil(self._labeled_draws / len(self._labeled))
        labeled = rng.permuted(np.tile(self._labeled, (rounds, 1)), axis=1).ravel()
        takes_label = np.zeros(self._length, bool)
        takes_label[np.arange(self._labeled_draws) * self._length // self._labeled_draws] = True
        order = np.empty(self._length, int)
        order[takes_label] = labeled[: self._labeled_draws]
        order[~takes_label] = rng.permutation(self._unlabeled)
        return order


class BatchesDataset(keras.utils.PyDataset):
    """`Batches` for Keras's own loops. Pass `callback()` to `fit`, so that it knows the epoch."""

    def __init__(self, batches: Batches) -> None:
        super().__init__()
        self.batches = batches
        self.epoch = 0
        distribution = keras.distribution.distribution()
        self._devices = distribution.num_model_replicas if distribution else 1
        # Keras deals a PyDataset's items out to the hosts in turn.
        self._hosts = distribution.num_data_shards if distribution else 1

    def __len__(self) -> int:
        return self.batches.steps * self._hosts

    def __getitem__(self, item: int) -> Batch:
        step, host = divmod(item, self._hosts)
        index = self.batches.indices(self.epoch * self.batches.steps + step)
        if self._devices == 1:
            return self.batches.batch(index)
        # JAX needs batches that divide evenly. Whole copies leave every batch mean as it was.
        copies = self._devices // math.gcd(self._devices, len(index))
        own = np.split(np.tile(index, copies), self._hosts)[host]
        return self.batches.batch(own, np.full(len(own), 1 / copies))

    def callback(self) -> keras.callbacks.Callback:
        return keras.callbacks.LambdaCallback(on_epoch_begin=self._start_epoch)

    def _start_epoch(self, epoch: int, logs: object) -> None:
        self.epoch = epoch
