"""Time zones. A column's times are counted on the clocks of the zone that it had in training."""

import datetime

import numpy as np
import pandas as pd

from keras_sae._tables.parsing import dates
from keras_sae._tables.parsing.cells import Cells

NONE = ""
SEVERAL = "several"  # such times are counted in UTC

_MINUTES_A_DAY = 24 * 60
# A time, and then Z, UTC, GMT or an offset. The groups are the whole mark, and the offset's parts.
_MARKED = (
    r"(?i)(?:\d:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[AP]M)?|\d ?[AP]M|\dT\d\d(?:\d\d){0,2})"
    r" ?(Z\b|UTC|GMT|([+-])(\d\d?):?(\d\d)?\b)"
)


def of(cells: Cells) -> str:
    """A zone's name, an offset such as "+09:00", `NONE` or `SEVERAL`."""
    zone = _zone_of_stamps(cells.values) if cells.is_dated else None
    if name := getattr(zone, "key", None) or getattr(zone, "zone", None):
        return name
    offsets = pd.Series(_offsets(cells)).dropna().unique()
    if len(offsets) != 1:
        return SEVERAL if len(offsets) else NONE
    hours, minutes = divmod(int(abs(offsets[0])), 60)
    return f"{'-' if offsets[0] < 0 else '+'}{hours:02}:{minutes:02}"


def on_clocks_of(zone: str, days: np.ndarray, cells: Cells, hours_matter: bool) -> np.ndarray:
    """`days` are in UTC where a cell has a zone, and otherwise as the cell has them."""
    offsets = _offsets(cells)
    has_zone = ~np.isnan(offsets) & ~np.isnan(days)
    if zone == SEVERAL:
        is_unclear = ~has_zone & (days % 1 > 0)
        if hours_matter and is_unclear.any():
            raise ValueError(
                f"{cells.at(int(is_unclear.argmax()))}, which has no time zone, while the training "
                "rows are in several. Give every time its zone, or none of them."
            )
        return days
    if zone == NONE:
        is_unclear = has_zone & (offsets != 0)
        if hours_matter and is_unclear.any():
            raise ValueError(
                f"{cells.at(int(is_unclear.argmax()))}, but the training rows had no time zone. "
                "Give these times as those were: on the same clocks, and with no zone."
            )
    elif has_zone.any():
        seconds = np.round(days[has_zone] * _MINUTES_A_DAY * 60).astype("int64")
        instants = pd.Series(seconds.astype("datetime64[s]")).dt.tz_localize("UTC")
        offsets[has_zone] = _offsets_of_stamps(instants.dt.tz_convert(zone))
    return np.where(has_zone, days + offsets / _MINUTES_A_DAY, days)


def _offsets(cells: Cells) -> np.ndarray:
    """Each row's minutes ahead of UTC, or NaN if it has no zone."""
    if cells.is_dated:
        return _offsets_of_stamps(cells.values)
    if not cells.text.str.contains(r"(?i)[:Tm]").any():  # no time of day, and quick to tell
        return np.full(len(cells.values), np.nan)
    found = dates.tidied(cells.text).str.extract(_MARKED)
    mark, sign, hours, minutes = (part for _, part in found.items())
    size = 60 * hours.astype(float).fillna(0) + minutes.astype(float).fillna(0)
    return cells.by_row(size.where(sign != "-", -size).where(mark.notna()))


def _zone_of_stamps(stamps: pd.Series) -> datetime.tzinfo | None:
    """Arrow's plain dates have none, and raise if they are asked."""
    return None if stamps.dtype.type is datetime.date else stamps.dt.tz


def _offsets_of_stamps(stamps: pd.Series) -> np.ndarray:
    if _zone_of_stamps(stamps) is None:
        return np.full(len(stamps), np.nan)
    ahead = dates.of_stamps(stamps.dt.tz_localize(None)) - dates.of_stamps(stamps)
    return np.round(ahead * _MINUTES_A_DAY)
