"""Percent signs and currencies, which must mean at `predict` what they meant at `fit`."""

import numpy as np

from keras_sae._tables.columns.columns import Column
from keras_sae._tables.parsing.cells import Cells
from keras_sae._tables.parsing.notation import Notation, flag

_SIGNS = {
    "€": "EUR",
    "£": "GBP",
    "₹": "INR",
    "R$": "BRL",
    "US$": "USD",
    "EURO": "EUR",
    "FR.": "CHF",
}
_SHARED_SIGNS = {
    "$": "USD CAD AUD NZD SGD HKD TWD MXN ARS CLP COP",
    "¥": "JPY CNY",
    "KR": "SEK NOK DKK ISK",
}
_LARGEST_FRACTION = 3


def unit_of(cells: Cells) -> str:
    """The column's one unit."""
    if cells.is_numeric:
        return ""
    units = cells.numbers.units
    found = [unit for unit in dict.fromkeys(units.tolist()) if unit]
    for other in found[1:]:
        if not are_alike(found[0], other):
            raise ValueError(
                f"{cells.first(units == other)}, but {found[0]} elsewhere. Convert the column to "
                "one "
                f"unit, or say --column '{cells.name}=ignore'."
            )
    return found[0] if found else ""


def are_alike(first: str, second: str) -> bool:
    one, other = (_SIGNS.get(unit.upper(), unit.upper().rstrip(".")) for unit in (first, second))
    return one in (other, *_SHARED_SIGNS.get(other, "").split()) or (
        other in _SHARED_SIGNS.get(one, "").split()
    )


def in_training_units(
    values: np.ndarray, cells: Cells, column: Column, notation: Notation
) -> np.ndarray:
    """45% is read as 45. Beside it, 0.45 may be the same or a hundredth of it."""
    has_sign = np.zeros(len(values), bool)
    if not cells.is_numeric:
        has_sign = cells.by_row(cells.numbers.units == "%", False)
    low, high = column.span or (0, np.nanmax(np.abs(values[has_sign]), initial=0))
    top, bare = max(-low, high), ~has_sign & ~np.isnan(values) & (values != 0)
    if notation.percent == "points" or column.unit not in ("", "%"):
        return values
    if column.unit == "":  # `fit` saw no signs
        largest = np.abs(values[has_sign]).max(initial=0)
        if notation.percent or (top <= _LARGEST_FRACTION and largest > 5 * top):
            return np.where(has_sign, values / 100, values)
        doubtful, problem = (
            has_sign & bool(top <= _LARGEST_FRACTION and largest),
            "no percent signs",
        )
    elif notation.percent:
        return np.where(bare, values * 100, values)
    else:
        sizes, reach = np.abs(values[bare]) if bare.any() else [np.inf], 3 * top / 100
        is_small = np.max(sizes) <= reach or np.median(sizes) < min(1, reach)
        doubtful, problem = bare & is_small, "percent signs elsewhere or"
    if doubtful.any():
        raise ValueError(
            f"{cells.at(int(doubtful.argmax()))}, but the column had {problem} at `fit`. If 0.45 "
            f"means 45%, say {flag('percent', 'fraction')}; if 45 does, say --percent points."
        )
    return values
