"""Rows as the page shows them. It knows each by its number in the log, and never by a path."""

import math
import re
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from keras_sae.labeling import Draft
from keras_sae.labeling.for_commands import State, cell_texts

Json: TypeAlias = dict[str, Any]

_MOST_CELLS = 300
_GUESSES = 9  # each has a key
_PIXEL = re.compile(r"pixel[_ ]?\d+(_\d+)?", re.IGNORECASE)
_LEAST_SIDE = 4


def of(state: State, positions: np.ndarray, photos: str | None, draft: Draft | None) -> list[Json]:
    """`photos` is their column. With a draft they have its guesses, but for an audit's rows."""
    cells = state.rows.cells.iloc[positions]
    pixels = _pixel_columns(cells)
    hidden = {state.settings.id, photos, "row_key", *pixels}
    names = [name for name in cells if name not in hidden]
    texts = cell_texts(cells[names[:_MOST_CELLS]])
    pictures = _pictures(cells[pixels])
    labels = labels_at(state, positions)

    cards = []
    for place, position in enumerate(positions):
        is_blind = bool(state.is_blind[position])
        card = {
            "row": int(state.rows.numbers[position]),
            "id": str(cells.index[place]),
            "cells": list(zip(names, texts[place], strict=False)),
            "hiddenCells": max(0, len(names) - _MOST_CELLS),
            "hasPhoto": photos is not None,
            "pixels": pictures[place],
            "label": labels[place],
            "isBlind": is_blind,
            "origin": "given",
            "guess": None,
            "ranking": [],
        }
        if draft and not is_blind and cells.index[place] in draft.scores.index:
            card |= _guesses(draft, cells.index[place])
        cards.append(card)
    return cards


def labels_at(state: State, positions: np.ndarray) -> list[Any]:
    """None, a class, a list of tags or a list of numbers."""
    is_labeled = state.is_labeled[positions]
    if not is_labeled.any():
        return [None] * len(positions)
    labels = pd.DataFrame(state.labels().iloc[positions])
    rows = zip(labels.to_numpy(object), is_labeled, strict=True)
    return [_as_answer(values, state) if has_label else None for values, has_label in rows]


def _as_answer(values: np.ndarray, state: State) -> object:
    if state.task == "regression":
        return [float(value) for value in values]
    if len(values) > 1:
        return [tag for tag, has in zip(state.settings.targets, values, strict=True) if has]
    if state.task == "multilabel":
        return [state.class_of(tag) for tag in values[0]]
    return state.class_of(values[0])


def _guesses(draft: Draft, row_id: object) -> Json:
    scores = draft.scores.loc[row_id]
    if scores.empty:
        return {}
    if draft.task == "regression":
        return {"guess": [float(f"{value:.4g}") for value in scores]}
    ranking = scores.nlargest(_GUESSES).index.tolist()
    (guess,) = draft.guesses([row_id])
    return {"guess": guess, "ranking": ranking}


def _pixel_columns(cells: pd.DataFrame) -> list[str]:
    """Those of a square picture, as in scikit-learn's digits and in MNIST as a table."""
    names = [name for name in cells if _PIXEL.fullmatch(name)]
    side = math.isqrt(len(names))
    return names if side >= _LEAST_SIDE and side * side == len(names) else []


def _pictures(pixels: pd.DataFrame) -> list[list[float] | None]:
    """Each row's values, from 0 for its least to 1 for its largest."""
    if not len(pixels.columns):
        return [None] * len(pixels)
    flat = pd.to_numeric(pd.Series(pixels.to_numpy(object).ravel()), errors="coerce")
    values = np.nan_to_num(flat.to_numpy(float), posinf=0, neginf=0).reshape(pixels.shape)
    values -= values.min(1, keepdims=True)
    return (values / np.maximum(values.max(1, keepdims=True), 1e-12)).round(2).tolist()
