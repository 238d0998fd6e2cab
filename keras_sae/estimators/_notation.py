"""Numbers and dates as people write them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import pandas as pd

_ORNAMENTS = r"^[$€£¥]\s*|(?<=^-)[$€£¥]|\s*[$€£¥%]$|(?<=\d)[\s'’_](?=\d{3}(?:\D|$))"  # noqa: RUF001
_NUMBER = {
    mark: rf"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:\{group}\d{{3}})+)(?:\{mark}\d*)?|\{mark}\d+)"
    r"(?:[eE][+-]?\d+)?"
    for mark, group in (".,", ",.")
}
_YEAR_FIRST = r"\d{4}[-/.]\d\d?[-/.]\d\d?(?:[T ].*)?"
_YEAR_LAST = r"(\d\d?)([-/.])(\d\d?)\2(?:\d{4}|\d\d)(?: .*)?"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_NAMED = rf"(?:\d\d?[- ]{_MONTH}[- ]|{_MONTH} \d\d?,? )(?:\d{{4}}|\d\d)(?: .*)?"


def _bare(text: pd.Series) -> pd.Series:
    text = text.astype(object).str.replace("\N{MINUS SIGN}", "-")
    text = text.str.replace(r"^\((.*\d.*)\)$", r"-\1", regex=True)  # an accountant's negative
    return text.str.replace(_ORNAMENTS, "", regex=True)


def is_number(text: pd.Series) -> pd.Series:
    return _bare(text).str.fullmatch("|".join(_NUMBER.values()), na=False).astype(bool)


def is_date(text: pd.Series) -> pd.Series:
    pattern = "|".join((_YEAR_FIRST, _YEAR_LAST, _NAMED))
    return text.astype(object).str.fullmatch(pattern, flags=re.I, na=False).astype(bool)


def _marks_shown(bare: pd.Series) -> list[str]:
    """The decimal marks that some value needs: 1,5 needs the comma, and 1,500 needs neither."""
    point, comma = (bare.str.fullmatch(_NUMBER[mark]).astype(bool) for mark in ".,")
    return [mark for mark, only in ((".", point & ~comma), (",", comma & ~point)) if only.any()]


def _distinct(text: pd.Series) -> pd.Series:
    return pd.Series(text.dropna().unique(), dtype=object)


def first(values: pd.Series, wrong: pd.Series) -> str:
    """The start of a message about the first wrong value."""
    row = wrong.to_numpy().argmax()
    place = f"{values.index.name or 'row'} {values.index[row]}"
    return f"Column {values.name!r} has {values.iloc[row]!r} in {place}"


@dataclass
class Notation:
    """How one table writes its values. What is not given is learnt from values that show it."""

    decimal: str | None = None
    date_order: str | None = None

    def observe(self, number_columns: Iterable[pd.Series]) -> None:
        if self.decimal is None:
            shown = {m for text in number_columns for m in _marks_shown(_bare(_distinct(text)))}
            self.decimal = shown.pop() if len(shown) == 1 else None

    def numbers(self, text: pd.Series, is_target: bool = False) -> pd.Series:
        distinct = _distinct(text)
        bare = _bare(distinct)
        if not (valid := is_number(distinct)).all():
            flag = f"--column '{text.name}=category' (`column_types` in Python)"
            raise ValueError(
                f"{first(text, text.isin(distinct[~valid]))}, which is not a number. If that marks "
                "a missing value, name it with --missing; if the column holds categories, say "
                f"{'--task classification' if is_target else flag}."
            )
        shown, has_comma = _marks_shown(bare), bare.str.contains(",").astype(bool)
        if len(shown) > 1 or (not shown and not self.decimal and has_comma.any()):
            fix = (
                "but decimal points elsewhere. Use one mark throughout."
                if shown
                else "whose comma may mark decimals or thousands. Say --decimal , or --decimal ."
            )
            raise ValueError(f"{first(text, text.isin(distinct[has_comma]))}, {fix}")
        mark = shown[0] if shown else self.decimal or "."
        plain = bare.str.replace("." if mark == "," else ",", "").str.replace(",", ".")
        return text.map(dict(zip(distinct, map(float, plain), strict=True))).astype(float)

    def dates(self, text: pd.Series) -> pd.Series:
        distinct = _distinct(text)
        year_last = distinct.str.fullmatch(_YEAR_LAST).astype(bool)
        day_first = year_last.any() and self._is_day_first(text, distinct[year_last])
        parsed = {
            value: pd.to_datetime(value, dayfirst=day_first and last, utc=True, errors="coerce")
            for value, last in zip(distinct[year_last], year_last[year_last], strict=True)
        }
        others = distinct[~year_last & is_date(distinct)]
        stamps = pd.to_datetime(others, format="mixed", utc=True, errors="coerce")
        parsed |= dict(zip(others, stamps, strict=True))
        dates = pd.to_datetime(text.map(parsed), utc=True)
        if (wrong := text.notna() & dates.isna()).any():
            raise ValueError(
                f"{first(text, wrong)}, which is not a date. If that marks a missing value, name "
                f"it with --missing; or say --column '{text.name}=category'."
            )
        return dates

    def _is_day_first(self, text: pd.Series, distinct: pd.Series) -> bool:
        parts = distinct.str.extract(_YEAR_LAST)
        shown = [order for order, i in (("dmy", 0), ("mdy", 2)) if parts[i].astype(int).max() > 12]
        if not shown and not self.date_order and (parts[1] == ".").all():
            shown = ["dmy"]
        if len(shown) > 1 or not (shown or self.date_order):
            raise ValueError(
                f"{first(text, text.isin(distinct))}, where the day or the month may come first. "
                "Keep to one order, and say --date-order dmy or --date-order mdy."
            )
        self.date_order = self.date_order or shown[0]
        return (shown or [self.date_order])[0] == "dmy"
