"""A column as it was given. Each distinct value in it is looked at once."""

import re
import unicodedata
from collections.abc import Collection
from decimal import Decimal
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from keras_sae._tables.parsing import numbers as _numbers

MISSING = (
    *("na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "null", "none", "?", "-", "--", "."),
    *("\N{EN DASH}", "\N{EM DASH}", "#div/0!", "#value!", "\\n"),
)
_INVISIBLE = dict.fromkeys(map(ord, "\N{ZERO WIDTH SPACE}\N{BYTE ORDER MARK}\N{SOFT HYPHEN}"))


def as_text(value: Any) -> str:
    """A typed cell as text that cannot be misread: 1.234 must not pass for a thousand."""
    if isinstance(value, float | np.floating | Decimal):
        text = str(value).removesuffix(".0")
        return f"{text}0" if re.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}", text) else text
    return "" if value is None else str(value)


def spelt(text: str) -> str:
    """One spelling for one category, whether it came as text, a number or a boolean."""
    if text.lower() in ("true", "false"):
        return text.lower()
    return text.rstrip("0").rstrip(".") if re.fullmatch(r"-?\d+\.(0|\d{3}0)", text) else text


def folded(text: str, keeps_case: bool = False) -> str:
    """What all spellings of one category have in common."""
    text = " ".join(unicodedata.normalize("NFC", text).translate(_INVISIBLE).split())
    return text if keeps_case else text.casefold()


class Cells:
    """`text` has the distinct values, stripped, and `codes` each row's place in it, or -1."""

    def __init__(self, values: pd.Series, missing: Collection[str] = MISSING) -> None:
        self.values, self.name, self.missing = values, values.name, missing
        self.is_numeric = values.dtype.kind in "iufm"
        self.is_dated = values.dtype.kind == "M"

    @cached_property
    def _factorized(self) -> tuple[np.ndarray, pd.Series]:
        try:
            codes, distinct = pd.factorize(self.values)
        except TypeError:
            raise TypeError(
                f"Column {self.name!r}: an argument must be a string or a number."
            ) from None
        if pd.api.types.infer_dtype(distinct) != "string" or distinct.dtype == "category":
            distinct = [as_text(value) for value in distinct]
        text = pd.Series(distinct, dtype="str").str.strip()
        is_known = ~text.str.lower().isin(["", *(mark.strip().lower() for mark in self.missing)])
        places, text = pd.factorize(text.where(is_known))
        return np.append(places, -1)[codes], pd.Series(text, dtype="str")

    @property
    def codes(self) -> np.ndarray:
        return self._factorized[0]

    @property
    def text(self) -> pd.Series:
        return self._factorized[1]

    @cached_property
    def counts(self) -> np.ndarray:
        return np.bincount(self.codes[self.codes >= 0], minlength=len(self.text))

    @cached_property
    def numbers(self) -> _numbers.Numbers:
        return _numbers.Numbers(self.text)

    def share(self, which: Any) -> float:
        """Of the rows that have a value, those whose value is among `which`."""
        return self.counts[np.asarray(which)].sum() / max(1, self.counts.sum())

    def by_row(self, values: Any, gap: Any = np.nan) -> np.ndarray:
        """From an entry for each distinct value to one for each row."""
        return np.append(values, gap)[self.codes]

    def first(self, wrong: Any) -> str:
        """The start of a message about the first row whose value is among `wrong`."""
        return self.at(int(self.by_row(np.asarray(wrong), False).argmax()))

    def at(self, row: int) -> str:
        value = self.values.iloc[row]
        value = value.item() if isinstance(value, np.generic) else value
        owner = "`y`" if self.name is None else f"Column {self.name!r}"
        return f"{owner} has {shortened(value)} in {place(self.values.index, row)}"


def place(index: pd.Index, row: int) -> str:
    return f"{index.name or 'row'} {index[row]}"


def shortened(value: Any) -> str:
    return repr(f"{value[:57]}..." if isinstance(value, str) and len(value) > 60 else value)


def listed(names: list[str], most: int) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" * (len(names) > most))
