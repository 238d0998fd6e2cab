"""A file's rows of totals, and the notes below its table. In doubt, a row is data.

A word alone proves nothing: "Average" may be a category, and a ticket may start with "Note:". So a
total must add up, and a note must stand where no row has such text.
"""

import enum
import re
from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from keras_sae._tables.parsing.cells import Cells, as_text, known_and_typed, listed, place
from keras_sae._utils.warnings import option, warn

_FOOTER_ROWS = 8  # at most
_TAIL_ROWS = 32  # the last rows, with which a footer is compared
_FEWEST_ROWS = 3  # above a row, to tell what their columns hold
_MOST_NAMED = 5  # rows in the warning
# Both bound the time.
_MOST_COLUMNS = 60
_MOST_NUMBERS = 5_000_000
_TOLERANCE = 1e-4  # relative, since a total may be rounded
_BEYOND_CHANCE = 6  # a sum's terms and its significant digits, counted together

_TOTAL = (
    r"(?:grand |sub-?|sous-)?(?:totals?|totale|totaal|summe|suma|somme|gesamt(?:summe|ergebnis)?|"
    r"insgesamt|zwischensumme|合計|合计)"
)
# A short cell that ends or starts with such a word, as "North total:", or is a word like it.
_CAPTION = re.compile(
    rf"(?i)\s*(?:(?:.{{0,40}} )?{_TOTAL}|{_TOTAL}[ :(].{{0,40}}|sum|all|overall|average|mean)[:\s]*"
)
_NOTE = re.compile(r"(?i)(sources?|notes?|quelle) ?:|(exported|generated) (on|by|at|from) |[*©]")
_TOTAL_OR_NOTE = re.compile(rf"{_NOTE.pattern}|{_TOTAL}:?$")
_PHRASE = re.compile(r"\S+\s+\S+\s+\S")  # three words or more


class _Oddity(enum.IntEnum):
    """How unlike the rows above it a late row is."""

    NONE = 0
    SLIGHT = 1  # enough for a tax or a source below a total
    DOUBTFUL = 2
    NO_DATA = 3


def without_footer(chunks: Iterable[pd.DataFrame]) -> Iterator[pd.DataFrame]:
    """The chunks of a table, less its totals and notes. Sums are checked within one chunk only."""
    chunks = iter(chunks)
    held = next(chunks)  # until it is known whether the footer starts in it
    for chunk in chunks:
        if len(chunk) <= _FOOTER_ROWS:
            held = pd.concat([held, chunk])
        else:
            yield held
            held = chunk
    rows = _summary_rows(held.iloc[:, :_MOST_COLUMNS])
    if rows:
        places = listed([place(held.index, row) for row in rows], _MOST_NAMED)
        warn(f"Left out {places}: totals or notes. {option('footer_rows', 0)} keeps every row.")
        held = held.drop(held.index[rows])
    yield held


def may_be_footer(cells: list[str]) -> bool:
    """Whether a row at the end may have fewer cells than the others. An empty one may."""
    first, *others = [cell.strip() for cell in cells if cell.strip()] or [""]
    is_lone_text = not others and _PHRASE.match(first)
    return bool(not first or is_lone_text or _CAPTION.fullmatch(first) or _NOTE.match(first))


def _summary_rows(table: pd.DataFrame) -> list[int]:
    """The positions of the totals, and of the unbroken run of totals and notes at the end."""
    if len(table) < _FEWEST_ROWS or table.shape[1] == 1:
        return []
    tail = table.iloc[-_TAIL_ROWS:].map(lambda cell: as_text(cell).strip()).to_numpy(object)
    is_known, is_typed = known_and_typed(tail)
    is_filled = is_known.any(1)
    rows = np.arange(len(table) - len(tail), len(table))[is_filled]
    words = np.where(is_known & ~is_typed, tail, "")[is_filled]
    is_known = is_known[is_filled]

    is_summary = _totals(table, wordless=rows[(words == "").all(1)][-1:].tolist())
    for first in range(max(_FEWEST_ROWS, len(rows) - _FOOTER_ROWS), len(rows)):
        oddities = [
            _Oddity.NO_DATA if is_summary[rows[row]] else _oddity(words, is_known, row, first)
            for row in range(first, len(rows))
        ]
        if oddities[0] == _Oddity.NO_DATA and min(oddities) > _Oddity.NONE:
            is_summary[rows[first] :] = True
            break
        if oddities == [_Oddity.DOUBTFUL]:
            warn(
                f"The last row, {place(table.index, rows[first])}, may be a total or a note, but "
                f"is read as data. To leave it out, say {option('footer_rows', 1)}."
            )
    return np.flatnonzero(is_summary).tolist()


def _oddity(words: np.ndarray, is_known: np.ndarray, row: int, end: int) -> _Oddity:
    """Of a row beside those before `end`. `words` has "" for gaps, numbers and dates."""
    column = (words[row] != "").argmax()
    text = words[row, column]
    above = words[:end, column]
    if np.count_nonzero(words[row]) != 1 or text in above:
        return _Oddity.NONE
    is_alone = is_known[row].sum() == 1
    gaps = np.sum(is_known[:end].all(0) & ~is_known[row])  # in columns that have none above
    is_caption = _CAPTION.fullmatch(text)
    is_among_numbers = is_known[:end, column].sum() >= _FEWEST_ROWS and not any(above)
    if is_among_numbers and is_alone and _PHRASE.match(text):
        return _Oddity.NO_DATA
    if is_among_numbers and is_caption and (gaps or re.search(_TOTAL, text.lower())):
        return _Oddity.NO_DATA
    if (is_caption or _NOTE.match(text)) and not any(map(_PHRASE.match, above)):
        is_plain = is_alone and (gaps > 1 or is_among_numbers) and _TOTAL_OR_NOTE.match(text)
        return _Oddity.NO_DATA if is_plain else _Oddity.DOUBTFUL
    return _Oddity.SLIGHT if is_alone or gaps else _Oddity.NONE


def _totals(table: pd.DataFrame, wordless: list[int]) -> np.ndarray:
    """A mask of the rows that add up the rows since the last caption, or all the others."""
    has_caption = np.zeros(len(table), bool)
    for _, values in table.select_dtypes(exclude="number").items():
        codes, distinct = pd.factorize(values.astype("str"), use_na_sentinel=False)
        has_caption |= np.asarray(distinct.str.fullmatch(_CAPTION.pattern), bool)[codes]
    captioned = np.flatnonzero(has_caption).tolist()
    is_total = np.zeros(len(table), bool)
    if not captioned and not wordless:
        return is_total

    numbers = _numbers(table)
    for start, row in zip([-1, *captioned], captioned, strict=False):
        is_total[row] = _add_up(numbers[row], numbers[start + 1 : row]).any()
    for row in captioned[-_FOOTER_ROWS:]:
        is_total[row] |= _add_up(numbers[row], numbers[:row][~is_total[:row]]).any()
    for row in wordless:
        adds_up = _add_up(numbers[row], numbers[:row][~is_total[:row]])
        is_total[row] = adds_up.any() and (adds_up | (numbers[row] == 0)).all()
    if has_caption[0]:
        is_total[0] = _add_up(numbers[0], numbers[1:][~is_total[1:]]).any()
    return is_total


def _add_up(row: np.ndarray, terms: np.ndarray) -> np.ndarray:
    """For each column, whether the row has the sum of the terms, beyond chance."""
    is_sum = np.abs(row - terms.sum(0)) < _TOLERANCE * np.abs(row)
    for column in np.flatnonzero(is_sum):
        sizes = np.abs(terms[:, column])
        digits = len(f"{abs(row[column]):.6f}".replace(".", "").strip("0"))
        count = np.count_nonzero(sizes)
        is_largest = abs(row[column]) > sizes.max()
        is_sum[column] = is_largest and count > 1 and count + digits >= _BEYOND_CHANCE
    return is_sum


def _numbers(table: pd.DataFrame) -> np.ndarray:
    """With 0 for each cell that is none."""
    columns = []
    for _, values in table.iloc[:, -max(1, _MOST_NUMBERS // len(table)) :].items():
        cells = Cells(values)
        if cells.is_numeric:
            columns.append(values.to_numpy(float))
            continue
        # Where no value shows the mark, all have three digits after it, or none: 950 and 1.500.
        likely = "," if cells.numbers.bare.str.contains(r"\.").any() else "."
        mark = next(iter(cells.numbers.marks_shown()), likely)
        columns.append(cells.by_row(cells.numbers.values(mark)))
    return np.nan_to_num(np.column_stack(columns), posinf=0, neginf=0)
