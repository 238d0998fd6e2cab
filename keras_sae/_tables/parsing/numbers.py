"""Numbers as people write them: with signs of currency, marks of thousands, and percent."""

import functools
import re
import unicodedata

import numpy as np
import pandas as pd

PLAIN = r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?"
# One mark before three digits: decimals in one country, thousands in another.
TWO_WAYS = r"[+-]?[1-9]\d{0,2}[.,]\d{3}"
_FORMS = {
    mark: rf"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:\{group}\d{{2,3}})*\{group}\d{{3}})(?:\{mark}\d*)?"
    rf"|\{mark}\d+)(?:[eE][+-]?\d+)?"
    for mark, group in (".,", ",.")
}
_DASHES = "\N{MINUS SIGN}\N{EN DASH}\N{EM DASH}"
_GROUPING = (
    " _'\N{RIGHT SINGLE QUOTATION MARK}\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}"
)
_AROUND = re.compile(
    r"([-+(]?)\s*([^-+(\d]*?)\s*([-+(]?)\s*([.,]?\d(?:.*[\d.,])?|-)(-?\)?)\s*([^-)\d]*?)(\)?)"
)
_LONGEST = 48


class Numbers:
    """What a column's distinct values say, before the decimal mark is settled.

    Attributes:
        bare: Each value with its sign, digits and marks only.
        units: Its currency, "%" or "".
        fits: For each decimal mark, whether the value is a number under it.
    """

    def __init__(self, text: pd.Series) -> None:
        self.bare, self.units = text, np.full(len(text), "", object)
        ornate = ~text.str.fullmatch(r"[+-]?[\d.,]+(?:[eE][+-]?\d+)?").to_numpy(bool)
        ornate &= (text.str.len() <= _LONGEST).to_numpy(bool)
        if ornate.any():
            bare = text.to_numpy(object, copy=True)
            bare[ornate], self.units[ornate] = zip(*map(_undressed, bare[ornate]), strict=True)
            self.bare = pd.Series(bare, dtype="str")
        self.fits = {m: self.bare.str.fullmatch(form).to_numpy(bool) for m, form in _FORMS.items()}
        self.is_number = self.fits["."] | self.fits[","]

    def marks_shown(self) -> list[str]:
        """The decimal marks that some value needs: 1,5 needs the comma, and 1,500 neither."""
        return [mark for mark, other in (".,", ",.") if (self.fits[mark] & ~self.fits[other]).any()]

    def two_ways(self) -> np.ndarray:
        return self.bare.str.fullmatch(TWO_WAYS).to_numpy(bool)

    def values(self, mark: str) -> np.ndarray:
        """NaN where a value is no number."""
        plain = self.bare.where(self.fits[mark]).str.replace("." if mark == "," else ",", "")
        plain = plain.str.replace(",", ".").str.removeprefix("+")
        return plain.astype("float64[pyarrow]").to_numpy(float, na_value=np.nan)


def _undressed(text: str) -> tuple[str, str]:
    found = _AROUND.fullmatch(re.sub(f"[{_DASHES}]", "-", text))
    if not found:
        return text, ""
    outer, before, inner, digits, trailing, after, closing = found.groups()
    signs, unit = outer + inner + trailing + closing, before or after
    # Letters must stand apart from whole numbers, or TOP10 would be ten Tongan pa'anga.
    is_word = unit.isalpha() and text.isalnum()
    is_unit = unit in ("", "%") or (_is_currency(unit) and not is_word)
    has_two = before and after and not (_is_currency(before) and _is_currency(after))
    if not is_unit or has_two or signs.strip("+") not in ("", "-", "()") or text.strip("-") == "":
        return text, ""
    if digits == "-":  # an accountant's zero
        return ("0", unit) if unit else (text, "")
    if digits[-1] in ".," and trailing == "-":  # 12,- is a round amount
        return outer + inner + digits[:-1], unit
    digits = re.sub(rf"(?<=\d)[{_GROUPING}](?=\d{{3}}(?!\d))", "", digits)
    return "-" * bool(signs.strip("+")) + digits, unit


@functools.cache
def _is_currency(unit: str) -> bool:
    has_sign = len(unit) <= 4 and any(unicodedata.category(c) == "Sc" for c in unit)
    return has_sign or unit.rstrip(".") in _currency_words()


@functools.cache
def _currency_words() -> set[str]:
    from babel import Locale, numbers

    locales = ("bg", "cs", "da", "hu", "id", "ms", "pl", "ro", "sv", "uk", "es_PE", "ur", "en_KE")
    symbols = {
        s.rstrip(".") for name in locales for s in Locale.parse(name).currency_symbols.values()
    }
    spelt_out = {
        "Fr",
        "R",
        "Rs",
        "Euro",
        "euro",
        "euros",
        "eur",
        "usd",
        "gbp",
        "chf",
        "lei",
        "円",
        "元",
        "원",
    }
    return {symbol for symbol in symbols if len(symbol) > 1} | numbers.list_currencies() | spelt_out
