"""How one table writes its numbers and dates, and reading cells that way."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Self

import numpy as np
import pandas as pd

from keras_sae._tables.parsing import dates as _dates
from keras_sae._tables.parsing.cells import MISSING, Cells
from keras_sae._utils.arguments import one_of
from keras_sae._utils.warnings import warn

_CHOICES = {"decimal": (".", ","), "date_order": ("dmy", "mdy"), "percent": ("points", "fraction")}


def flag(option: str, value: str) -> str:
    """How to say something, on the command line and in Python."""
    return f"--{option} {value} (in Python, `reading`)"


@dataclass
class Notation:
    """The user's word on how a table is written. It holds for every column.

    What it leaves open is settled by a column's own values, then by what `shown` has gathered from
    the other columns, or from the training table.
    """

    decimal: str | None = None
    date_order: str | None = None
    last_year: int | None = None
    percent: str | None = None
    missing: Sequence[str] = ()
    keep_case: bool | Sequence[str] = False
    shown: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, reading: Mapping[str, Any] | None) -> Self:
        given = {name: value for name, value in (reading or {}).items() if value is not None}
        for name, value in given.items():
            one_of("a key of `reading`", name, [f.name for f in fields(cls)][:-1])
            if name in _CHOICES:
                one_of(name, value, _CHOICES[name])
            if name in ("missing", "keep_case") and not isinstance(value, bool):
                given[name] = [str(v) for v in (value if np.ndim(value) else [value])]
        return cls(**given)

    @property
    def marks(self) -> tuple[str, ...]:
        return (*MISSING, *self.missing)

    def keeps_case(self, name: Any) -> bool:
        if isinstance(self.keep_case, bool):
            return self.keep_case
        return str(name).casefold() in map(str.casefold, self.keep_case)

    def observe(self, numbers: Iterable[Cells], dates: Iterable[Cells]) -> None:
        marks = {
            m for cells in numbers if not cells.is_numeric for m in cells.numbers.marks_shown()
        }
        orders = {
            o
            for cells in dates
            if not cells.is_dated
            for o, rows in _orders(cells).items()
            if rows.any()
        }
        if len(marks) == 1:
            self.shown["decimal"] = marks.pop()
        if len(orders) == 1:
            self.shown.setdefault("date_order", orders.pop())

    def numbers(self, cells: Cells, remedy: str | None = None) -> np.ndarray:
        """A float for each row."""
        if cells.values.dtype.kind == "m":
            return cells.values.dt.total_seconds().to_numpy(float)
        if cells.is_numeric or cells.values.dtype.kind == "b":
            numbers = cells.values.to_numpy(float, na_value=np.nan)
        elif (wrong := ~cells.numbers.is_number).any():
            remedy = remedy or f"--column '{cells.name}=category' (`column_types` in Python)"
            raise ValueError(
                f"{cells.first(wrong)}, which is not a number. If that marks a missing value, name "
                f"it with {flag('missing', 'MARK')}; if the column holds categories, say {remedy}."
            )
        else:
            numbers = cells.by_row(cells.numbers.values(self._mark(cells)))
        numbers = self.without_marks(numbers, cells.missing)
        if np.isinf(numbers).any():
            raise ValueError(f"{cells.at(int(np.isinf(numbers).argmax()))}, which is not finite.")
        return numbers

    @staticmethod
    def without_marks(numbers: np.ndarray, missing: Iterable[str]) -> np.ndarray:
        """-999 marks -999.0 too."""
        marks = [mark.replace(",", ".") for mark in missing if mark not in MISSING]
        if not marks:
            return numbers
        return np.where(np.isin(numbers, pd.to_numeric(marks, errors="coerce")), np.nan, numbers)

    def days(self, cells: Cells, last_year: int | None = None) -> np.ndarray:
        """A date for each row. Two-digit years end with `last_year`, unless the user names one."""
        if cells.is_dated:
            return _dates.without_placeholders(_dates.of_stamps(cells.values))
        days, is_short = _dates.parsed(_dates.tidied(cells.text), self._is_day_first(cells))
        if (
            wrong := np.isnan(days) & ~cells.text.str.startswith("0000-00-00").to_numpy(bool)
        ).any():
            raise ValueError(
                f"{cells.first(wrong)}, which is not a date. If that marks a missing value, name "
                f"it with {flag('missing', 'MARK')}; or say --column '{cells.name}=category'."
            )
        days = _dates.without_placeholders(days)
        if is_short.any():
            given = self.last_year or last_year
            last = given or _dates.likely_last_year(days[is_short], days[~is_short])
            days[is_short] = _dates.up_to(days[is_short], last)
            years = _dates.years(days[is_short])
            if not given and not 2000 <= years.min() <= years.max() <= pd.Timestamp.now().year:
                warn(
                    f"Column {cells.name!r} gives no century, and is read as {years.min()} to "
                    f"{years.max()}. To overrule that, say {flag('last-year', 'YEAR')}."
                )
        return cells.by_row(days)

    def _mark(self, cells: Cells) -> str:
        numbers = cells.numbers
        shown, unclear = numbers.marks_shown(), numbers.two_ways()
        if len(shown) > 1:
            rarer = min(shown, key=lambda mark: cells.share(numbers.fits[mark]))
            odd = ~numbers.fits["." if rarer == "," else ","]
            raise ValueError(
                f"{cells.first(odd)}, but the other decimal mark elsewhere. Use one mark "
                "throughout."
            )
        if shown and unclear.any() and self.decimal not in (None, shown[0]):
            odd = ~numbers.fits[str(self.decimal)]
            raise ValueError(f"{cells.first(odd)}, which does not fit --decimal {self.decimal}")
        if mark := (shown[0] if shown else self.decimal or self.shown.get("decimal")):
            return mark
        if unclear.any() and self._may_be_thousands(cells, unclear):
            raise ValueError(
                f"{cells.first(unclear)}, whose mark may stand before decimals or thousands. Say "
                f"{flag('decimal', ', or --decimal .')}."
            )
        if unclear.all() and len(unclear) > 5:
            warn(
                f"{cells.first(unclear)}, whose point is read as decimal. If it marks thousands, "
                f"say {flag('decimal', ',')}."
            )
        if unclear.any():
            self.shown["decimal"] = "."
        return "."

    def _may_be_thousands(self, cells: Cells, unclear: np.ndarray) -> bool:
        """A point before three digits is decimal, but not in money, or round or whole numbers."""
        numbers = cells.numbers
        is_whole = numbers.bare.str.fullmatch(r"[+-]?[1-9]\d{0,2}").to_numpy(bool)
        return (
            numbers.bare.str.contains(",").any()
            or is_whole.any()
            or (unclear.all() and numbers.bare.str.endswith("0").mean() > 0.5)
            or not np.isin(numbers.units[unclear], ["", "%"]).all()
            or self.shown.get("delimiter") == ";"
        )

    def _is_day_first(self, cells: Cells) -> bool:
        needs, usual = _orders(cells), self.shown.get("date_order")
        shown = [order for order in ("dmy", "mdy") if needs[order].any()]
        text = _dates.tidied(cells.text)
        year_last = text.str.match(_dates.YEAR_LAST).to_numpy(bool)
        for order in shown:
            if self.date_order not in (None, order):
                raise ValueError(
                    f"{cells.first(needs[order])}, which does not fit --date-order "
                    f"{self.date_order}. Mend that date."
                )
        if self.date_order or not year_last.any():
            return self.date_order == "dmy"
        # A whole table in another order would show that in more than half of its dates.
        is_stray = (
            len(shown) == 1
            and usual not in (None, shown[0])
            and needs[shown[0]].sum() < min(year_last.sum(), max(3, year_last.sum() / 4))
        )
        if not (shown or usual) and text[year_last].str.match(r"\d+\.").all():
            shown = ["dmy"]
        if len(shown) > 1 or is_stray or not (shown or usual):
            odd = needs[min(shown, key=lambda order: needs[order].sum())] if shown else year_last
            raise ValueError(
                f"{cells.first(odd)}, where the day or the month may come first. Keep to one "
                f"order, and say {flag('date-order', 'dmy or --date-order mdy')}."
            )
        order = shown[0] if shown else str(usual)
        if len(cells.text) > 100 or not usual:  # the next chunks of a long file follow this one
            self.shown["date_order"] = order
        return order == "dmy"


def _orders(cells: Cells) -> dict[str, np.ndarray]:
    """For each order, the values that can be read in it alone."""
    text = _dates.tidied(cells.text)
    year_last, above_12 = text.str.match(_dates.YEAR_LAST), r"(?:1[3-9]|2\d|3[01])\D"
    starts = {"dmy": above_12, "mdy": rf"\d\d?\D+{above_12}"}
    return {order: (year_last & text.str.match(s)).to_numpy(bool) for order, s in starts.items()}
