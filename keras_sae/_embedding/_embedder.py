"""What a model knows of its encoder: where it is, how it is used, and what it computes."""

import functools
import itertools
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Self, TypeAlias

import numpy as np

from keras_sae._embedding import _fingerprints, _machine, _vocabulary, _weights, windows
from keras_sae._embedding._encoders import TextEncoder
from keras_sae._embedding._fingerprints import E5_REVISION, KNOWN, Fingerprint
from keras_sae._embedding._run import EmbeddingRun
from keras_sae._embedding._weights import Setup, read_json

Preset: TypeAlias = str | os.PathLike[str]  # a name on the hub, or a folder
PRESETS = {"text": "sentence-transformers/all-MiniLM-L6-v2", "image": "facebook/dinov2-small"}
_CHARACTERS_OF_A_START = 10_000  # no more need be tokenised, where only the start is read
_LEAST_SIDE = 320  # pixels; the quick encoder of images scales the short side to 256
_snapshot_checksum = functools.cache(_weights.checksum)  # a revision's files do not change

E5_PREFIX = "query: "  # the family's cards ask for it wherever vectors serve as features
_E5_NAME = re.compile(r"(?<![a-z0-9])e5[-_](small|base|large)(?!.*instruct)", re.IGNORECASE)
_PROMPT_NAMES = ("classification", "Classification", "query")  # the most apt first


@dataclass(frozen=True)
class Embedder:
    """Which encoder a model was trained on. An older model has stored only the first four fields.

    Attributes:
        kind: "text" or "image".
        preset: The encoder's name on the hub, or its folder.
        revision: On the hub. None for a folder.
        digest: A hash of its top-level weights.
        checksum: A hash of all its files. While they are unchanged, it need not run to be known.
        fingerprint: What it computes, by which it is known in other files.
        prefix: What is put before each text.
        most_pieces: How many word pieces it reads at once, if fewer than it could.
        reads_all: Whether a longer text is read in passages. Before format 8 it is cut.
        is_quick: Whether it may run in a lower precision, where the CPU has one, and decode large
            photos small. Before format 13 it never does.
    """

    kind: str
    preset: str
    revision: str | None
    digest: str
    checksum: str = ""
    fingerprint: Fingerprint = ()
    prefix: str = ""
    most_pieces: int | None = None
    reads_all: bool = False
    is_quick: bool = False

    @classmethod
    def find(cls, kind: str, preset: Preset | None = None, most_pieces: int | None = None) -> Self:
        """The encoder of this name or in this folder, or else the default one for `kind`."""
        name = _plain_name(preset or PRESETS[kind])
        folder, revision = _weights.locate(name, known=tuple(k.checksum for k in KNOWN.values()))
        if not revision:
            name = str(folder)  # absolute, so that it is found from anywhere
        digest = _weights.digest(folder)
        if not _weights.takes(kind, folder):
            raise ValueError(f"{name} is no {kind} encoder: it has no files to prepare such input.")
        checksum = _weights.checksum(folder)
        prefix = _prefix(Setup(kind, folder, checksum))
        fingerprint = _fingerprint(Setup(kind, folder, checksum, prefix, most_pieces))
        found = cls(kind, name, revision, digest, checksum, fingerprint, prefix, most_pieces)
        is_quick = any(known.is_quick for known in KNOWN.values() if known.checksum == checksum)
        is_quick = is_quick and _machine.allows_shortcuts()
        return replace(found, reads_all=kind == "text", is_quick=is_quick)

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        embedder = cls(**stored)
        return replace(embedder, fingerprint=tuple(embedder.fingerprint))

    def to_json(self) -> dict[str, Any]:
        """Without the fields that are empty, but for `revision`."""
        return {name: value for name, value in asdict(self).items() if value or name == "revision"}

    def is_named(self, preset: Preset) -> bool:
        return _plain_name(preset) == self.preset

    def moved_to(self, preset: Preset) -> Self:
        """The same encoder, looked for elsewhere. `embed` checks that it is the same."""
        if self.is_named(preset):
            return self
        return replace(self._with_known_fingerprint(), preset=_plain_name(preset), revision=None)

    def is_in_place(self) -> bool:
        """Whether the files under its name compute what they did when the model was trained."""
        return self._is_computed_by(self.setup())

    def _is_computed_by(self, setup: Setup) -> bool:
        if setup.checksum == self.checksum:
            return True
        digest = _weights.digest(setup.folder)  # refuses a folder without weights
        if not self.fingerprint:
            return digest == self.digest
        if not _weights.takes(self.kind, setup.folder):
            return False
        return _fingerprints.match(self.kind, _fingerprint(setup), self.fingerprint)

    def setup(self) -> Setup:
        """With the files that are under its name now."""
        folder, revision = _weights.locate(self.preset, self.revision, known=(self.checksum,))
        checksum = _snapshot_checksum(folder) if revision else _weights.checksum(folder)
        return Setup(self.kind, folder, checksum, self.prefix, self.most_pieces)

    def embed(self, items: Iterable[object], verbose: bool = False) -> np.ndarray:
        """A row for each item. That of a gap, or of a broken image, is all zeros."""
        setup = self.setup()
        if not self._with_known_fingerprint()._is_computed_by(setup):
            raise wrong_encoder(self.preset)
        if self.is_quick and _machine.allows_shortcuts():
            least_side = _LEAST_SIDE if self.kind == "image" else None
            precision = _machine.quick_precision(self.kind)
            setup = setup._replace(precision=precision, least_side=least_side)
        if self.kind != "text":
            return EmbeddingRun(setup, items).vectors(verbose)
        texts = TextEncoder.checked(items)
        if self.reads_all:
            return _of_whole_texts(setup, texts, verbose)
        starts = [text and text[:_CHARACTERS_OF_A_START] for text in texts]
        return EmbeddingRun(setup, starts).vectors(verbose)

    @property
    def reads_captions(self) -> bool:
        """Whether this encoder of images has a tower for text too."""
        folder = self.setup().folder
        return "text_config" in read_json(folder / "config.json") and _weights.takes("text", folder)

    def embed_captions(self, texts: list[str]) -> np.ndarray:
        """A vector for each, which points as those of the images that it describes do."""
        return EmbeddingRun(self.setup()._replace(kind="caption"), texts).vectors()

    def _with_known_fingerprint(self) -> Self:
        """For an older model, whose revision may tell what it did not store."""
        if self.fingerprint or self.revision not in KNOWN:
            return self
        known = KNOWN[self.revision]
        return replace(self, checksum=known.checksum, fingerprint=known.fingerprint)


def wrong_encoder(preset: Preset) -> ValueError:
    return ValueError(
        f"{preset} is not the encoder that this model was trained on: it gives other vectors. "
        "Give the folder of the original, or fit the model again."
    )


def _of_whole_texts(setup: Setup, texts: list[str | None], verbose: bool) -> np.ndarray:
    for row, text in enumerate(texts):
        if text and len(text) > windows.MOST_CHARACTERS:
            raise ValueError(f"Row {row} has {len(text):,} characters. {windows.TOO_LONG}")
    vocabulary = _vocabulary.of(setup)
    passages = [windows.passages(text or "", vocabulary) for text in texts]
    vectors = EmbeddingRun(setup, itertools.chain.from_iterable(passages)).vectors(verbose)
    if len(vectors) == len(texts):
        return vectors
    return np.array([windows.joined(own) for own in windows.regrouped(vectors, passages)])


def _prefix(bare: Setup) -> str:
    """By the encoder's files; a copy of E5 under any name is told by its vectors."""
    if bare.kind != "text":
        return ""
    prefix = declared(bare.folder)
    if prefix:
        return prefix
    is_e5 = _fingerprints.match("text", _fingerprint(bare), KNOWN[E5_REVISION].fingerprint)
    return E5_PREFIX if is_e5 else ""


def _fingerprint(setup: Setup) -> Fingerprint:
    """The probes' vectors are cached like any others, so the network runs on them only once."""
    if not setup.prefix and not setup.most_pieces:
        for known in KNOWN.values():
            if known.checksum == setup.checksum:
                return known.fingerprint
    return _fingerprints.of(EmbeddingRun(setup, _fingerprints.probes(setup.kind)).vectors())


def _plain_name(preset: Preset) -> str:
    return os.fspath(preset).removeprefix("hf://")


def declared(folder: Path) -> str:
    """The prefix that the encoder's configuration or its name calls for, if any."""
    config = read_json(folder / "config_sentence_transformers.json")
    prompts = config.get("prompts") or {}
    for name in (config.get("default_prompt_name"), *_PROMPT_NAMES):
        if prompts.get(name):
            return prompts[name]
    return E5_PREFIX if _is_named_e5(folder) else ""


def _is_named_e5(folder: Path) -> bool:
    """The E5 family's configurations name no prompt."""
    origin = read_json(folder / "config.json").get("_name_or_path") or ""
    repositories = [part for part in folder.parts if part.startswith("models--")]  # the hub's cache
    return any(_E5_NAME.search(name) for name in (folder.name, Path(origin).name, *repositories))
