"""What kind of values a column holds."""

import functools
import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from keras_sae.estimators._notation import Notation, first, is_date, is_number

KINDS = ("number", "category", "date", "ignore")
MISSING = (
    *("na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "null", "none", "?", "-", "--", "."),
    *("\N{EN DASH}", "\N{EM DASH}", "#div/0!", "#value!", "\\n"),
)
_ID_NAME = re.compile(
    r"(?i:(^|[^a-z])(id|uuid|guid)$|^(key|index)$|^id[^a-z]|^unnamed)|[a-z]I[dD]$"
)
_WITH_UNIT = r"[<>~]?\s*[+-]?\d[\d.,]*\s?(?:[^\W\d]|[°/]){0,5}"


def _spelt(value: Any) -> str:
    """One spelling for one category, whether it came as text, a number or a boolean."""
    text = str(value).strip()
    if text.lower() in ("true", "false"):
        return text.lower()
    return text.removesuffix(".0") if re.fullmatch(r"-?\d+\.0", text) else text


def as_text(values: pd.Series, missing: tuple[str, ...] = ()) -> pd.Series:
    """Stripped strings, with None where a value is missing."""
    codes, distinct = pd.factorize(values)
    marks = {"", *(mark.strip().lower() for mark in missing)}
    spelt = [None if text.lower() in marks else text for text in map(_spelt, distinct)]
    return pd.Series(np.array([*spelt, None], object)[codes], values.index, object, values.name)


def is_typed(values: pd.Series) -> bool:
    return values.dtype.kind in "iufmM"


def infer(
    values: pd.Series, *, may_be_id: bool = True, missing: tuple[str, ...] = MISSING
) -> tuple[str, str]:
    """A column's kind, and why, if it is left out."""
    declared = isinstance(values.dtype, pd.CategoricalDtype)
    known = (values if is_typed(values) or declared else as_text(values, missing)).dropna()
    distinct = pd.Series(known.unique())
    if known.empty:
        return "ignore", "empty"
    if declared:
        return "category", ""
    if types.is_datetime64_any_dtype(known):
        return "date", ""
    varied = len(distinct) > 20 and len(distinct) > 0.9 * len(known)
    if may_be_id and varied and _ID_NAME.search(str(values.name)) and not _has_fractions(known):
        return "ignore", "an id"
    if is_typed(known) or _is_mostly_numbers(known, distinct):
        counts = may_be_id and varied and _counts_rows(known)
        return ("ignore", "a row number") if counts else ("number", "")
    if known.isin(distinct[is_date(distinct)]).mean() >= 0.5:
        return "date", ""
    if len(distinct) > 10 and distinct.astype(object).str.fullmatch(_WITH_UNIT).mean() >= 0.9:
        raise ValueError(
            f"{first(known, ~is_number(known))}, which looks like a number with a unit. Remove the "
            f"units, or say --column '{values.name}=category' (`column_types` in Python)."
        )
    if len(distinct) > 20 and len(distinct) > 0.5 * len(known):
        return "ignore", "free text or an id"
    return "category", ""


def _is_mostly_numbers(known: pd.Series, distinct: pd.Series) -> bool:
    """By rows; or by distinct values, since an unknown mark for missing may fill most rows."""
    numbers = distinct[is_number(distinct)]
    return known.isin(numbers).mean() >= 0.5 or len(numbers) >= max(5, 0.8 * len(distinct))


def _has_fractions(known: pd.Series) -> bool:
    return bool(known[:1000].map(_spelt).str.fullmatch(r"-?\d+[.,]\d+").any())


def _counts_rows(known: pd.Series) -> bool:
    numbers = pd.to_numeric(known, errors="coerce").to_numpy(float)
    return bool(numbers[0] in (0, 1) and (np.diff(numbers) == 1).all())


@functools.cache
def numeric_marks(missing: tuple[str, ...]) -> list[float]:
    return pd.to_numeric(pd.Series(missing), errors="coerce").dropna().tolist()


def converted(
    table: pd.DataFrame,
    kinds: dict[str, str],
    notation: Notation,
    missing: tuple[str, ...],
    usual: Notation | None = None,
) -> pd.DataFrame:
    """`notation` learns from the whole table first, and what stays open from `usual`."""
    observe(notation, (v for name, v in table.items() if kinds[name] == "number"), missing, usual)
    columns = {
        name: values if kinds[name] == "ignore" else convert(values, kinds[name], notation, missing)
        for name, values in table.items()
    }
    return pd.DataFrame(columns)


def observe(
    notation: Notation,
    numbers: Iterable[pd.Series],
    missing: tuple[str, ...],
    usual: Notation | None = None,
) -> None:
    notation.observe(as_text(values, missing) for values in numbers if not is_typed(values))
    if usual:
        notation.decimal = notation.decimal or usual.decimal
        notation.date_order = notation.date_order or usual.date_order


def convert(
    values: pd.Series, kind: str, notation: Notation, missing: tuple[str, ...] = MISSING
) -> pd.Series:
    """Floats, UTC dates or strings, as the kind says."""
    if kind == "category":
        return as_text(values, tuple(mark for mark in missing if mark != "none"))
    if kind == "date":
        if types.is_datetime64_any_dtype(values):
            return pd.to_datetime(values, utc=True)
        return notation.dates(as_text(values, missing))
    if values.dtype.kind == "m":
        return values.dt.total_seconds()
    if values.dtype.kind in "biuf":
        numbers = values.astype(float)
    else:
        numbers = notation.numbers(as_text(values, missing))
    numbers = numbers.mask(numbers.isin(numeric_marks(missing)))
    if np.isinf(numbers).any():
        raise ValueError(f"{first(numbers, np.isinf(numbers))}, which is not finite.")
    return numbers
