"""Columns of free text. A long text is read in passages, or by the sentences that matter."""

import hashlib
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from keras_sae._embedding import Embedder, for_texts, warn_of_unread, windows
from keras_sae._numerics import attention
from keras_sae._tables.columns.base import Source
from keras_sae._tables.columns.embedded import EmbeddedColumn
from keras_sae._tables.parsing.cells import Cells
from keras_sae._utils.warnings import column_as

# Rules of thumb, in words.
_SHORT = 40  # a sentence or two
_SEVERAL_SENTENCES = 60
_LONG = 150  # about what an encoder reads at once

_LEAST_TEXTS = 10  # to learn an attention from
_LEAST_SHORT_SHARE = 1 / 3  # of the texts, for the short ones to stand for all
_MOST_SENTENCES = 20_000  # at once; a bound on time and memory


@dataclass(kw_only=True)
class TextColumn(EmbeddedColumn):
    """Free text.

    Attributes:
        attention: The fields of the `Attention` by which a long text's sentences are weighed.
            Without one, all of its passages count alike.
        attends_from: A text is read by sentences if it has more words than this.
    """

    kind = "text"
    title = "Text"

    attention: list[list[float]] = field(default_factory=list)
    attends_from: int = _LONG

    def has_long_texts(self, cells: Cells, rows: np.ndarray) -> bool:
        """Whether these rows have enough of them to learn an attention from."""
        codes = np.unique(cells.codes[rows])
        texts = cells.text.iloc[codes[codes >= 0]]
        return sum(windows.is_longer(text, _LONG) for text in texts) >= _LEAST_TEXTS

    def attending(self, cells: Cells, rows: np.ndarray, y: np.ndarray) -> Self | None:
        """The same, attending to the sentences that decide the labels `y` of these `rows`.

        None unless long texts have such sentences. It has yet to `learn_anew`.
        """
        has_text = cells.codes[rows] >= 0
        texts = cells.text.iloc[cells.codes[rows][has_text]].tolist()
        if not (self.width and self.has_long_texts(cells, rows)):
            return None
        attending = replace(self, attends_from=_SEVERAL_SENTENCES)
        parts = next(_batches([attending._parts(text) for text in texts]))
        count = len(parts)
        rival = self._unit(self.vectors(texts[:count]))
        found = attention.from_labels(self._bags(parts), y[has_text][:count], rival, self._spans())
        return None if found is None else replace(attending, attention=_stored(found))

    def learn_anew(self, cells: Cells, source: Source) -> np.ndarray:
        """Like `learn`, but it keeps its encoders and its attention."""
        return self._learn_center(self.read(cells, source))

    def _items(self, cells: Cells, source: Source) -> list[str]:
        texts = cells.strings
        lengths = np.array([len(text) for text in texts], int)
        is_too_long = lengths > windows.MOST_CHARACTERS
        if is_too_long.any() and all(embedder.reads_all for embedder in self.embedders):
            raise ValueError(
                f"{cells.first(is_too_long)}. {windows.TOO_LONG} To fit without the column, say "
                f"{column_as(self.name, 'ignore')}."
            )
        return texts

    def _hash(self, item: str) -> bytes:
        """The quick encoders see neither case, nor accents, nor how words are spaced."""
        signs = unicodedata.normalize("NFD", item.casefold())
        plain = "".join(sign for sign in signs if unicodedata.category(sign)[0] not in "MZC")
        return hashlib.sha256(plain.encode()).digest() if plain else bytes(32)

    def _default_embedders(self, items: list[str], source: Source) -> list[Embedder]:
        return for_texts(items, f"the texts in {self.name!r}")

    def _warn_of_unread(self, items: list[str]) -> None:
        warn_of_unread(self.embedders, items, f"the texts in {self.name!r}")

    def _learn_to_embed(self, items: Sequence[str | None], verbose: bool) -> np.ndarray:
        """Where many texts are short, the sentences that matter in a long one are like those."""
        vectors = super()._learn_to_embed(self._without_long(items), verbose)
        is_short = np.array(
            [bool(text) and not windows.is_longer(text or "", _SHORT) for text in items]
        )
        if is_short.sum() >= max(_LEAST_TEXTS, _LEAST_SHORT_SHARE * len(items)):
            short = self._unit(vectors[is_short])
            self.attention = _stored(attention.towards_typical(short, self._spans()))
        return self._with_long(vectors, items, verbose)

    def _embed(self, items: Sequence[str | None], verbose: bool) -> np.ndarray:
        return self._with_long(super()._embed(self._without_long(items), verbose), items, verbose)

    def _without_long(self, items: Sequence[str | None]) -> list[str | None]:
        return [None if self._is_long(text) else text for text in items]

    def _with_long(
        self, vectors: np.ndarray, items: Sequence[str | None], verbose: bool
    ) -> np.ndarray:
        """Fills in the vectors of the long texts."""
        long = {row: text for row, text in enumerate(items) if text and self._is_long(text)}
        if long and not self.attention:
            vectors[list(long)] = super()._embed(list(long.values()), verbose)
        elif long:
            weighing = attention.Attention(*np.array(self.attention, "float32"))
            batches = _batches([windows.sentences(text) for text in long.values()])
            bags = (bag for parts in batches for bag in self._bags(parts, verbose))
            vectors[list(long)] = [weighing.pooled(bag) for bag in bags]
        return vectors

    def _is_long(self, text: str | None) -> bool:
        return windows.is_longer(text or "", self.attends_from)

    def _parts(self, text: str) -> list[str]:
        return windows.sentences(text) if self._is_long(text) else [text]

    def _bags(self, parts: list[list[str]], verbose: bool = False) -> list[np.ndarray]:
        """For each text, the vectors of its parts."""
        vectors = super()._embed([part for own in parts for part in own], verbose)
        return windows.regrouped(self._unit(vectors), parts)


def _batches(parts: list[list[str]]) -> Iterator[list[list[str]]]:
    """Whole texts, with a bounded number of sentences in all."""
    batch: list[list[str]] = []
    count = 0
    for own in parts:
        batch.append(own)
        count += len(own)
        if count >= _MOST_SENTENCES:
            yield batch
            batch = []
            count = 0
    if batch:
        yield batch


def _stored(found: attention.Attention) -> list[list[float]]:
    return np.array(found, float).round(4).tolist()
