"""From texts or images to vectors, each of which is computed once."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
from tqdm.auto import tqdm

from keras_sae._embedding import _cache, _encoders, _images, _weights
from keras_sae._utils.warnings import warn

PRESETS = {"text": "sentence-transformers/all-MiniLM-L6-v2", "image": "facebook/dinov2-small"}
_MOST_NAMED = 20  # broken images in one warning


@dataclass(frozen=True)
class Embedder:
    """Which encoder a model was trained on. Its fields are stored with that model.

    Attributes:
        kind: "text" or "image".
        preset: The encoder's name on the hub, or its folder.
        revision: On the hub. None for a folder.
        digest: A hash of its weights.
    """

    kind: str
    preset: str
    revision: str | None
    digest: str

    @classmethod
    def find(cls, kind: str, preset: str | os.PathLike[str] | None = None) -> Self:
        """The encoder of this name or in this folder, or else the default one for `kind`."""
        name = _plain_name(preset or PRESETS[kind])
        folder, revision = _weights.locate(name)
        if not revision:
            name = str(folder)  # absolute, so that it is found from anywhere
        return cls(kind, name, revision, _weights.digest(folder))

    def moved_to(self, preset: str | os.PathLike[str]) -> Self:
        """The same encoder, found elsewhere. `embed` checks that it is the same."""
        name = _plain_name(preset)
        if name == self.preset:
            return self
        return replace(self, preset=name, revision=None)

    def embed(self, items: Iterable[object], verbose: bool = False) -> np.ndarray:
        """A row for each item. That of a gap, or of a broken image, is all zeros."""
        folder = _weights.locate(self.preset, self.revision).folder
        if _weights.digest(folder) != self.digest:
            raise ValueError(
                f"{self.preset} is not the encoder that this model was trained on: its weights "
                "differ. Give the folder of the original, or fit the model again."
            )
        return _EmbeddingRun(self, folder, items).vectors(verbose)


class _EmbeddingRun:
    """The work of one call of `embed`. Items with the same content have one key and one vector."""

    def __init__(self, embedder: Embedder, folder: Path, items: Iterable[object]) -> None:
        self._embedder = embedder
        self._folder = folder
        self._encoder_class = _encoders.ENCODERS[embedder.kind]
        self._items = self._encoder_class.checked(items)
        self._broken: dict[str, str] = {}  # for each image that cannot be read, why
        self._rows_by_key = self._group_rows()

    def vectors(self, verbose: bool) -> np.ndarray:
        """A row for each item: from the cache where it has one, and else from the encoder."""
        with _cache.opened() as cache:
            found = cache.get(self._rows_by_key)
            new_keys = [key for key in self._rows_by_key if key not in found]
            for keys in self._batches(new_keys, verbose):
                encoded = self._encode(keys)
                cache.put(encoded)
                found |= encoded
        matrix = np.zeros((len(self._items), self._width(found)), "float32")
        for key, vector in found.items():
            matrix[self._rows_by_key[key]] = vector
        if self._broken:
            self._warn_of_broken()
        return matrix

    def _group_rows(self) -> dict[bytes, list[int]]:
        """The rows of each key of the cache. A gap has none, nor has a file that is not there."""
        prefix = f"{self._embedder.kind} {self._embedder.digest} ".encode()
        rows_by_key: dict[bytes, list[int]] = {}
        for row, item in enumerate(self._items):
            if item is None:
                continue
            try:
                content = self._encoder_class.content(item)
            except _images.UNREADABLE as error:
                self._note_broken(item, error)
                continue
            key = hashlib.sha256(prefix + content).digest()
            rows_by_key.setdefault(key, []).append(row)
        return rows_by_key

    def _batches(self, keys: list[bytes], verbose: bool) -> Iterator[list[bytes]]:
        """The keys in batches, shortest items first, with a progress bar if `verbose`."""
        keys = sorted(keys, key=lambda key: self._encoder_class.length(self._item(key)))
        size = self._encoder_class.batch_size
        is_quiet = not verbose or not keys
        unit = self._embedder.kind
        with tqdm(total=len(keys), desc="Embedding", unit=unit, disable=is_quiet) as bar:
            for start in range(0, len(keys), size):
                batch = keys[start : start + size]
                yield batch
                bar.update(len(batch))

    def _encode(self, keys: list[bytes]) -> dict[bytes, np.ndarray]:
        """The vectors of those items that can be opened."""
        inputs = {}
        for key in keys:
            item = self._item(key)
            try:
                inputs[key] = self._encoder_class.opened(item)
            except _images.UNREADABLE as error:
                self._note_broken(item, error)
        if not inputs:
            return {}
        vectors = self._encoder().encode(list(inputs.values()))
        return dict(zip(inputs, vectors, strict=True))

    def _width(self, found: dict[bytes, np.ndarray]) -> int:
        """How long the encoder's vectors are. It is asked only if no item has one."""
        if found:
            return len(next(iter(found.values())))
        (vector,) = self._encoder().encode([self._encoder_class.blank()])
        return len(vector)

    def _encoder(self) -> _encoders.Encoder:
        return _encoders.load(self._embedder.kind, self._folder, self._embedder.digest)

    def _item(self, key: bytes) -> object:
        first_row = self._rows_by_key[key][0]
        return self._items[first_row]

    def _note_broken(self, item: object, error: Exception) -> None:
        self._broken[str(item)] = str(error).partition(" '")[0]  # Pillow ends with the path

    def _warn_of_broken(self) -> None:
        count = len(self._broken)
        lines = [f"{path}: {cause}" for path, cause in self._broken.items()][:_MOST_NAMED]
        if count > _MOST_NAMED:
            lines.append(f"and {count - _MOST_NAMED:,} more")
        warn("\n  ".join([f"Could not read {count:,} image(s):", *lines]))


def _plain_name(preset: str | os.PathLike[str]) -> str:
    return os.fspath(preset).removeprefix("hf://")
