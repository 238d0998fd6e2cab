"""Columns that pretrained encoders turn into vectors: of images, and the base of those of text."""

import itertools
import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd

from keras_sae._embedding import (
    UNREADABLE,
    Embedder,
    Mix,
    Preset,
    digest,
    for_photos,
    mixes_of,
    wrong_encoder,
)
from keras_sae._numerics.dependence import log_evidence
from keras_sae._numerics.geometry import unit_length
from keras_sae._tables.columns.base import Column, Encoders, Oddity, Source, UsedColumn
from keras_sae._tables.parsing.cells import Cells
from keras_sae._tables.parsing.notation import Notation

_LEAST_LABELS = 4  # to weigh the encoders by
_LEAST_ROWS = 50  # to tell how close to their centre rows usually lie
_OFF_CENTER = 0.005  # of the training rows


@dataclass(kw_only=True)
class EmbeddedColumn(UsedColumn):
    """Read as its encoders' vectors side by side, with zeros for a gap.

    Its features are directions from the mean, which suit pretrained vectors.

    Attributes:
        embedders: The encoders that `learn` found.
        widths: How many numbers each one's vectors have.
        center: The means of the training vectors, each at length 1, side by side.
        weight: The length of a row's features.
        shares: Each encoder's share of that length's square. Without any, they count alike.
        least_closeness: A vector whose product with `center` is lower is unlike the training ones.
            None before format 11, and from few rows.
    """

    embedders: list[Embedder] = field(default_factory=list)
    widths: list[int] = field(default_factory=list)
    center: list[float] = field(default_factory=list)
    weight: float = 1.0
    shares: list[float] = field(default_factory=list)
    least_closeness: float | None = None

    @property
    def description(self) -> str:
        presets = " and ".join(embedder.preset for embedder in self.embedders)
        if self.shares:
            presets += f", weighed {' to '.join(f'{100 * share:.0f}' for share in self.shares)}"
        return f"{self.name} ({presets})" if presets else self.name

    @property
    def width(self) -> int:
        return len(self.center)

    def with_encoders(self, encoders: Encoders) -> Self:
        presets = presets_for(self.kind, encoders)
        return replace(self, embedders=[_moved(embedder, presets) for embedder in self.embedders])

    def cells_of(self, values: pd.Series, notation: Notation) -> Cells:
        """Only the user's marks make a gap: "none" or "?" may be the whole text."""
        return Cells(values, notation.missing)

    def learn(self, cells: Cells, source: Source, encoders: Encoders) -> np.ndarray:
        cells = self.cells_of(cells.values, source.notation)
        items = self._items(cells, source)
        named = [Embedder.find(self.kind, preset) for preset in presets_for(self.kind, encoders)]
        self.embedders = named or self._default_embedders(items, source)
        self._warn_of_unread(items)
        vectors = self._learn_to_embed([*items, None], source.verbose)  # a gap's code is -1
        return self._learn_center(vectors[cells.codes])

    def match_variance(self, variance: float) -> None:
        """Make its features vary this much in all; if that is 0, as much as standardised ones."""
        self.weight = float(variance or self.width) ** 0.5

    def read(self, cells: Cells, source: Source) -> np.ndarray:
        items = self._items(cells, source)
        self._warn_of_unread(items)
        return self._embed([*items, None], source.verbose)[cells.codes]  # a gap's code is -1

    def vectors(self, texts: Sequence[str]) -> np.ndarray:
        """What `read` gives for cells that hold these."""
        return self._embed(texts, verbose=False)

    def write_features(self, vectors: np.ndarray, out: np.ndarray) -> None:
        """Into `out`. A gap stays at the centre."""
        is_present = vectors.any(1, keepdims=True)
        center = np.array(self.center, "float32")
        shares = self.shares or [1 / len(self.widths)] * len(self.widths)
        for span, share in zip(self._spans(), shares, strict=True):
            directions = unit_length(unit_length(vectors[:, span]) - center[span])
            out[:, span] = self.weight * share**0.5 * is_present * directions

    def weighed(self, vectors: np.ndarray, y: np.ndarray) -> Self:
        """The same, with the encoders' shares that are likeliest, given these rows' labels."""
        if len(self.embedders) < 2 or len(y) < _LEAST_LABELS:
            return self
        features = np.zeros_like(vectors)
        self.write_features(vectors, features)
        parts = [unit_length(features[:, span]) for span in self._spans()]
        kernels = np.array([part @ part.T for part in parts])

        def log_posterior(mix: Mix) -> float:
            return np.log(mix.prior) + log_evidence(np.tensordot(mix.shares, kernels, 1), y)

        even, *others = mixes_of(self.embedders)
        best = max([even, *others], key=log_posterior)
        return self if best is even else replace(self, shares=best.shares)

    def are_off_center(self, vectors: np.ndarray) -> np.ndarray:
        """A mask. The features keep only a direction from the centre, and so cannot tell this."""
        if self.least_closeness is None:
            return np.zeros(len(vectors), bool)
        return (self._unit(vectors) @ self.center < self.least_closeness) & vectors.any(1)

    @property
    def is_quick(self) -> bool:
        """Whether its vectors differ from one CPU to another by more than rounding."""
        return any(embedder.is_quick for embedder in self.embedders)

    def signatures(self, cells: Cells, source: Source) -> np.ndarray:
        """For each row, a few numbers from 0 to 1 that its content alone decides."""
        hashes = [self._hash(item) for item in self._items(cells, source)]
        numbers = np.frombuffer(b"".join([*hashes, bytes(32)]), "<u4").reshape(-1, 8)
        return numbers[cells.codes] / 2**32  # a gap's code is -1

    def oddities(self, values: np.ndarray, cells: Cells) -> dict[Oddity, np.ndarray]:
        return {"gaps": ~np.any(values, axis=1)}

    def _items(self, cells: Cells, source: Source) -> list[str]:
        """What the encoder is given for each distinct value."""
        return cells.strings

    def _hash(self, item: str) -> bytes:
        """Of 32 bytes. It is stored format."""
        raise NotImplementedError

    def _default_embedders(self, items: list[str], source: Source) -> list[Embedder]:
        raise NotImplementedError

    def _warn_of_unread(self, items: list[str]) -> None:
        """Of what the encoders take without an error, but make little of."""

    def _learn_to_embed(self, items: Sequence[str | None], verbose: bool) -> np.ndarray:
        """The training items' vectors."""
        parts = [embedder.embed(items, verbose) for embedder in self.embedders]
        self.widths = [part.shape[1] for part in parts]
        return np.hstack(parts)

    def _learn_center(self, vectors: np.ndarray) -> np.ndarray:
        """From each row's vector, which it returns."""
        is_present = vectors.any(1)
        self.rows = len(vectors)
        self.gaps = float(1 - is_present.mean())
        present = vectors if is_present.all() else vectors[is_present]
        if (present != present[:1]).any():
            directions = self._unit(present)
            center = directions.mean(0, dtype=float)
            self.center = center.round(7).tolist()
            count = len(present)
            if count >= _LEAST_ROWS:
                # To the other rows' mean, as a new row's is.
                closeness = (count * (directions @ center) - len(self.widths)) / (count - 1)
                self.least_closeness = round(float(np.quantile(closeness, _OFF_CENTER)) - 1e-3, 3)
        return vectors

    def _embed(self, items: Sequence[str | None], verbose: bool) -> np.ndarray:
        assert self.embedders, "a column reads only after it has learned"
        return np.hstack([embedder.embed(items, verbose) for embedder in self.embedders])

    def _unit(self, vectors: np.ndarray) -> np.ndarray:
        """With each encoder's at length 1."""
        return np.hstack([unit_length(vectors[:, span]) for span in self._spans()])

    def _spans(self) -> list[slice]:
        """Where each encoder's numbers are."""
        edges = itertools.accumulate(self.widths, initial=0)
        return [slice(start, stop) for start, stop in itertools.pairwise(edges)]


class ImageColumn(EmbeddedColumn):
    """Paths of images. Those in a file start from its folder."""

    kind = "image"
    title = "Images"

    def _items(self, cells: Cells, source: Source) -> list[str]:
        return [os.path.join(source.notation.folder, path) for path in cells.strings]

    def _hash(self, item: str) -> bytes:
        try:
            return digest(item)[:32]
        except UNREADABLE:  # it is read as a gap
            return bytes(32)

    def _default_embedders(self, items: list[str], source: Source) -> list[Embedder]:
        return for_photos(source.has_class_names)


def presets_for(kind: str, encoders: Encoders) -> list[Preset]:
    """The names and folders that the user gave for this kind."""
    given = encoders.get(kind) or []
    if isinstance(given, str | os.PathLike):
        return [given]
    return list(given)


def check_all_used(encoders: Encoders, columns: list[Column]) -> None:
    """After `with_encoders`: refuse a name that stood for none of the columns' encoders."""
    embedded = [column for column in columns if isinstance(column, EmbeddedColumn)]
    embedders = [embedder for column in embedded for embedder in column.embedders]
    for column in embedded:
        for preset in presets_for(column.kind, encoders):
            if not any(embedder.is_named(preset) for embedder in embedders):
                raise wrong_encoder(preset)


def _moved(embedder: Embedder, presets: list[Preset]) -> Embedder:
    """To the first of `presets` that computes the same. If none does, it stays."""
    if any(embedder.is_named(preset) for preset in presets):
        return embedder
    candidates = (embedder.moved_to(preset) for preset in presets)
    return next((moved for moved in candidates if moved.is_in_place()), embedder)
