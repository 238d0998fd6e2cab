"""From texts or images to vectors, each of which is computed once."""

import contextlib
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property

import numpy as np

from keras_sae._embedding import _bert, _cache, _encoders, _images
from keras_sae._embedding._weights import Setup
from keras_sae._utils.progress import Bar
from keras_sae._utils.warnings import warn

_MOST_NAMED = 20  # broken images in one warning
_MOST_PADDING = 1.1  # a batch's longest item over its shortest: padding costs as much as text


class EmbeddingRun:
    """The work of one call of `embed`. Items with the same content have one key and one vector."""

    def __init__(self, setup: Setup, items: Iterable[object]) -> None:
        self._setup = setup
        self._encoder_class = _encoders.ENCODERS[setup.kind]
        self._items = self._encoder_class.checked(items)
        self._broken: dict[str, str] = {}  # for each image that cannot be read, why
        self._rows_by_key = self._group_rows()

    def vectors(self, verbose: bool = False) -> np.ndarray:
        """A row for each item: from the cache where it has one, and else from the encoder."""
        with _cache.opened() as cache:
            found = cache.get(self._rows_by_key)
            new_keys = [key for key in self._rows_by_key if key not in found]
            with contextlib.closing(self._encoded(new_keys, verbose)) as batches:
                for encoded in batches:
                    cache.put(encoded)
                    found |= encoded
        gap = np.zeros(self._width(found), "float32")
        rows = [gap] * len(self._items)
        for key, vector in found.items():
            for row in self._rows_by_key[key]:
                rows[row] = vector
        if self._broken:
            self._warn_of_broken()
        return np.array(rows, "float32").reshape(len(rows), len(gap))

    def _group_rows(self) -> dict[bytes, list[int]]:
        """The rows of each key of the cache. A gap has none, nor has a file that is not there."""
        rows_by_key: dict[bytes, list[int]] = {}
        for row, item in enumerate(self._items):
            if item is None:
                continue
            try:
                content = self._encoder_class.content(item)
            except _images.UNREADABLE as error:
                self._note_broken(item, error)
                continue
            key = self._setup.cache_key(content)
            rows_by_key.setdefault(key, []).append(row)
        return rows_by_key

    def _encoded(self, keys: list[bytes], verbose: bool) -> Generator[dict[bytes, np.ndarray]]:
        """A batch at a time, shortest items first, with a progress bar if `verbose`."""
        if len(keys) < 2:
            yield self._encode(keys)
            return
        lengths = self._encoder_class.lengths([self._item(key) for key in keys], self._setup)
        positions = _of_like_length(lengths, self._encoder.batch_size)
        batches = [[keys[position] for position in batch] for batch in positions]
        bar = Bar("Embedding", len(keys), verbose, unit=self._setup.kind)
        with bar, self._encoder.workers(len(batches)) as workers:
            pool = ThreadPoolExecutor(workers)
            try:
                for batch, encoded in zip(batches, pool.map(self._encode, batches), strict=True):
                    yield encoded
                    bar.advance(len(batch))
            finally:
                pool.shutdown(cancel_futures=True)

    def _encode(self, keys: list[bytes]) -> dict[bytes, np.ndarray]:
        """The vectors of those items that can be opened."""
        inputs = {}
        for key in keys:
            item = self._item(key)
            try:
                inputs[key] = self._encoder_class.opened(item, self._setup)
            except _images.UNREADABLE as error:
                self._note_broken(item, error)
        if not inputs:
            return {}
        vectors = self._encoder.encode(list(inputs.values()))
        return dict(zip(inputs, vectors, strict=True))

    def _width(self, found: dict[bytes, np.ndarray]) -> int:
        """How long the encoder's vectors are. It is asked only if no item has one."""
        if found:
            return len(next(iter(found.values())))
        (vector,) = self._encoder.encode([self._encoder_class.blank()])
        return len(vector)

    @cached_property
    def _encoder(self) -> _encoders.Encoder | _bert.Bert:
        return _encoders.load(self._setup, len(self._rows_by_key))

    def _item(self, key: bytes) -> object:
        first_row = self._rows_by_key[key][0]
        return self._items[first_row]

    def _note_broken(self, item: object, error: Exception) -> None:
        self._broken[str(item)] = str(error).partition(" '")[0]  # Pillow ends with the path

    def _warn_of_broken(self) -> None:
        count = len(self._broken)
        lines = [f"{path}: {cause}" for path, cause in sorted(self._broken.items())][:_MOST_NAMED]
        if count > _MOST_NAMED:
            lines.append(f"and {count - _MOST_NAMED:,} more")
        warn("\n  ".join([f"Could not read {count:,} image(s):", *lines]))


def _of_like_length(lengths: list[int], size: int) -> Iterator[list[int]]:
    """The positions, shortest first, in batches of at most `size` that need little padding."""
    batch: list[int] = []
    for position in sorted(range(len(lengths)), key=lengths.__getitem__):
        if batch and (len(batch) == size or lengths[position] > _MOST_PADDING * lengths[batch[0]]):
            yield batch
            batch = []
        batch.append(position)
    yield batch
