"""How one table writes its numbers and dates, and reading cells that way."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd

from keras_sae._tables.frames import NO_FILE, Origin
from keras_sae._tables.parsing import dates as _dates
from keras_sae._tables.parsing.cells import MISSING, Cells, place
from keras_sae._tables.parsing.numbers import OTHER_MARK
from keras_sae._utils.arguments import one_of
from keras_sae._utils.warnings import NOTATION_KEYS, column_as, option, warn

_CHOICES = {"decimal": (".", ","), "date_order": ("dmy", "mdy"), "percent": ("points", "fraction")}
_NO_DATE = "0000-00-00"  # as some databases write a missing one
# A whole number from 1 to 999, which needs no mark of thousands.
_BELOW_A_THOUSAND = r"[+-]?[1-9]\d{0,2}"

# Rules of thumb, all of them about a column's distinct values.
_MOST_UNCLEAR_WITHOUT_NOTE = 5  # if there are more, and all are like 1.234, the user is told
_MOSTLY_ROUND = 0.5  # if a larger fraction of those ends in 0, they may be thousands
# A whole table in another order would show that in more than half of its dates. So the few that
# do are strays, unless they are as many as both of these.
_FEWEST_IN_OTHER_ORDER = 3
_LEAST_FRACTION_IN_OTHER_ORDER = 0.25
_MOST_DATES_NOT_FOLLOWED = 100  # with more, the next chunks of a long file follow this one's order


@dataclass
class Notation:
    """The user's word on how a table is written. It holds for every column.

    What it leaves open is settled by a column's own values, then by what `shown` has gathered from
    the other columns, or from the training table: the "decimal", "date_order" and "delimiter". A
    column keeps one decimal mark through all the chunks of a file.
    """

    decimal: str | None = None
    date_order: str | None = None
    last_year: int | None = None
    percent: str | None = None
    missing: Sequence[str] = ()
    keep_case: bool | Sequence[str] = False
    folder: str = ""  # where its paths of images start
    shown: dict[str, str | None] = field(default_factory=dict)
    own_marks: dict[Hashable, str] = field(default_factory=dict)  # that each column has shown
    used_marks: dict[Hashable, str] = field(default_factory=dict)  # for its values such as 1.234

    @classmethod
    def of(cls, reading: Mapping[str, Any] | None, origin: Origin = NO_FILE) -> Self:
        """From an estimator's `reading`, which is checked, and what the table's file shows."""
        given = {name: value for name, value in (reading or {}).items() if value is not None}
        for name, value in given.items():
            one_of("a key of `reading`", name, NOTATION_KEYS)
            if name in _CHOICES:
                one_of(name, value, _CHOICES[name])
            if name in ("missing", "keep_case") and not isinstance(value, bool):
                values = value if np.ndim(value) else [value]
                given[name] = [str(one) for one in values]
        return cls(**given, folder=origin.folder, shown={"delimiter": origin.delimiter})

    @property
    def marks(self) -> tuple[str, ...]:
        """All that mark a missing value."""
        return (*MISSING, *self.missing)

    def keeps_case(self, name: Hashable) -> bool:
        """Whether AA and Aa are two categories in this column."""
        if isinstance(self.keep_case, bool):
            return self.keep_case
        return str(name).casefold() in map(str.casefold, self.keep_case)

    def observe(self, numbers: Iterable[Cells], dates: Iterable[Cells]) -> None:
        """Note the decimal mark and the order of dates that these columns show, if they agree."""
        marks = set()
        for cells in numbers:
            if not cells.is_numeric:
                marks.update(cells.numbers.marks_shown())
        orders = set()
        for cells in dates:
            if not cells.is_dated:
                orders.update(_dates.Orders(_dates.tidied(cells.text)).shown)
        if len(marks) == 1:
            self.shown["decimal"] = marks.pop()
        if len(orders) == 1:
            self.shown.setdefault("date_order", orders.pop())

    def numbers(self, cells: Cells, remedy: str | None = None) -> np.ndarray:
        """A float for each row. `remedy` is what to advise if the column holds categories."""
        if cells.values.dtype.kind == "m":  # durations
            return cells.values.dt.total_seconds().to_numpy(float)
        if cells.is_numeric or cells.values.dtype.kind == "b":
            numbers = cells.values.to_numpy(float, na_value=np.nan)
        else:
            _require_numbers(cells, remedy)
            numbers = cells.by_row(cells.numbers.values(self._decimal_mark(cells)))
        numbers = self.without_marks(numbers, cells.missing)
        is_infinite = np.isinf(numbers)
        if is_infinite.any():
            raise ValueError(f"{cells.at(int(is_infinite.argmax()))}, which is not finite.")
        return numbers

    @staticmethod
    def without_marks(numbers: np.ndarray, missing: Iterable[str]) -> np.ndarray:
        """NaN for each number that is a mark of a missing value: -999 marks -999.0 too."""
        marks = [mark.replace(",", ".") for mark in missing if mark not in MISSING]
        if not marks:
            return numbers
        is_mark = np.isin(numbers, pd.to_numeric(marks, errors="coerce"))
        return np.where(is_mark, np.nan, numbers)

    def days(self, cells: Cells, last_year: int | None = None) -> np.ndarray:
        """A date for each row. Two-digit years end with `last_year`, unless the user names one."""
        if cells.is_dated:
            return _dates.without_placeholders(_dates.of_stamps(cells.values))
        text = _dates.tidied(cells.text)
        order = self._date_order(cells, _dates.Orders(text))
        days, lacks_century = _dates.parsed(text, day_first=order == "dmy")
        _require_dates(cells, days)
        days = _dates.without_placeholders(days)
        if lacks_century.any():
            last_year = self.last_year or last_year
            if last_year:
                days[lacks_century] = _dates.up_to(days[lacks_century], last_year)
            else:
                days[lacks_century] = _in_likely_century(cells.name, days, lacks_century)
        return cells.by_row(days)

    def known_mark(self, name: Hashable) -> str | None:
        """The column's own, or else the user's, or else the table's."""
        return self.own_marks.get(name) or self.decimal or self.shown.get("decimal")

    def _decimal_mark(self, cells: Cells) -> str:
        for own_mark in cells.numbers.marks_shown():
            if self.own_marks.setdefault(cells.name, own_mark) != own_mark:
                raise _mixed_marks_error(cells)
            self._check_mark(cells, own_mark)
        is_unclear = cells.numbers.two_ways()
        if is_unclear.any() and not self.known_mark(cells.name):
            self._assume_decimal_point(cells, is_unclear)
        mark = self.known_mark(cells.name) or "."
        if self.used_marks.get(cells.name, mark) != mark:
            raise ValueError(
                f"Column {cells.name!r} has values such as 1.234 or 1,234, and the rows from "
                f"{place(cells.values.index, 0)} on show another decimal mark than they were read "
                f"with. Say {option('decimal', mark)}."
            )
        if is_unclear.any():
            self.used_marks[cells.name] = mark
        return mark

    def _check_mark(self, cells: Cells, own_mark: str) -> None:
        """A column may go against the user's mark, if that changes the meaning of no value."""
        if self.decimal is None or self.decimal == own_mark:
            return
        if cells.numbers.two_ways().any():
            misfits = ~cells.numbers.fits[self.decimal]
            raise ValueError(
                f"{cells.first(misfits)}, which does not fit {option('decimal', self.decimal)}"
            )

    def _assume_decimal_point(self, cells: Cells, is_unclear: np.ndarray) -> None:
        """Settle for the table that values such as 1.234 are fractions, unless that is in doubt."""
        if self._may_be_thousands(cells, is_unclear):
            raise ValueError(
                f"{cells.first(is_unclear)}, whose mark may stand before decimals or thousands. "
                f"Say {option('decimal', ',')} or {option('decimal', '.')}."
            )
        if is_unclear.all() and len(is_unclear) > _MOST_UNCLEAR_WITHOUT_NOTE:
            warn(
                f"{cells.first(is_unclear)}, whose point is read as decimal. If it marks "
                f"thousands, say {option('decimal', ',')}."
            )
        self.shown["decimal"] = "."

    def _may_be_thousands(self, cells: Cells, is_unclear: np.ndarray) -> bool:
        """A point before three digits is decimal, but not in money, or round or whole numbers."""
        bare = cells.numbers.bare
        has_comma = bare.str.contains(",").any()
        has_whole_number = bare.str.fullmatch(_BELOW_A_THOUSAND).any()
        is_round = is_unclear.all() and bare.str.endswith("0").mean() > _MOSTLY_ROUND
        is_money = not np.isin(cells.numbers.units[is_unclear], ["", "%"]).all()
        has_semicolons = self.shown.get("delimiter") == ";"  # usual where commas mark decimals
        return has_comma or has_whole_number or is_round or is_money or has_semicolons

    def _date_order(self, cells: Cells, orders: _dates.Orders) -> str | None:
        """The user's, or else the likely one. None if no value needs an order."""
        if self.date_order:
            _require_order(cells, orders, self.date_order)
            return self.date_order
        if not orders.is_year_last.any():
            return None
        usual = self.shown.get("date_order")
        order = _likely_order(orders, usual)
        if order is None:
            raise ValueError(
                f"{cells.first(orders.doubtful())}, where the day or the month may come first. "
                f"Keep to one order, and say {option('date_order', 'dmy')} or "
                f"{option('date_order', 'mdy')}."
            )
        if not usual or len(cells.text) > _MOST_DATES_NOT_FOLLOWED:
            self.shown["date_order"] = order
        return order


def _require_numbers(cells: Cells, remedy: str | None) -> None:
    is_wrong = ~cells.numbers.is_number
    if is_wrong.any():
        remedy = remedy or column_as(cells.name, "category")
        raise ValueError(
            f"{cells.first(is_wrong)}, which is not a number. If that marks a missing value, name "
            f"it with {option('missing', 'MARK')}; if the column holds categories, say {remedy}."
        )


def _mixed_marks_error(cells: Cells) -> ValueError:
    """It names a value that needs the rarer of the two decimal marks."""
    fits = cells.numbers.fits
    rarer = min(cells.numbers.marks_shown(), key=lambda mark: cells.share(fits[mark]))
    misfits = ~fits[OTHER_MARK[rarer]]
    return ValueError(
        f"{cells.first(misfits)}, but the other decimal mark elsewhere. Use one mark throughout."
    )


def _require_dates(cells: Cells, days: np.ndarray) -> None:
    is_wrong = np.isnan(days) & ~cells.text.str.startswith(_NO_DATE).to_numpy(bool)
    if is_wrong.any():
        raise ValueError(
            f"{cells.first(is_wrong)}, which is not a date. If that marks a missing value, name "
            f"it with {option('missing', 'MARK')}; or say {column_as(cells.name, 'category')}."
        )


def _require_order(cells: Cells, orders: _dates.Orders, wanted: str) -> None:
    for order in orders.shown:
        if order != wanted:
            raise ValueError(
                f"{cells.first(orders.needs[order])}, which does not fit "
                f"{option('date_order', wanted)}. Mend that date."
            )


def _likely_order(orders: _dates.Orders, usual: str | None) -> str | None:
    """The column's own order, or else the table's `usual` one. None if it is in doubt."""
    if len(orders.shown) > 1:
        return None
    if orders.shown:
        (own,) = orders.shown
        if usual not in (None, own) and _are_strays(orders, own):
            return None
        return own
    if usual:
        return usual
    if orders.all_have_points():
        return "dmy"
    return None


def _are_strays(orders: _dates.Orders, order: str) -> bool:
    """Whether too few dates need this order for the whole column to be in it."""
    total = orders.is_year_last.sum()
    enough = max(_FEWEST_IN_OTHER_ORDER, _LEAST_FRACTION_IN_OTHER_ORDER * total)
    return orders.needs[order].sum() < min(total, enough)


def _in_likely_century(name: Hashable, days: np.ndarray, lacks_century: np.ndarray) -> np.ndarray:
    """The days that lack a century, moved. The user is told, unless their years are recent."""
    last_year = _dates.likely_last_year(days[lacks_century], days[~lacks_century])
    moved = _dates.up_to(days[lacks_century], last_year)
    years = _dates.years(moved)
    if not 2000 <= years.min() <= years.max() <= pd.Timestamp.now().year:
        warn(
            f"Column {name!r} gives no century, and is read as {years.min()} to "
            f"{years.max()}. To overrule that, say {option('last_year', 'YEAR')}."
        )
    return moved
