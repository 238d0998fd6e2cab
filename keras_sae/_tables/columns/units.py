"""Percent signs and currencies, which must mean at `predict` what they meant at `fit`."""

from collections.abc import Sequence

import numpy as np

from keras_sae._tables.parsing.cells import Cells
from keras_sae._tables.parsing.notation import Notation
from keras_sae._utils.warnings import column_as, option

_CURRENCY_OF_SIGN = {
    "€": "EUR",
    "£": "GBP",
    "₹": "INR",
    "R$": "BRL",
    "US$": "USD",
    "EURO": "EUR",
    "FR.": "CHF",
}
_AMBIGUOUS_SIGNS = {
    "$": ("USD", "CAD", "AUD", "NZD", "SGD", "HKD", "TWD", "MXN", "ARS", "CLP", "COP"),
    "¥": ("JPY", "CNY"),
    "KR": ("SEK", "NOK", "DKK", "ISK"),
}

# Rules of thumb for telling 0.45 from 45, where both may mean 45%.
_LARGEST_FRACTION = 3  # a column with larger values does not hold fractions
_CLEARLY_LARGER = 5  # a percentage this many times the largest fraction is in other units
_FRACTION_REACH = 3  # a number up to this many times the largest percentage / 100 may be a fraction


def unit_of(cells: Cells) -> str:
    """The column's one unit, or "" for none."""
    if cells.is_numeric:
        return ""
    units = cells.numbers.units
    found = [unit for unit in dict.fromkeys(units.tolist()) if unit]
    if not found:
        return ""
    first, *others = found
    for other in others:
        if not are_alike(first, other):
            raise ValueError(
                f"{cells.first(units == other)}, but {first} elsewhere. Convert the column to one "
                f"unit, or say {column_as(cells.name, 'ignore')}."
            )
    return first


def are_alike(first: str, second: str) -> bool:
    """Whether two units may be the same, as € and EUR, or $ and CAD."""
    first = _standard_name(first)
    second = _standard_name(second)
    return (
        first == second
        or first in _AMBIGUOUS_SIGNS.get(second, ())
        or second in _AMBIGUOUS_SIGNS.get(first, ())
    )


def in_training_units(
    values: np.ndarray,
    cells: Cells,
    notation: Notation,
    unit: str | None,
    span: Sequence[float] | None = None,
) -> np.ndarray:
    """45% is read as 45. Beside it, 0.45 may be the same or a hundredth of it.

    `unit` and `span` are the column's in training. With no `span`, its own percentages give one.
    """
    if notation.percent == "points" or unit not in ("", "%"):
        return values
    has_sign = np.zeros(len(values), bool)
    if not cells.is_numeric:
        has_sign = cells.by_row(cells.numbers.units == "%", False)
    low, high = span or (0, np.nanmax(np.abs(values[has_sign]), initial=0))
    largest_seen = max(-low, high)
    if unit == "%":
        return _as_percentages(values, has_sign, largest_seen, cells, notation)
    return _as_bare_numbers(values, has_sign, largest_seen, cells, notation)


def _as_percentages(
    values: np.ndarray, has_sign: np.ndarray, largest_seen: float, cells: Cells, notation: Notation
) -> np.ndarray:
    """Training had percent signs, so the values without one are in doubt."""
    is_bare = ~has_sign & ~np.isnan(values) & (values != 0)
    if notation.percent == "fraction":
        return np.where(is_bare, values * 100, values)
    if is_bare.any():
        sizes = np.abs(values[is_bare])
        reach = _FRACTION_REACH * largest_seen / 100
        if sizes.max() <= reach or np.median(sizes) < min(1, reach):
            raise _unclear_percent(cells, is_bare, "percent signs elsewhere or")
    return values


def _as_bare_numbers(
    values: np.ndarray, has_sign: np.ndarray, largest_seen: float, cells: Cells, notation: Notation
) -> np.ndarray:
    """Training had no percent signs, so the values with one are in doubt."""
    largest = np.abs(values[has_sign]).max(initial=0)
    saw_fractions = largest_seen <= _LARGEST_FRACTION
    is_clear = saw_fractions and largest > _CLEARLY_LARGER * largest_seen
    if notation.percent == "fraction" or is_clear:
        return np.where(has_sign, values / 100, values)
    if saw_fractions and largest != 0:
        raise _unclear_percent(cells, has_sign, "no percent signs")
    return values


def _unclear_percent(cells: Cells, is_doubtful: np.ndarray, signs: str) -> ValueError:
    return ValueError(
        f"{cells.at(int(is_doubtful.argmax()))}, but the column had {signs} at `fit`. If 0.45 "
        f"means 45%, say {option('percent', 'fraction')}; if 45 does, say "
        f"{option('percent', 'points')}."
    )


def _standard_name(unit: str) -> str:
    return _CURRENCY_OF_SIGN.get(unit.upper(), unit.upper().rstrip("."))
