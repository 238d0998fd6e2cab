"""Percent signs and currencies, which must mean at `predict` what they meant at `fit`."""

import numpy as np

from keras_sae.tables._cells import Cells
from keras_sae.tables._columns import Column
from keras_sae.tables._notation import Notation, flag

_SIGNS = {
    "€": "EUR",
    "£": "GBP",
    "₹": "INR",
    "R$": "BRL",
    "US$": "USD",
    "EURO": "EUR",
    "FR.": "CHF",
}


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
    names = {_SIGNS.get(unit.upper(), unit.upper()) for unit in (first, second)}
    return len(names) == 1 or (
        "%" not in names
        and bool(names & {"$", "¥", "KR", "KR."})
        and any(len(n) == 3 and n.isalpha() and n not in _SIGNS.values() for n in names)
    )


def in_training_units(
    values: np.ndarray, cells: Cells, column: Column, notation: Notation
) -> np.ndarray:
    """45% is read as 45. Beside it, 0.45 may be the same or a hundredth of it."""
    has_sign = np.zeros(len(values), bool)
    if not cells.is_numeric:
        has_sign = cells.by_row(cells.numbers.units == "%", False)
    low, high = column.span or (0, np.nanmax(np.abs(values[has_sign]), initial=0))
    if column.unit == "":
        is_fraction = notation.percent == "fraction" if notation.percent else max(-low, high) <= 1.5
        return np.where(has_sign & is_fraction, values / 100, values)
    bare = ~has_sign & ~np.isnan(values) & (values != 0)
    if column.unit != "%" or not bare.any() or notation.percent == "points":
        return values
    if notation.percent == "fraction":
        return np.where(bare, values * 100, values)
    if 100 * np.abs(values[bare]).max() <= 3 * max(-low, high):
        raise ValueError(
            f"{cells.at(int(bare.argmax()))}, but the column has percent signs elsewhere or had "
            "them "
            f"at `fit`. If 0.45 means 45%, say {flag('percent', 'fraction')}; if 45 does, say "
            "--percent points."
        )
    return values
