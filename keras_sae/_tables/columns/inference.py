"""What kind of values a column holds."""

import re

import numpy as np
import pandas as pd

from keras_sae._embedding import SUFFIXES
from keras_sae._tables.parsing import dates as _dates
from keras_sae._tables.parsing.cells import Cells
from keras_sae._utils.warnings import warn

FREE_TEXT, IMAGE_PATHS = "free text", "paths of images"
_THINGS = (
    "customer|cust|client|user|member|account|acct|order|invoice|ticket|case|patient|employee|emp|"
    "student|product|item|transaction|policy|contract|serial|record|row|person|kunden?"
)
_ID_NAME = re.compile(
    r"(?i:(^|[^a-z])(id|uuid|guid|nb?r|no\.?|sku|ssn|mrn)$|^(key|index)$|^id[^a-z]|^unnamed|phone$|nummer$|#$"
    rf"|(^|[^a-z])({_THINGS}|loan|claim)[^a-z]?(id|no\.?|nr\.?|num|number|code|key|ref)$|^({_THINGS})$)|[a-z]I[dD]$"
)
_POSTAL_NAME = re.compile(r"(?i)(^|[^a-z])(zip|plz|post(al)?[^a-z]?code|zip[^a-z]?code)$")
_WITH_UNIT = r"[<>~]?\s*[+-]?\p{Sc}?\d[\d.,]*\s?[\pL°/]{0,5}"


def infer(cells: Cells, is_named: bool) -> tuple[str, str]:
    """A column's kind, and why, if it is left out."""
    values, name = cells.values, str(cells.name) if is_named else ""
    if values.isna().all() or (not (cells.is_numeric or cells.is_dated) and cells.text.empty):
        return "ignore", "empty"
    if isinstance(values.dtype, pd.CategoricalDtype) or values.dtype.kind == "b":
        return "category", ""
    if cells.is_dated:
        return "date", ""
    if values.dtype.kind == "m" or (values.dtype.kind == "f" and (values % 1 > 0).any()):
        return "number", ""
    if cells.is_numeric and not is_named:
        return "number", ""
    text, distinct, rows = cells.text, len(cells.text), cells.counts.sum()
    is_varied = distinct > 20 and distinct > 0.9 * rows
    if (
        is_varied
        and _ID_NAME.search(name)
        and not text.str.fullmatch(r"-?\d+[.,]0*[1-9]\d*").any()
        and not _are_words(text)
    ):
        return "ignore", "an id"
    is_code = text.str.fullmatch(r"\d+").all() and (
        text.str.match(r"0\d").any() or _POSTAL_NAME.search(name)
    )
    if is_code:
        return ("ignore", "an id") if is_varied else ("category", "")
    if _is_mostly_numbers(cells):
        return _of_numbers(cells) if is_varied and is_named else ("number", "")
    if text.str.lower().str.endswith(SUFFIXES).mean() >= 0.9:
        return ("ignore", IMAGE_PATHS) if distinct > rows / 2 else ("category", "")
    sample = slice(None, None, max(1, distinct // 2000))
    if (
        np.average(_dates.looks_like(_dates.tidied(text[sample])), weights=cells.counts[sample])
        >= 0.5
    ):
        return "date", ""
    if distinct > 10 and text.str.fullmatch(_WITH_UNIT).mean() >= 0.9:
        raise ValueError(
            f"{cells.first(~cells.numbers.is_number)}, which looks like a number with a unit. "
            f"Remove the units, or say --column '{cells.name}=category' (`column_types` in Python)."
        )
    if _are_words(text) and (distinct > 0.9 * rows > 4 or (distinct > 20 and distinct > rows / 2)):
        return "ignore", FREE_TEXT
    if distinct > 20 and distinct > rows / 2:
        return "ignore", "names or ids"
    return "category", ""


def could_be_text(cells: Cells) -> bool:
    """Even if it repeats, or its texts are short or few. As categories, few would say nothing."""
    return (
        not cells.is_numeric
        and (len(cells.text) > 50 or cells.counts.max() == 1)
        and cells.text.str.contains(r"\pL \pL|\p{Han}").mean() > 0.5
    )


def _are_words(text: pd.Series) -> bool:
    """Three words or more; or, where a script has no spaces, as many signs."""
    return bool(
        text[:2000]
        .str.contains(r"\pL\S*\s+\S+\s+\S*\pL|[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]{6}")
        .mean()
        > 0.5
    )


def _is_mostly_numbers(cells: Cells) -> bool:
    """By rows; or by distinct values, since an unknown mark for missing may fill most rows."""
    is_number = cells.numbers.is_number
    return cells.share(is_number) >= 0.5 or is_number.sum() >= max(5, 0.8 * len(is_number))


def _of_numbers(cells: Cells) -> tuple[str, str]:
    """Nearly every row has a number of its own."""
    text = cells.text
    if not text.str.fullmatch(r"\+?\d{1,18}").all():
        return "number", ""
    numbers = cells.numbers.values(".")
    if numbers[0] in (0, 1) and (np.diff(cells.by_row(numbers)[cells.codes >= 0]) == 1).all():
        return "ignore", "a row number"
    widths, is_unique = text.str.len(), cells.counts.max() == 1
    is_serial = is_unique and numbers.min() > 9999 and np.ptp(numbers) < 2 * len(numbers)
    if is_serial or (text.str.startswith("+").all() and widths.min() > 8):
        return "ignore", "an id"
    if is_unique and widths.min() == widths.max() > 5 and text.str.endswith("0").mean() < 0.4:
        warn(
            f"Column {cells.name!r} is read as a quantity, but may be an id or a date. If so, say "
            f"--column '{cells.name}=ignore' or =date (`column_types` in Python)."
        )
    return "number", ""
