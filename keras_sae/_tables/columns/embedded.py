"""Columns of text and of images, which a pretrained encoder turns into vectors."""

import os
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd

from keras_sae._embedding import Embedder
from keras_sae._numerics.geometry import unit_length
from keras_sae._tables.columns.base import Encoders, Oddity, Source, UsedColumn
from keras_sae._tables.parsing.cells import Cells
from keras_sae._tables.parsing.notation import Notation


@dataclass(kw_only=True)
class EmbeddedColumn(UsedColumn):
    """Read as vectors, with zeros for a gap.

    Its features are directions from the mean, which suit pretrained vectors.

    Attributes:
        embedder: The encoder that `learn` found.
        center: The mean of the training vectors, each at length 1.
        weight: The length of a row's features.
    """

    embedder: Embedder | None = None
    center: list[float] = field(default_factory=list)
    weight: float = 1.0

    @property
    def description(self) -> str:
        return f"{self.name} ({self.embedder.preset})" if self.embedder else self.name

    @property
    def width(self) -> int:
        return len(self.center)

    def with_encoders(self, encoders: Encoders) -> Self:
        if self.embedder and encoders.get(self.kind):
            return replace(self, embedder=self.embedder.moved_to(encoders[self.kind]))
        return self

    def cells_of(self, values: pd.Series, notation: Notation) -> Cells:
        """Only the user's marks make a gap: "none" or "?" may be the whole text."""
        return Cells(values, notation.missing)

    def learn(self, cells: Cells, source: Source, encoders: Encoders) -> np.ndarray:
        cells = self.cells_of(cells.values, source.notation)
        self.embedder = Embedder.find(self.kind, encoders.get(self.kind))
        vectors = self.read(cells, source)
        is_present = vectors.any(1)
        self.rows = len(vectors)
        self.gaps = float(1 - is_present.mean())
        if is_present.any() and np.ptp(vectors[is_present], axis=0).any():
            self.center = unit_length(vectors[is_present]).mean(0, dtype=float).round(7).tolist()
        return vectors

    def match_variance(self, variance: float) -> None:
        """Make its features vary this much in all; if that is 0, as much as standardised ones."""
        self.weight = float(variance or self.width) ** 0.5

    def read(self, cells: Cells, source: Source) -> np.ndarray:
        assert self.embedder, "a column reads only after it has learned"
        items = [*self._items(cells, source), None]  # the last is for the gaps, whose code is -1
        return self.embedder.embed(items, source.verbose)[cells.codes]

    def write_features(self, vectors: np.ndarray, out: np.ndarray) -> None:
        """Into `out`. A gap stays at the centre."""
        is_present = vectors.any(1, keepdims=True)
        directions = unit_length(unit_length(vectors) - np.array(self.center, "float32"))
        out[:] = self.weight * is_present * directions

    def oddities(self, values: np.ndarray, cells: Cells) -> dict[Oddity, np.ndarray]:
        return {"gaps": ~np.any(values, axis=1)}

    def _items(self, cells: Cells, source: Source) -> list[str]:
        """What the encoder is given for each distinct value."""
        return cells.text.tolist()


class TextColumn(EmbeddedColumn):
    """Free text."""

    kind = "text"
    title = "Text"


class ImageColumn(EmbeddedColumn):
    """Paths of images. Those in a file start from its folder."""

    kind = "image"
    title = "Images"

    def _items(self, cells: Cells, source: Source) -> list[str]:
        return [os.path.join(source.folder, path) for path in cells.text.tolist()]
