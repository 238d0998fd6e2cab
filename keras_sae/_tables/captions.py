"""Comparing a table's photos with words, through an encoder of both, such as SigLIP."""

import os
from typing import NamedTuple

import numpy as np

from keras_sae._embedding import for_captions
from keras_sae._numerics.geometry import unit_length
from keras_sae._tables.columns.base import Encoders
from keras_sae._tables.columns.embedded import ImageColumn, presets_for
from keras_sae._tables.columns.learning import LearnedTable

# The encoder was trained on captions, and does better with those than with a bare name.
_CAPTIONS = ("a photo of {}.", "a photo of a {}.", "this is a photo of the {}.")


class Compared(NamedTuple):
    """Vectors of length 1, whose products say how well a text describes a photo."""

    photos: np.ndarray  # zeros for a row that has none
    texts: np.ndarray


def compared(
    learned: LearnedTable, rows: np.ndarray, texts: list[str], encoders: Encoders, verbose: bool
) -> Compared:
    """These rows' photos, from the first column that has any, beside the texts."""
    embedder = for_captions(presets_for(ImageColumn.kind, encoders))
    photos = embedder.embed(_paths(learned, rows), verbose)
    captions = [caption.format(text) for text in texts for caption in _CAPTIONS]
    vectors = unit_length(embedder.embed_captions(captions))
    means = vectors.reshape(len(texts), len(_CAPTIONS), -1).mean(1)
    return Compared(unit_length(photos), unit_length(means))


def _paths(learned: LearnedTable, rows: np.ndarray) -> list[str | None]:
    columns = enumerate(learned.preparation.columns)
    position, column = next(pair for pair in columns if isinstance(pair[1], ImageColumn))
    assert isinstance(column, ImageColumn)
    cells = column.cells_of(learned.table.iloc[rows, position], learned.notation)
    paths = [os.path.join(learned.notation.folder, name) for name in cells.strings]
    return cells.by_row(np.array(paths, object), None).tolist()
