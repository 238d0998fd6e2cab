"""Comparing a table's photos with words, through an encoder of both, such as SigLIP."""

import os

import numpy as np

from keras_sae._embedding import Embedder
from keras_sae._numerics.geometry import unit_length
from keras_sae._tables.columns.embedded import ImageColumn
from keras_sae._tables.columns.learning import LearnedTable

# The encoder was trained on captions, and does better with those than with a bare name.
_CAPTIONS = ("a photo of {}.", "a photo of a {}.", "this is a photo of the {}.")


def encoder_in(learned: LearnedTable) -> Embedder | None:
    """The first that reads captions, among those of the table's first column of photos."""
    _, column = _first_photos(learned)
    return next((embedder for embedder in column.embedders if embedder.reads_captions), None)


def likeness(
    learned: LearnedTable,
    rows: np.ndarray,
    texts: list[str],
    embedder: Embedder,
    verbose: bool = False,
) -> np.ndarray:
    """The cosine of each of these rows' photo with each text. It is 0 for a row that has none."""
    photos = embedder.embed(_paths(learned, rows), verbose)
    captions = [caption.format(text) for text in texts for caption in _CAPTIONS]
    vectors = unit_length(embedder.embed_captions(captions))
    means = vectors.reshape(len(texts), len(_CAPTIONS), -1).mean(1)
    return unit_length(photos) @ unit_length(means).T


def _first_photos(learned: LearnedTable) -> tuple[int, ImageColumn]:
    columns = enumerate(learned.preparation.columns)
    return next((position, own) for position, own in columns if isinstance(own, ImageColumn))


def _paths(learned: LearnedTable, rows: np.ndarray) -> list[str | None]:
    position, column = _first_photos(learned)
    cells = column.cells_of(learned.table.iloc[rows, position], learned.notation)
    paths = [os.path.join(learned.notation.folder, name) for name in cells.strings]
    return cells.by_row(np.array(paths, object), None).tolist()
