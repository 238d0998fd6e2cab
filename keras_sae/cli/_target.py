"""Reading the target columns of a file: the task, and which rows have a label."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from keras_sae.estimators import _columns
from keras_sae.estimators._notation import Notation, first, is_number

_MAY_BE_A_CLASS = ("none", "-", "--")


class Target(NamedTuple):
    task: str
    values: np.ndarray  # None or NaN where there is no label
    notes: list[str]


def read(
    columns: pd.DataFrame,
    task: str | None,
    unlabeled: Sequence[str] | None,
    missing: tuple[str, ...],
    notation: Notation,
) -> Target:
    """`unlabeled` replaces the `missing` marks."""
    marks = missing if unlabeled is None else tuple(unlabeled)
    texts = [_columns.as_text(values, marks) for _, values in columns.items()]
    for text in texts:
        if text.isna().all():
            raise ValueError(f"No row has a label in column {text.name!r}.")
    task = task or ("regression" if len(texts) > 1 else _task(texts[0].dropna()))
    if task == "regression":
        values = np.column_stack([notation.numbers(text, is_target=True) for text in texts])
        values[np.isin(values, _columns.numeric_marks(marks))] = np.nan
        return Target(task, values[:, 0] if len(texts) == 1 else values, [])
    if len(texts) > 1:
        raise ValueError("Classification takes one --target.")
    cells, text = columns.iloc[:, 0], texts[0]
    if unlabeled is None and not is_number(text.dropna()).all():
        text = _with_doubtful_classes(_columns.as_text(cells), text)
    hidden = _columns.as_text(cells)[text.isna()].dropna().unique()
    notes = [f"{mark!r} marks a row with no label; --unlabeled overrules that." for mark in hidden]
    classes = pd.Series(text.dropna().unique(), dtype=object)
    if (alike := classes[classes.str.lower().str.rstrip(".").duplicated(keep=False)]).any():
        names = ", ".join(map(repr, sorted(alike, key=str.lower)[:6]))
        notes.append(f"These are spelt alike, but are read as different classes: {names}.")
    if (text == "-1").any():
        notes.append("-1 is read as a class. If it marks a row with no label, say --unlabeled=-1.")
    return Target(task, _as_typed(cells, text), notes)


def _task(text: pd.Series) -> str:
    distinct = pd.Series(text.unique(), dtype=object)
    is_code = distinct.str.fullmatch(r"0\d+").any()
    if len(distinct) <= 2 or is_code or is_number(distinct).mean() <= 0.5:
        return "classification"
    numbers = distinct[is_number(distinct)]
    if not numbers.str.fullmatch(r"[+-]?\d{1,9}([.,]00?)?").all():
        return "regression"
    whole = numbers.str.extract(r"([+-]?\d+)")[0].astype(int)
    repeats = len(text) >= 5 * len(distinct)
    counts_up = whole.min() in (-1, 0, 1) and whole.max() - whole.min() < len(whole)
    few = len(distinct) <= min(10, len(text) / 2) or (repeats and len(distinct) <= 20)
    return "classification" if few or (repeats and counts_up) else "regression"


def _with_doubtful_classes(everything: pd.Series, text: pd.Series) -> pd.Series:
    """Beside "mild" and "severe", "none" may be a class. It is, if something else marks a gap."""
    doubtful = everything.str.lower().isin(_MAY_BE_A_CLASS)
    if doubtful.any() and not (text.isna() & ~doubtful).any() and not (text == "+").any():
        raise ValueError(
            f"{first(everything, doubtful)}, which may be a class or mark a row with no label. Say "
            f"--unlabeled={everything[doubtful].iloc[0]} for a mark, or --unlabeled= for a class."
        )
    return text.where(~doubtful, everything)


def _as_typed(cells: pd.Series, text: pd.Series) -> np.ndarray:
    """Each class as it was first spelt, or as an integer where that loses nothing."""
    known = text.notna()
    spellings = dict(zip(text[known][::-1], cells[known][::-1].map(str), strict=True))
    if text[known].str.fullmatch(r"0|-?[1-9]\d{0,14}").all():
        return np.array([int(label) if label in spellings else None for label in text], object)
    return np.array([spellings.get(label) for label in text], object)
