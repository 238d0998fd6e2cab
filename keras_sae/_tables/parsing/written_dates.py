"""Reading one date with dateutil, which is slow, but knows the names of months and many forms."""

import datetime
import functools
import re

import numpy as np
from dateutil import parser

EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)
# Two-digit years are put in the century from this year on, whose calendar is that of 2000 to 2099.
NO_CENTURY = 400
# Whatever follows a date and starts as a time does, if anything.
TIME = r"(?:[T, ] ?\d.*)?"
# 31/12/2024, 12-31-24 or 31. 12. 2024. The groups are the first number, the mark and the second.
YEAR_LAST = rf"(\d\d?)([-/.]) ?(\d\d?)[-/.] ?(?:\d{{4}}|\d\d){TIME}"

_LANGUAGES = ("en", "de", "fr", "es", "it", "pt", "nl")
# Portuguese weekdays, which have two words, and the sign for day in Chinese and Japanese.
_UNKNOWN_TO_DATEUTIL = re.compile(r"(?i)\w+-feira,?|日")
# A run of letters.
_WORD = re.compile(r"[^\W\d_]+")
# A run of digits.
_NUMBER = re.compile(r"\d+")
# Four digits, or two at the end after a hyphen or an apostrophe.
_YEAR = re.compile(r"\d{4}|[-']\d\d$")
# A whole text with the year last.
_ONLY_YEAR_LAST = re.compile(f"^{YEAR_LAST}$")
# The spaces in 31. 12. 2024.
_SPACE_AFTER_POINT = re.compile(r"(?<=\d\.) (?=\d)")
# Jan-23 or Jan '23, which is a month and not a day.
_MONTH_AND_SHORT_YEAR = re.compile(r"^([^\W\d]+)\.?[-' ]+(\d\d)$")
# The points in "3. Mai" and "janv. 2024".
_POINT_AFTER_DAY_OR_MONTH = re.compile(r"^(\d\d?)\. ?(?=[^\W\d])|(?<=[^\W\d]{3})\.")


def has_month_and_year(text: str) -> bool:
    """Whether it names a month, has no word that is foreign to dates, and seems to have a year."""
    words = _WORD.findall(_UNKNOWN_TO_DATEUTIL.sub("", text))
    vocabulary = _vocabulary()
    if not any(vocabulary.month(word) for word in words):
        return False
    if not all(vocabulary.knows(word) for word in words):
        return False
    return len(_NUMBER.findall(text)) > 1 or bool(_YEAR.search(text))


def days(text: str, day_first: bool) -> float:
    """Since 1970, or NaN if it is no date. `day_first` holds for dates with the year last."""
    text = _UNKNOWN_TO_DATEUTIL.sub("", text).replace("年", "-").replace("月", "-")
    year_last = _ONLY_YEAR_LAST.match(text)
    if year_last:
        first, _, second = year_last.groups()
        month = second if day_first else first
        if int(month) > 12:  # dateutil would swap it with the day
            return np.nan
        text = _SPACE_AFTER_POINT.sub("", text, count=2)
    text = _MONTH_AND_SHORT_YEAR.sub(r"1 \1 \2", text)
    text = _POINT_AFTER_DAY_OR_MONTH.sub(r"\1 ", text)
    return _parsed_days(text, day_first=bool(year_last) and day_first)


def _parsed_days(text: str, day_first: bool) -> float:
    default = EPOCH.replace(tzinfo=None)  # gives a month without a day its first
    try:
        date = parser.parse(text, _vocabulary(), dayfirst=day_first, default=default)
        if date.tzinfo is None:
            date = date.replace(tzinfo=datetime.UTC)
        return (date - EPOCH) / datetime.timedelta(days=1)
    except (ValueError, OverflowError):
        return np.nan


class _Vocabulary(parser.parserinfo):
    """dateutil's words in several languages. It leaves the century of a two-digit year open."""

    JUMP = (*parser.parserinfo.JUMP, "de", "del", "den", "er", "º")  # words that are skipped

    def __init__(self) -> None:
        self.MONTHS = [
            (*english, *_month_names(month))
            for month, english in enumerate(parser.parserinfo.MONTHS, 1)
        ]
        self.WEEKDAYS = [
            (*english, *_weekday_names(weekday))
            for weekday, english in enumerate(parser.parserinfo.WEEKDAYS)
        ]
        super().__init__()

    def convertyear(self, year: int, century_specified: bool = False) -> int:
        if century_specified or year > 99:
            return year
        return NO_CENTURY + year

    def knows(self, word: str) -> bool:
        """Whether this word may be part of a date."""
        return bool(
            self.weekday(word) is not None
            or self.month(word)
            or self.jump(word)
            or self.ampm(word)
            or self.utczone(word)
            or word.isupper()  # as time zones are
        )


_vocabulary = functools.cache(_Vocabulary)


def _month_names(month: int) -> list[str]:
    from babel.dates import get_month_names

    names = []
    for language in _LANGUAGES:
        names.append(get_month_names("wide", locale=language)[month])
        names.append(get_month_names("abbreviated", locale=language)[month])
    return [name.rstrip(".") for name in names]


def _weekday_names(weekday: int) -> list[str]:
    from babel.dates import get_day_names

    return [get_day_names("wide", locale=language)[weekday].rstrip(".") for language in _LANGUAGES]
