"""Numbers as people write them: with signs of currency, marks of thousands, and percent."""

import functools
import re
import unicodedata

import numpy as np
import pandas as pd

OTHER_MARK = {".": ",", ",": "."}  # for each decimal mark, the mark of thousands

_EXPONENT = r"(?:[eE][+-]?\d+)?"  # if there is one
# A number as programs write it: -1.5e3.
PLAIN = rf"[+-]?(?:\d+\.?\d*|\.\d+){_EXPONENT}"
# One mark before three digits: decimals in one country, thousands in another.
TWO_WAYS = r"[+-]?[1-9]\d{0,2}[.,]\d{3}"
# Digits and marks in any order, with nothing around them but a sign and an exponent.
_BARE = rf"[+-]?[\d.,]+{_EXPONENT}"
# A number with what may stand around it, as in "-$1,200", "(5.0 %)" or "12,- EUR".
_DECORATED = re.compile(
    r"""
    ([-+(]?) \s*                 # a sign or an opening bracket,
    ([^-+(\d]*?) \s*             # a unit,
    ([-+(]?) \s*                 # a sign or a bracket after that unit,
    ([.,]?\d(?:.*[\d.,])?|-)     # the digits and all between them, or a dash for zero,
    (-?\)?) \s*                  # a minus or a closing bracket,
    ([^-)\d]*?)                  # a unit,
    (\)?)                        # and a bracket after that unit
    """,
    re.VERBOSE,
)
_LONGEST_DECORATED = 48  # characters; longer text is not tried, which bounds the time
# Typography's dashes, which stand for a minus.
_DASH = re.compile("[\N{MINUS SIGN}\N{EN DASH}\N{EM DASH}]")
_SEPARATORS = (
    " _'\N{RIGHT SINGLE QUOTATION MARK}\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}"
)
# One of those between a digit and exactly three more, as in 1 200 or 1'200.
_THOUSANDS_SEPARATOR = re.compile(rf"(?<=\d)[{_SEPARATORS}](?=\d{{3}}(?!\d))")

_LONGEST_CURRENCY_SIGN = 4  # characters, with the letters of a country as in US$
# Locales that write a currency with letters, such as zł or kr.
_LOCALES = ("bg", "cs", "da", "hu", "id", "ms", "pl", "ro", "sv", "uk", "es_PE", "ur", "en_KE")
_OTHER_CURRENCY_WORDS = (
    *("Fr", "R", "Rs", "Euro", "euro", "euros", "eur", "usd", "gbp", "chf", "lei"),
    *("円", "元", "원"),
)


class Numbers:
    """A column's distinct values as numbers, before the decimal mark is settled.

    Attributes:
        bare: Each value with its sign, digits and marks only.
        units: Its currency, "%" or "".
        fits: For each decimal mark, whether the value is a number under it.
        is_number: Whether it is one under either.
    """

    def __init__(self, text: pd.Series) -> None:
        self.bare, self.units = _bare_and_units(text)
        self.fits = {
            mark: self.bare.str.fullmatch(_number_pattern(mark)).to_numpy(bool)
            for mark in OTHER_MARK
        }
        self.is_number = self.fits["."] | self.fits[","]

    def marks_shown(self) -> list[str]:
        """The decimal marks that some value needs: 1,5 needs the comma, and 1,500 neither."""
        return [
            mark
            for mark, other in OTHER_MARK.items()
            if (self.fits[mark] & ~self.fits[other]).any()
        ]

    def two_ways(self) -> np.ndarray:
        """A mask of the values that are one number with a decimal point, another with a comma."""
        return self.bare.str.fullmatch(TWO_WAYS).to_numpy(bool)

    def values(self, mark: str) -> np.ndarray:
        """As floats, under this decimal mark. NaN where a value is no number."""
        ungrouped = self.bare.where(self.fits[mark]).str.replace(OTHER_MARK[mark], "")
        plain = ungrouped.str.replace(",", ".").str.removeprefix("+")
        return plain.astype("float64[pyarrow]").to_numpy(float, na_value=np.nan)


def _number_pattern(mark: str) -> str:
    """The regular expression of a bare number with this decimal mark."""
    decimal = rf"\{mark}"
    thousands = rf"\{OTHER_MARK[mark]}"
    # 1,234,567, or in India's way 12,34,567.
    grouped = rf"[1-9]\d{{0,2}}(?:{thousands}\d{{2,3}})*{thousands}\d{{3}}"
    # A whole part and perhaps decimals, or decimals alone.
    return rf"[+-]?(?:(?:\d+|{grouped})(?:{decimal}\d*)?|{decimal}\d+){_EXPONENT}"


def _bare_and_units(text: pd.Series) -> tuple[pd.Series, np.ndarray]:
    """Each value without its unit, and the unit. Bare ones are not looked at one by one."""
    units = np.full(len(text), "", object)
    is_bare = text.str.fullmatch(_BARE).to_numpy(bool)
    may_be_decorated = ~is_bare & (text.str.len() <= _LONGEST_DECORATED).to_numpy(bool)
    if not may_be_decorated.any():
        return text, units
    bare = text.to_numpy(object, copy=True)
    numbers, own_units = zip(*map(_number_and_unit, bare[may_be_decorated]), strict=True)
    bare[may_be_decorated] = numbers
    units[may_be_decorated] = own_units
    return pd.Series(bare, dtype="str"), units


def _number_and_unit(text: str) -> tuple[str, str]:
    """From "($1 200)" to "-1200" and "$". What is no such number stays, and has no unit."""
    parts = _DECORATED.fullmatch(_DASH.sub("-", text))
    if not parts:
        return text, ""
    outer_sign, before, inner_sign, digits, trailing_sign, after, closing = parts.groups()
    sign = (outer_sign + inner_sign + trailing_sign + closing).strip("+")
    is_only_dashes = not text.strip("-")
    if sign not in ("", "-", "()") or is_only_dashes or not _are_units(before, after, text):
        return text, ""

    unit = before or after
    if digits == "-":  # an accountant's zero, if it has a unit
        return ("0", unit) if unit else (text, "")
    if digits[-1] in ".," and trailing_sign == "-":  # 12,- is a round amount
        return outer_sign + inner_sign + digits[:-1], unit
    digits = _THOUSANDS_SEPARATOR.sub("", digits)
    if sign:
        return f"-{digits}", unit
    return digits, unit


def _are_units(before: str, after: str, text: str) -> bool:
    """Whether what stands around the digits of `text` is nothing, a percent sign or a currency."""
    if before and after and not (_is_currency(before) and _is_currency(after)):
        return False
    unit = before or after
    if unit in ("", "%"):
        return True
    # Letters must stand apart from whole numbers, or TOP10 would be ten Tongan pa'anga.
    is_one_word = unit.isalpha() and text.isalnum()
    return _is_currency(unit) and not is_one_word


@functools.cache
def _is_currency(unit: str) -> bool:
    is_short = len(unit) <= _LONGEST_CURRENCY_SIGN
    if is_short and any(unicodedata.category(character) == "Sc" for character in unit):
        return True  # "Sc" is Unicode's class of currency signs
    return unit.rstrip(".") in _currency_words()


@functools.cache
def _currency_words() -> set[str]:
    """ISO codes such as EUR, and symbols of several letters, without a final point."""
    from babel import Locale
    from babel.numbers import list_currencies

    words = {*list_currencies(), *_OTHER_CURRENCY_WORDS}
    for name in _LOCALES:
        symbols = [symbol.rstrip(".") for symbol in Locale.parse(name).currency_symbols.values()]
        words.update(symbol for symbol in symbols if len(symbol) > 1)
    return words
