"""Dates as people write them. A date is read as its days since 1970, in UTC."""

import datetime
import warnings

import numpy as np
import pandas as pd

from keras_sae._tables.parsing import written_dates
from keras_sae._tables.parsing.written_dates import EPOCH, NO_CENTURY, TIME, YEAR_LAST

# 2024-12-31, with any of three marks, or as Chinese and Japanese write it.
_YEAR_FIRST = rf"\d{{4}}[-/.]\d\d?[-/.]\d\d?{TIME}|\d{{4}}年\d\d?月\d\d?日"
# 2024-12 or 12/2024, from 1900 to 2099.
_MONTH_ONLY = r"(?:19|20)\d\d[-/](?:0[1-9]|1[0-2])|(?:0?[1-9]|1[0-2])/(?:19|20)\d\d"
# ISO 8601: 2024-12-31 and any time; or 2024 or 20241231, from 1800 on.
_ISO = r"\d{4}-\d\d-\d\d(?:[T ].*)?|(?:1[89]|2\d)\d\d(?:\d{4})?"
# Five digits and any decimals, as spreadsheets count days.
_SERIAL = r"\d{5}(?:\.\d+)?"
# A number from 13 to 31, which cannot be a month, and the mark after it.
_ONLY_A_DAY = r"(?:1[3-9]|2\d|3[01])\D"
# Patterns and their replacements, applied in turn.
_TIDYINGS = (
    # A weekday before digits goes: Tue, 31/12/2024.
    (r"^[A-Za-zÀ-ÿ]{2,10}\.?,? (\d{1,4}[-/.]\d\d?[-/.]\d)", r"\1"),
    # 20241231T235959 gets its marks.
    (r"^(\d{4})(\d\d)(\d\d)T(\d\d)(\d\d)(\d\d)", r"\1-\2-\3T\4:\5:\6"),
    # A colon between year and time becomes a space: 31/Dec/2024:23:59.
    (r"(\d{4}):(\d\d:\d\d)", r"\1 \2"),
    # Points in a time become colons: 23.59.59.
    (r"(\d \d\d)\.(\d\d)\.(\d\d)(\.\d+| [AP]M|$)", r"\1:\2:\3\4"),
    # GMT+0200 is two hours ahead, but dateutil would take it for behind. A zone's name goes too.
    (r" ?(?:GMT|UTC) ?([+-][\d:]+)(?: \(.*\))?$", r" \1"),
    # The German for o'clock goes.
    (r"(\d) Uhr$", r"\1"),
)

_DAYS_A_YEAR = 365.2425
_SERIAL_EPOCH = -25569  # 30 December 1899, the spreadsheets' day 0
_LONGEST_WRITTEN = 60  # characters; longer text is not tried, which bounds the time
# Dates before or after these years are placeholders.
_FIRST_REAL_YEAR = 1000
_LAST_REAL_YEAR = 2900
# Rules of thumb for two-digit years.
_LONGEST_GAP = 10  # years; with no longer one, they go round the whole century
_MOST_YEARS_AHEAD = 20


def tidied(text: pd.Series) -> pd.Series:
    """What databases and logs write, in forms that the parsers know."""
    for pattern, replacement in _TIDYINGS:
        text = text.str.replace(pattern, replacement, regex=True)
    return text


def looks_like(text: pd.Series) -> np.ndarray:
    """A mask of the values that are written as dates are, whether or not there is such a day."""
    in_digits = f"{_YEAR_FIRST}|{YEAR_LAST}|{_MONTH_ONLY}"
    is_date = text.str.fullmatch(in_digits).to_numpy(bool).copy()
    has_two_digits = text.str.contains(r"\d\d").to_numpy(bool)
    is_short = (text.str.len() <= _LONGEST_WRITTEN).to_numpy(bool)
    may_name_month = ~is_date & has_two_digits & is_short
    is_date[may_name_month] = list(map(written_dates.has_month_and_year, text[may_name_month]))
    return is_date


class Orders:
    """What tidied values show of whether the day comes first ("dmy") or the month ("mdy").

    Attributes:
        is_year_last: A mask of the values for which the order matters.
        needs: For each order, a mask of the values that can be read in it alone.
        shown: The orders that some value needs.
    """

    def __init__(self, text: pd.Series) -> None:
        self._text = text
        self.is_year_last = self._starts_with(f"^{YEAR_LAST}$")
        self.needs = {
            "dmy": self.is_year_last & self._starts_with(_ONLY_A_DAY),
            "mdy": self.is_year_last & self._starts_with(rf"\d\d?\D+{_ONLY_A_DAY}"),  # as second
        }
        self.shown = [order for order, mask in self.needs.items() if mask.any()]

    def all_have_points(self) -> bool:
        """Whether each date with the year last is like 01.02.2024."""
        return bool(self._text[self.is_year_last].str.match(r"\d+\.").all())

    def doubtful(self) -> np.ndarray:
        """A mask of those that need the rarest order shown, or else of all that need an order."""
        if not self.shown:
            return self.is_year_last
        rarest = min(self.shown, key=lambda order: self.needs[order].sum())
        return self.needs[rarest]

    def _starts_with(self, pattern: str) -> np.ndarray:
        return self._text.str.match(pattern).to_numpy(bool)


def of_stamps(stamps: pd.Series) -> np.ndarray:
    """The days of pandas's timestamps. One with no time zone is taken to be in UTC."""
    in_utc = pd.to_datetime(stamps, utc=True).dt.tz_localize(None)
    since_epoch = in_utc.dt.as_unit("us").to_numpy() - np.datetime64(0, "us")
    return since_epoch / np.timedelta64(1, "D")


def parsed(text: pd.Series, day_first: bool) -> tuple[np.ndarray, np.ndarray]:
    """Days, with NaN for what is no date, and which lack a century and are put in 2000 to 2099."""
    iso = text.where(text.str.fullmatch(_ISO))
    days = of_stamps(pd.to_datetime(iso, format="ISO8601", utc=True, errors="coerce"))

    is_serial = text.str.fullmatch(_SERIAL).to_numpy(bool)
    days[is_serial] = text[is_serial].to_numpy(float) + _SERIAL_EPOCH

    unread = np.flatnonzero(np.isnan(days))
    written = unread[looks_like(text.iloc[unread])]
    with warnings.catch_warnings(action="ignore"):  # of time zones' names
        days[written] = [written_dates.days(value, day_first) for value in text.iloc[written]]

    # A year wider on each side, since a time zone may move a date out of the century.
    lacks_century = (days > _start_of(NO_CENTURY - 1)) & (days < _start_of(NO_CENTURY + 101))
    days[lacks_century] += _start_of(2000) - _start_of(NO_CENTURY)
    return days, lacks_century


def without_placeholders(days: np.ndarray) -> np.ndarray:
    """9999-12-31 and 0001-01-01 say that there is no date."""
    is_placeholder = (days < _start_of(_FIRST_REAL_YEAR)) | (days > _start_of(_LAST_REAL_YEAR))
    return np.where(is_placeholder, np.nan, days)


def years(days: np.ndarray) -> np.ndarray:
    dates = days.astype("int64").astype("datetime64[D]")
    return EPOCH.year + dates.astype("datetime64[Y]").astype(int)


def up_to(days: np.ndarray, last_year: int) -> np.ndarray:
    """Move dates by whole centuries, into the hundred years that end with `last_year`."""
    centuries = (last_year - years(days)) // 100
    months = np.floor(days).astype("int64").astype("datetime64[D]").astype("datetime64[M]")
    moved_months = months + 12 * 100 * centuries
    shift = moved_months.astype("datetime64[D]") - months.astype("datetime64[D]")
    return days + shift.astype(float)


def likely_last_year(without_century: np.ndarray, with_century: np.ndarray) -> int:
    """Two-digit years lie about the column's other years, or else together and not far ahead."""
    known = with_century[~np.isnan(with_century)]
    if len(known):
        return last_year_about(known.min(), known.max())
    this_year = datetime.date.today().year
    seen = np.unique(years(without_century))
    gaps = np.diff(seen, append=seen[0] + 100)  # after each year, round the century
    if gaps.max() <= _LONGEST_GAP:
        return this_year
    latest = int(seen[gaps.argmax()])
    if latest > this_year + _MOST_YEARS_AHEAD:
        return latest - 100
    return latest


def last_year_about(low: float, high: float) -> int:
    """The last of the hundred years that have the days from `low` to `high` in their middle."""
    middle_year = round(EPOCH.year + (low + high) / 2 / _DAYS_A_YEAR)
    return middle_year + 49


def _start_of(year: int) -> int:
    return (datetime.date(year, 1, 1) - EPOCH.date()).days
