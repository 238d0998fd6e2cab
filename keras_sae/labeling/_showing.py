"""Labels, predictions and cells as text for a person."""

import re

import pandas as pd

from keras_sae import _tables

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")  # which a terminal would obey


def shown(value: object) -> str:
    """A label, a prediction or a cell, on one line."""
    if isinstance(value, float):
        return f"{value:.6g}"
    return " ".join(_CONTROL.sub(" ", str(value)).split())


def shortened(value: object, length: int) -> str:
    """The same in so many characters at most. A gap is ""."""
    if pd.isna(value):
        return ""
    text = shown(value)
    if len(text) > length:
        return f"{text[: length - 1]}…"
    return text


def cell_texts(cells: pd.DataFrame) -> list[list[str]]:
    """Each row's cells, whole and with all their digits. A gap is ""."""
    columns = [_tables.exact(values) for _, values in cells.items()]
    texts = [["" if cell is None else str(cell) for cell in column] for column in columns]
    return [[column[row] for column in texts] for row in range(len(cells))]


def shown_label(value: object) -> str:
    """A label or a prediction. Only a list of tags can be empty."""
    return shown(value) or "no tags"
