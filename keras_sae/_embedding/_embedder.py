import hashlib
import os
import unicodedata
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from tqdm.auto import tqdm

from keras_sae._embedding import _cache, _images, _weights
from keras_sae._utils.warnings import warn

PRESETS = {"text": "sentence-transformers/all-MiniLM-L6-v2", "image": "facebook/dinov2-small"}
_BATCH_SIZES = {"text": 64, "image": 8}
_MOST_CHARACTERS = 10_000  # the encoder reads only the start, so the rest need not be tokenised
_MOST_NAMED = 20


@dataclass(frozen=True)
class Embedder:
    """Which encoder a model was trained on. Its fields are stored with that model."""

    kind: str
    preset: str
    revision: str | None
    digest: str

    @classmethod
    def find(cls, kind: str, preset: str | os.PathLike[str] | None = None) -> Self:
        name = os.fspath(preset or PRESETS[kind]).removeprefix("hf://")
        folder, revision = _weights.locate(name, None)
        return cls(kind, name if revision else str(folder), revision, _weights.digest(folder))

    def moved_to(self, preset: str | os.PathLike[str]) -> Self:
        """The same encoder, found elsewhere. `embed` checks that it is the same."""
        name = os.fspath(preset).removeprefix("hf://")
        return self if name == self.preset else replace(self, preset=name, revision=None)

    def embed(self, items: Any, verbose: bool = False) -> np.ndarray:
        """A row for each item. That of a gap, or of a broken image, is all zeros."""
        folder, _ = _weights.locate(self.preset, self.revision)
        if _weights.digest(folder) != self.digest:
            raise ValueError(
                f"{self.preset} is not the encoder that this model was trained on: its weights "
                "differ. Give the folder of the original, or fit the model again."
            )
        items = _texts(items) if self.kind == "text" else _images.checked(items)
        broken: dict[str, str] = {}
        rows: dict[bytes, list[int]] = {}
        for row, item in enumerate(items):
            if item is not None and (content := self._read(self._key, item, broken)):
                rows.setdefault(content, []).append(row)

        def encode(batch: list[Any]) -> np.ndarray:
            return _weights.opened(self.kind, folder, self.digest)(batch)

        with _cache.opened() as cache:
            found = {key: vector for key in rows if (vector := cache.get(key)) is not None}
            new = {key: items[at[0]] for key, at in rows.items() if key not in found}
            # Texts of like length make a batch with little padding.
            keys = sorted(new, key=lambda key: len(new[key]) if self.kind == "text" else 0)
            size, quiet = _BATCH_SIZES[self.kind], not (verbose and keys)
            with tqdm(total=len(keys), desc="Embedding", unit=self.kind, disable=quiet) as bar:
                for start in range(0, len(keys), size):
                    batch = {
                        key: opened
                        for key in keys[start : start + size]
                        if (opened := self._read(self._open, new[key], broken)) is not None
                    }
                    if batch:
                        vectors = dict(zip(batch, encode([*batch.values()]), strict=True))
                        cache.put(vectors)
                        found |= vectors
                    bar.update(min(size, len(keys) - start))
        blank = "." if self.kind == "text" else _images.opened(np.zeros((8, 8), "uint8"))
        width = len(next(iter(found.values())) if found else encode([blank])[0])
        result = np.zeros((len(items), width), "float32")
        for key, vector in found.items():
            result[rows[key]] = vector
        _name_broken(broken)
        return result

    def _key(self, item: Any) -> bytes:
        content = item.encode() if self.kind == "text" else _images.digest(item)
        return hashlib.sha256(f"{self.kind} {self.digest} ".encode() + content).digest()

    def _open(self, item: Any) -> Any:
        return item if self.kind == "text" else _images.opened(item)

    @staticmethod
    def _read(reader: Any, item: Any, broken: dict[str, str]) -> Any:
        try:
            return reader(item)
        except _images.UNREADABLE as error:
            broken[str(item)] = str(error).partition(" '")[0]  # Pillow ends with the path
            return None


def _texts(texts: Any) -> list[str | None]:
    if isinstance(texts, str | bytes):
        raise ValueError("`texts` must be a list of strings, not one string.")
    cleaned: list[str | None] = []
    for row, text in enumerate(texts):
        is_gap = text is None or str(text) in ("nan", "<NA>")
        if not (isinstance(text, str) or is_gap):
            raise ValueError(f"`texts` must hold strings, but row {row} is {type(text).__name__}.")
        text = text.strip()[:_MOST_CHARACTERS] if isinstance(text, str) else ""
        # Half of a cut emoji is not text that a tokeniser takes.
        cleaned.append(unicodedata.normalize("NFC", text).encode(errors="ignore").decode() or None)
    return cleaned


def _name_broken(broken: dict[str, str]) -> None:
    if broken:
        lines = [f"\n  {path}: {cause}" for path, cause in list(broken.items())[:_MOST_NAMED]]
        more = f"\n  and {len(broken) - _MOST_NAMED:,} more" * (len(broken) > _MOST_NAMED)
        warn(f"Could not read {len(broken):,} image(s):{''.join(lines)}{more}")
