"""A column as it was given, and how messages quote it. Each distinct value is looked at once."""

import re
import unicodedata
from collections.abc import Collection
from decimal import Decimal
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from keras_sae._tables.parsing import dates
from keras_sae._tables.parsing.numbers import Numbers

# What marks a missing value, in lower case, beside an empty cell.
MISSING = (
    *("na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "null", "none", "?", "-", "--", "."),
    *("\N{EN DASH}", "\N{EM DASH}", "#div/0!", "#value!", "\\n"),
)
_DROP_INVISIBLE = str.maketrans("", "", "\N{ZERO WIDTH SPACE}\N{BYTE ORDER MARK}\N{SOFT HYPHEN}")
# A fraction such as 1.234, which as text may be a whole number with a mark of thousands.
_LIKE_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")
# A number with a zero that adds nothing: Python's in 1.0, or that of `as_text` in 1.2340.
_ADDED_ZERO = re.compile(r"-?\d+\.(0|\d{3}0)")
_FEW_TEXTS = 100  # take less time in Python than pandas needs to start on them
_LONGEST_QUOTE = 60  # characters of a cell in a message


def as_text(value: object) -> str:
    """A typed cell as text that cannot be misread: 1.234 must not pass for a thousand."""
    if value is None:
        return ""
    if not isinstance(value, float | np.floating | Decimal):
        return str(value)
    text = str(value).removesuffix(".0")
    if _LIKE_THOUSANDS.fullmatch(text):
        return f"{text}0"
    return text


def canonical(text: str) -> str:
    """One spelling for one category, whether it came as text, a number or a boolean."""
    if text.lower() in ("true", "false"):
        return text.lower()
    if _ADDED_ZERO.fullmatch(text):
        return text.rstrip("0").rstrip(".")
    return text


def folded(text: str, keeps_case: bool = False) -> str:
    """What all spellings of one name have in common, whatever their case, spaces and Unicode."""
    visible = unicodedata.normalize("NFC", text).translate(_DROP_INVISIBLE)
    text = " ".join(visible.split())
    return text if keeps_case else text.casefold()


def whole_characters(text: str) -> str:
    """Less any half of an emoji, which is not text that can be encoded."""
    return text.encode(errors="ignore").decode()


def known_and_typed(cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Two masks of these texts: those that are not missing, and those that are numbers or dates."""
    text = pd.Series(cells.ravel(), dtype="str")
    is_known = ~text.str.lower().isin(["", *MISSING]).to_numpy()
    is_typed = Numbers(text).is_number | dates.looks_like(text)
    return is_known.reshape(cells.shape), is_typed.reshape(cells.shape)


class Cells:
    """A column as its distinct values, and for each row the position of its value among them.

    Masks and other arrays that the methods take have an entry for each distinct value.

    Attributes:
        values: The column as it was given.
        missing: What marks a missing value, in any case, beside an empty cell.
        is_numeric: Whether its type is one of numbers or durations, so that it needs no parsing.
        is_dated: Likewise, of dates.
    """

    def __init__(self, values: pd.Series, missing: Collection[str] = MISSING) -> None:
        self.values = values
        self.name = values.name
        self.missing = missing
        self.is_numeric = values.dtype.kind in "iufm"
        self.is_dated = values.dtype.kind == "M"

    @property
    def codes(self) -> np.ndarray:
        """For each row, the position of its value in `text`, or -1 if it is missing."""
        return self._codes_and_text[0]

    @cached_property
    def text(self) -> pd.Series:
        """The distinct values that are not missing, as text with no spaces around it."""
        return pd.Series(self._codes_and_text[1], dtype="str")

    @property
    def strings(self) -> list[str]:
        """The same as a list, which for one row is far quicker to make."""
        return self._codes_and_text[1].tolist()

    @cached_property
    def counts(self) -> np.ndarray:
        """How many rows have each value."""
        return np.bincount(self.codes[self.codes >= 0], minlength=len(self.text))

    @cached_property
    def numbers(self) -> Numbers:
        return Numbers(self.text)

    def share(self, which: ArrayLike) -> float:
        """Of the rows that have a value, those whose value is among `which`."""
        return self.counts[np.asarray(which)].sum() / max(1, self.counts.sum())

    def by_row(self, values: ArrayLike, gap: float | str | None = np.nan) -> np.ndarray:
        """From an entry for each distinct value to one for each row."""
        return np.append(values, np.asarray(gap))[self.codes]  # the code -1 finds the gap

    def first(self, wrong: ArrayLike) -> str:
        """The start of a message about the first row whose value is among `wrong`."""
        is_wrong = self.by_row(np.asarray(wrong), False)
        return self.at(int(is_wrong.argmax()))

    def at(self, row: int) -> str:
        """The start of a message about a row: "Column 'age' has 'old' in line 7"."""
        value = self.values.iloc[row]
        if isinstance(value, np.generic):
            value = value.item()
        owner = "`y`" if self.name is None else f"Column {self.name!r}"
        return f"{owner} has {shortened(value)} in {place(self.values.index, row)}"

    @cached_property
    def _codes_and_text(self) -> tuple[np.ndarray, np.ndarray | pd.Index]:
        try:
            raw_codes, distinct = pd.factorize(self.values)
        except TypeError:
            raise TypeError(
                f"Column {self.name!r}: an argument must be a string or a number."
            ) from None
        if pd.api.types.infer_dtype(distinct) != "string" or distinct.dtype == "category":
            distinct = [as_text(value) for value in distinct]
        marks = {"", *(mark.strip().lower() for mark in self.missing)}
        # Once more, since values that differed may be alike as stripped text, or missing.
        new_codes, text = pd.factorize(_stripped_or_gaps(distinct, marks))
        codes = np.append(new_codes, -1)[raw_codes]
        return codes, text


def _stripped_or_gaps(texts: Collection[str], marks: set[str]) -> pd.Series | np.ndarray:
    if len(texts) <= _FEW_TEXTS:
        stripped = [text.strip() for text in texts]
        return np.array([None if text.lower() in marks else text for text in stripped], object)
    text = pd.Series(texts, dtype="str").str.strip()
    return text.where(~text.str.lower().isin(marks))


def place(index: pd.Index, row: int) -> str:
    """Where the user finds the row at this position, such as "line 7"."""
    return f"{index.name or 'row'} {index[row]}"


def shortened(value: object) -> str:
    """A cell as a message quotes it."""
    if isinstance(value, str) and len(value) > _LONGEST_QUOTE:
        value = value[: _LONGEST_QUOTE - len("...")] + "..."
    return repr(value)


def listed(names: list[str], most: int) -> str:
    """The first `most` names, and how many others there are: "a, b and 3 more"."""
    text = ", ".join(names[:most])
    if len(names) > most:
        text += f" and {len(names) - most:,} more"
    return text
