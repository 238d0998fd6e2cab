"""Labels, predictions and cells as text for a person."""

import re

import pandas as pd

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


def shown_label(value: object) -> str:
    """A label or a prediction. Only a list of tags can be empty."""
    return shown(value) or "no tags"
