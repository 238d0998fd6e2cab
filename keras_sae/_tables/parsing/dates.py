"""Dates as people write them. A date is read as its days since 1970, in UTC."""

import datetime
import functools
import re
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from dateutil import parser

_LANGUAGES = ("en", "de", "fr", "es", "it", "pt", "nl")
_TIME = r"(?:[T, ] ?\d.*)?"
_YEAR_FIRST = rf"\d{{4}}[-/.]\d\d?[-/.]\d\d?{_TIME}|\d{{4}}年\d\d?月\d\d?日"
YEAR_LAST = rf"^(\d\d?)([-/.]) ?(\d\d?)[-/.] ?(?:\d{{4}}|\d\d){_TIME}$"
_MONTH_ONLY = r"(?:19|20)\d\d[-/](?:0[1-9]|1[0-2])|(?:0?[1-9]|1[0-2])/(?:19|20)\d\d"
_UNKNOWN_TO_DATEUTIL = r"(?i)\w+-feira,?|日"  # Portuguese weekdays have two words
_EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)
_YEAR = 365.2425
_EXCEL_EPOCH = -25569
_LONGEST = 60


class _Names(parser.parserinfo):
    """dateutil's words in several languages, and a choice of century for two-digit years."""

    JUMP = (*parser.parserinfo.JUMP, "de", "del", "den", "er", "º")

    def __init__(self) -> None:
        from babel import dates

        def names(get: Callable[..., Any], widths: tuple[str, ...], key: int) -> list[str]:
            found = (
                get(width, locale=language)[key] for language in _LANGUAGES for width in widths
            )
            return [name.rstrip(".") for name in found]

        months, days = parser.parserinfo.MONTHS, parser.parserinfo.WEEKDAYS
        both = ("wide", "abbreviated")
        self.MONTHS = [(*months[i], *names(dates.get_month_names, both, i + 1)) for i in range(12)]
        self.WEEKDAYS = [(*days[i], *names(dates.get_day_names, ("wide",), i)) for i in range(7)]
        super().__init__()

    def convertyear(self, year: int, century_specified: bool = False) -> int:
        return year if century_specified or year > 99 else _NO_CENTURY + year


_NO_CENTURY = 400  # two-digit years wait here, where the calendar is that of 2000 to 2099
_names = functools.cache(_Names)


def tidied(text: pd.Series) -> pd.Series:
    """What databases and logs write, in forms that the parsers know."""
    for pattern, replacement in (
        (r"^\pL{2,10}\.?,? (\d{1,4}[-/.]\d\d?[-/.]\d)", r"\1"),  # a weekday before digits
        (r"^(\d{4})(\d\d)(\d\d)T(\d\d)(\d\d)(\d\d)", r"\1-\2-\3T\4:\5:\6"),
        (r"(\d{4}):(\d\d:\d\d)", r"\1 \2"),
        (r"(\d \d\d)\.(\d\d)\.(\d\d)(\.\d+| [AP]M|$)", r"\1:\2:\3\4"),
        (r"(\d) Uhr$", r"\1"),
    ):
        text = text.str.replace(pattern, replacement, regex=True)
    return text


def looks_like(text: pd.Series) -> np.ndarray:
    found = (
        text.str.fullmatch(f"{_YEAR_FIRST}|{YEAR_LAST[1:-1]}|{_MONTH_ONLY}").to_numpy(bool).copy()
    )
    maybe = ~found & (text.str.contains(r"\d\d") & (text.str.len() <= _LONGEST)).to_numpy(bool)
    found[maybe] = [_has_month_and_year(value) for value in text[maybe]]
    return found


def of_stamps(stamps: pd.Series) -> np.ndarray:
    stamps = pd.to_datetime(stamps, utc=True).dt.tz_localize(None).dt.as_unit("us").to_numpy()
    return (stamps - np.datetime64(0, "us")) / np.timedelta64(1, "D")


def parsed(text: pd.Series, day_first: bool) -> tuple[np.ndarray, np.ndarray]:
    """Days, with NaN for what is no date, and which lack a century and are put in 2000 to 2099."""
    is_iso = text.str.fullmatch(r"\d{4}-\d\d-\d\d(?:[T ].*)?|(?:1[89]|2\d)\d\d(?:\d{4})?")
    days = of_stamps(
        pd.to_datetime(text.where(is_iso), format="ISO8601", utc=True, errors="coerce")
    )
    is_serial = text.str.fullmatch(r"\d{5}(?:\.\d+)?").to_numpy(bool)  # as spreadsheets count days
    days[is_serial] = text[is_serial].to_numpy(float) + _EXCEL_EPOCH
    rest = np.isnan(days)
    rest[rest] = looks_like(text[rest])
    with warnings.catch_warnings(action="ignore"):  # of time zones' names
        days[rest] = [_days(value, day_first) for value in text[rest]]
    is_short = (days > _start_of(_NO_CENTURY - 1)) & (days < _start_of(_NO_CENTURY + 101))
    days[is_short] += _start_of(2000) - _start_of(_NO_CENTURY)
    return days, is_short


def without_placeholders(days: np.ndarray) -> np.ndarray:
    """9999-12-31 and 0001-01-01 say that there is no date."""
    return np.where((days < _start_of(1000)) | (days > _start_of(2900)), np.nan, days)


def years(days: np.ndarray) -> np.ndarray:
    return days.astype("int64").astype("datetime64[D]").astype("datetime64[Y]").astype(int) + 1970


def up_to(days: np.ndarray, last_year: int) -> np.ndarray:
    """Move dates by whole centuries, into the hundred years that end with `last_year`."""
    whole = np.floor(days).astype("int64").astype("datetime64[D]")
    months = whole.astype("datetime64[M]")
    moved = months + 1200 * ((last_year - years(days)) // 100)
    return days + (moved.astype("datetime64[D]") - months.astype("datetime64[D]")).astype(float)


def likely_last_year(short: np.ndarray, whole: np.ndarray) -> int:
    """Two-digit years lie about the column's other years, or else together and not far ahead."""
    if len(whole := whole[~np.isnan(whole)]):
        return last_year_about(whole.min(), whole.max())
    this_year, seen = datetime.date.today().year, np.unique(years(short))
    gaps = np.diff(seen, append=seen[0] + 100)
    if gaps.max() <= 10:  # they go round the whole century
        return this_year
    latest = int(seen[gaps.argmax()])
    return latest - 100 * (latest > this_year + 20)


def last_year_about(low: float, high: float) -> int:
    return round(1970 + (low + high) / 2 / _YEAR) + 49


def _start_of(year: int) -> int:
    return (datetime.date(year, 1, 1) - _EPOCH.date()).days


def _has_month_and_year(text: str) -> bool:
    names, words = _names(), re.findall(r"[^\W\d_]+", re.sub(_UNKNOWN_TO_DATEUTIL, "", text))
    known = (names.month, names.jump, names.ampm, names.utczone, str.isupper)
    return (
        any(map(names.month, words))
        and all(
            names.weekday(word) is not None or any(is_(word) for is_ in known) for word in words
        )
        and (len(re.findall(r"\d+", text)) > 1 or bool(re.search(r"\d{4}|[-']\d\d$", text)))
    )


def _days(text: str, day_first: bool) -> float:
    text = re.sub(_UNKNOWN_TO_DATEUTIL, "", text).replace("年", "-").replace("月", "-")
    if numbers := re.match(YEAR_LAST, text):  # dateutil would swap an impossible day and month
        if int(numbers[3 if day_first else 1]) > 12:
            return np.nan
        text = re.sub(r"(?<=\d\.) (?=\d)", "", text, count=2)
    text = re.sub(r"^([^\W\d]+)\.?[-' ]+(\d\d)$", r"1 \1 \2", text)  # Jan-23 is a month
    text = re.sub(r"^(\d\d?)\. ?(?=[^\W\d])|(?<=[^\W\d]{3})\.", r"\1 ", text)
    try:
        date = parser.parse(
            text,
            _names(),
            dayfirst=bool(numbers) and day_first,
            default=_EPOCH.replace(tzinfo=None),
        )
        return (date.replace(tzinfo=date.tzinfo or datetime.UTC) - _EPOCH) / datetime.timedelta(1)
    except (ValueError, OverflowError):
        return np.nan
