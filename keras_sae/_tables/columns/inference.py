"""Which kind each column of a training table is, or why it is left out."""

import re
from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow
from pyarrow import compute

from keras_sae._embedding import SUFFIXES
from keras_sae._tables.columns.base import Column, IgnoredColumn
from keras_sae._tables.columns.categorical import MOST_NAMED
from keras_sae._tables.columns.kinds import CLASSES
from keras_sae._tables.parsing import dates
from keras_sae._tables.parsing.cells import Cells
from keras_sae._utils.warnings import column_as, warn


class _Guess(NamedTuple):
    """A column's kind, and why, if it is left out."""

    kind: str
    reason: str = ""


_NUMBER = _Guess("number")
_CATEGORY = _Guess("category")
_DATE = _Guess("date")
_TEXT = _Guess("text")
_IMAGE = _Guess("image")
_EMPTY = _Guess("ignore", "empty")
_ID = _Guess("ignore", "an id")
_ROW_NUMBER = _Guess("ignore", "a row number")
_NAMES = _Guess("ignore", "names or ids")
FREE_TEXT_REASON = "free text"
_FREE_TEXT = _Guess("ignore", FREE_TEXT_REASON)
_IMAGE_PATHS = _Guess("ignore", "paths of images")
_IF_EMBEDDED = {_FREE_TEXT: _TEXT, _IMAGE_PATHS: _IMAGE}

# Like the limits in the functions below, these are rules of thumb.
_MANY_VALUES = 20  # a column with no more distinct values than this holds no ids or names
_NEARLY_ALL = 0.9  # of the rows, or of the distinct values
# The shares of its rows, or of its distinct values, from which a column is numbers or dates.
_ROW_SHARE = 0.5
_VALUE_SHARE = 0.8
_SAMPLE_SIZE = 2000  # distinct values, for the tests that are slow

_THINGS = (
    "customer|cust|client|user|member|account|acct|order|invoice|ticket|case|patient|employee|emp|"
    "student|product|item|transaction|policy|contract|serial|record|row|person|kunden?"
)
_ID_NAME = re.compile(
    rf"""
    (?i:
        (^|[^a-z]) (id|uuid|guid|nb?r|no\.?|sku|ssn|mrn) $      # order_id, Item No.
      | ^(key|index)$ | ^id[^a-z] | ^unnamed | phone$ | nummer$ | \#$
      | (^|[^a-z]) ({_THINGS}|loan|claim) [^a-z]? (id|no\.?|nr\.?|num|number|code|key|ref) $
      | ^({_THINGS})$
    )
    | [a-z]I[dD]$                                               # orderId
    """,
    re.VERBOSE,
)
_POSTAL_NAME = re.compile(r"(?i)(^|[^a-z])(zip|plz|post(al)?[^a-z]?code|zip[^a-z]?code)$")
_FRACTION = r"-?\d+[.,]0*[1-9]\d*"
_NO_DIGIT = r"[A-Za-z][ -/:-~]*[A-Za-z.?!]"  # nor the dash of an accountant's zero at an end
# These have Unicode's classes, for `_share_with`.
_WITH_UNIT = r"^[<>~]?\s*[+-]?\p{Sc}?\d[\d.,]*\s?[\pL°/]{0,5}$"  # 12 kg, <5, $3K
_TWO_WORDS = r"\pL \pL|\p{Han}"
# Where a script has no spaces, six signs count as three words.
_THREE_WORDS = r"\pL\S*\s+\S+\s+\S*\pL|[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]{6}"


def choose_columns(
    table: Sequence[Cells], asked: Mapping[Hashable, str], is_named: bool
) -> list[Column]:
    """A column of the right class for each of the table's. They have yet to learn."""
    guesses = [_kind_of(cells, asked, is_named) for cells in table]
    guesses = _with_lone_embeddings(guesses, table, asked)
    return [_column(str(cells.name), guess) for cells, guess in zip(table, guesses, strict=True)]


def is_named_id(column: pd.Series) -> bool:
    """Whether it has an id's name, and another value in each row."""
    if not _ID_NAME.search(str(column.name)):
        return False
    text = column.astype(str)
    return text.is_unique and _are_named_ids(text, str(column.name))


def names_photos(table: pd.DataFrame) -> bool:
    """Whether any cell ends as the name of an image file does."""
    cells = pd.Series(table.select_dtypes(exclude="number").to_numpy(object).ravel(), dtype="str")
    return bool(cells.str.strip().str.lower().str.endswith(SUFFIXES).any())


def _column(name: str, guess: _Guess) -> Column:
    if guess.kind == "ignore":
        return IgnoredColumn(name, guess.reason)
    return CLASSES[guess.kind](name)


def _kind_of(cells: Cells, asked: Mapping[Hashable, str], is_named: bool) -> _Guess:
    if cells.name in asked:
        kind = asked[cells.name]
        return _Guess(kind, "as asked") if kind == "ignore" else _Guess(kind)
    guess = _by_dtype(cells, is_named)
    if guess is None:
        guess = _by_values(cells, is_named)
    return guess


def _by_dtype(cells: Cells, is_named: bool) -> _Guess | None:
    """None for text, and for whole numbers under a name, which may be ids or codes."""
    values = cells.values
    is_typed = cells.is_numeric or cells.is_dated
    if values.isna().all() or (not is_typed and cells.text.empty):
        return _EMPTY
    if isinstance(values.dtype, pd.CategoricalDtype) or values.dtype.kind == "b":
        return _CATEGORY
    if cells.is_dated:
        return _DATE
    is_duration = values.dtype.kind == "m"
    has_fractions = values.dtype.kind == "f" and (values % 1 > 0).any()
    if is_duration or has_fractions or (cells.is_numeric and not is_named):
        return _NUMBER
    return None


def _by_values(cells: Cells, is_named: bool) -> _Guess:
    name = str(cells.name) if is_named else ""
    distinct = len(cells.text)
    is_varied = distinct > _MANY_VALUES and distinct > _NEARLY_ALL * cells.counts.sum()
    if is_varied and _are_named_ids(cells.text, name):
        return _ID
    if _are_codes(cells.text, name):
        return _ID if is_varied else _CATEGORY
    is_prose = _is_prose(cells)
    if is_prose or not _is_mostly_numbers(cells):
        return _of_text(cells, is_prose)
    if is_varied and is_named:
        return _of_varied_numbers(cells)
    return _NUMBER


def _of_varied_numbers(cells: Cells) -> _Guess:
    """Nearly every row has a number of its own, so it may be an id under any name."""
    text = cells.text
    if not text.str.fullmatch(r"\+?\d{1,18}").all():
        return _NUMBER
    numbers = cells.numbers.values(".")
    if numbers[0] in (0, 1) and (np.diff(cells.by_row(numbers)[cells.codes >= 0]) == 1).all():
        return _ROW_NUMBER
    widths = text.str.len()
    is_unique = cells.counts.max() == 1
    are_serials = is_unique and numbers.min() > 9999 and np.ptp(numbers) < 2 * len(numbers)
    are_phone_numbers = text.str.startswith("+").all() and widths.min() > 8
    if are_serials or are_phone_numbers:
        return _ID
    # Amounts differ in width, and many of them are round.
    if is_unique and widths.min() == widths.max() > 5 and text.str.endswith("0").mean() < 0.4:
        warn(
            f"Column {cells.name!r} is read as a quantity, but may be an id or a date. If so, say "
            f"{column_as(cells.name, 'ignore')} or {column_as(cells.name, 'date')}."
        )
    return _NUMBER


def _of_text(cells: Cells, is_prose: bool) -> _Guess:
    """Most of its values are not numbers."""
    text = cells.text
    distinct = len(text)
    rows = cells.counts.sum()
    seldom_repeats = distinct > rows / 2
    if text.str.lower().str.endswith(SUFFIXES).mean() >= _NEARLY_ALL:
        return _IMAGE_PATHS if seldom_repeats else _CATEGORY
    if not is_prose and _is_mostly_dates(cells):
        return _DATE
    if distinct > 10 and _share_with(_WITH_UNIT, text) >= _NEARLY_ALL:
        raise ValueError(
            f"{cells.first(~cells.numbers.is_number)}, which looks like a number with a unit. "
            f"Remove the units, or say {column_as(cells.name, 'category')}."
        )
    has_many_values = distinct > _MANY_VALUES and seldom_repeats
    hardly_repeats = distinct > _NEARLY_ALL * rows > 4
    if (has_many_values or hardly_repeats) and _are_words(text):
        return _FREE_TEXT
    return _NAMES if has_many_values else _CATEGORY


def _with_lone_embeddings(
    guesses: list[_Guess], table: Sequence[Cells], asked: Mapping[Hashable, str]
) -> list[_Guess]:
    """Beside other columns, images need a flag, and `selection` decides on free text."""
    varying = [
        position
        for position, guess in enumerate(guesses)
        if guess.kind != "ignore" and table[position].values.nunique() > 1
    ]
    has_free_text = _FREE_TEXT in guesses  # beside which two-word values are names
    if not varying:
        if has_free_text:
            return [_IF_EMBEDDED.get(guess, guess) for guess in guesses]
        return [_embedded(guess, cells) for guess, cells in zip(guesses, table, strict=True)]

    for guess, cells in zip(guesses, table, strict=True):
        if guess == _IMAGE_PATHS:
            name = str(cells.name)
            warn(
                f"Column {name!r} holds {guess.reason}, and is left out. To use it, say "
                f"{column_as(name, 'image')}."
            )
    first = varying[0]
    is_lone_category = len(varying) == 1 and guesses[first] == _CATEGORY and not has_free_text
    if is_lone_category and table[first].name not in asked and _could_be_text(table[first]):
        return [*guesses[:first], _TEXT, *guesses[first + 1 :]]
    return guesses


def _embedded(guess: _Guess, cells: Cells) -> _Guess:
    """The column as text or images if it can be, since there is nothing else to learn from."""
    if guess == _NAMES and _could_be_text(cells):
        return _TEXT
    return _IF_EMBEDDED.get(guess, guess)


def _could_be_text(cells: Cells) -> bool:
    """Even if it repeats, or its texts are short or few. As categories, few would say nothing."""
    return (
        not cells.is_numeric
        and (len(cells.text) > MOST_NAMED or cells.counts.max() == 1)
        and _share_with(_TWO_WORDS, cells.text) > 0.5
    )


def _are_named_ids(text: pd.Series, name: str) -> bool:
    """Under a name like an id's, fractions and sentences are still data."""
    if not _ID_NAME.search(name):
        return False
    return not text.str.fullmatch(_FRACTION).any() and not _are_words(text)


def _are_codes(text: pd.Series, name: str) -> bool:
    """Digits that are no quantity: some start with a zero, or they are postal codes."""
    if not text.str.fullmatch(r"\d+").all():
        return False
    return bool(text.str.match(r"0\d").any() or _POSTAL_NAME.search(name))


def _are_words(text: pd.Series) -> bool:
    return _share_with(_THREE_WORDS, text[:_SAMPLE_SIZE]) > 0.5


def _share_with(pattern: str, text: pd.Series) -> float:
    """By Arrow's regular expressions, since pandas may use Python's, which lack those classes."""
    matches = compute.match_substring_regex(pyarrow.array(text, pyarrow.large_string()), pattern)
    return compute.mean(matches).as_py() or 0.0


def _is_prose(cells: Cells) -> bool:
    """So many values have no digit that they can be neither numbers nor dates. It is quick."""
    has_no_digit = cells.text.str.fullmatch(_NO_DIGIT).to_numpy(bool)
    return cells.share(has_no_digit) > 1 - _ROW_SHARE and has_no_digit.mean() > 1 - _VALUE_SHARE


def _is_mostly_numbers(cells: Cells) -> bool:
    """By rows; or by distinct values, since an unknown mark for missing may fill most rows."""
    is_number = cells.numbers.is_number
    enough_values = max(5, _VALUE_SHARE * len(is_number))
    return cells.share(is_number) >= _ROW_SHARE or is_number.sum() >= enough_values


def _is_mostly_dates(cells: Cells) -> bool:
    sample = slice(None, None, max(1, len(cells.text) // _SAMPLE_SIZE))
    is_date = dates.looks_like(dates.tidied(cells.text[sample]))
    return bool(np.average(is_date, weights=cells.counts[sample]) >= _ROW_SHARE)
