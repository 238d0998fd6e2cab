"""Guessing, from a file's first rows, where its table starts and what its header is.

They take rows that are not empty, and the `expected` names of columns as `folded` gives them.
"""

import re
import statistics
from collections import Counter

import numpy as np

from keras_sae._tables.parsing.cells import MISSING, folded, known_and_typed
from keras_sae._utils.warnings import option

_MOST_COLUMNS = 200  # that are looked at to tell names from data; bounds the time
_NO_LETTERS = re.compile(r"[\W\d]+")


def count_title_rows(rows: list[list[str]], expected: set[str]) -> int:
    """How many of these rows stand above the table."""
    filled = [sum(map(bool, cells)) for cells in rows]
    usual = statistics.median_high(filled)
    fewest = min(usual, 2)  # a row of one cell is a title, unless the table has one column
    names = {name for name in expected if not name.isdigit()}
    for index, cells in enumerate(rows):
        named = filled[index] + (not cells[0])  # pandas leaves the column of its index unnamed
        if named >= max(usual - 1, fewest) and _has_any(cells, names):
            return index if filled[index] > max(filled[:index], default=0) else 0

    count = next(index for index, cells in enumerate(filled) if cells >= fewest)
    table = rows[count:]
    if count and _starts_with_names(table) is False:  # with no header, a row with gaps is data
        while count and len(rows[count - 1]) >= len(table[0]):
            if _starts_with_names([rows[count - 1], *table]):
                break
            count -= 1
    return count


def has_header(rows: list[list[str]], expected: set[str]) -> bool:
    """Whether the first row holds names. Expected names that are numbers may be positions."""
    top = rows[0]
    may_be_positions = all(name.isdigit() and 0 < int(name) <= len(top) for name in expected)
    numbers = [str(index) for index in range(len(top))]
    is_numbered_by_pandas = top in (numbers, ["", *numbers[:-1]])
    if is_numbered_by_pandas or (not may_be_positions and _has_any(top, expected)):
        return True
    starts_with_names = _starts_with_names(rows)
    if starts_with_names is None and may_be_positions:
        raise ValueError(
            f"The first row may be names or data. Say {option('header', True)} or "
            f"{option('header', False)}."
        )
    return starts_with_names is not False


def chance_of_data(cells: list[str], below: list[list[str]]) -> float:
    """How likely a row of data is to differ from the rows below it in each of its cells."""
    chance = 1.0
    for column, kind in enumerate(map(_kind, cells[:_MOST_COLUMNS])):
        counts = Counter(_kind(row[column]) for row in below if column < len(row))
        del counts[""]
        if kind in counts:
            return 1.0
        if kind:  # Good and Turing's estimate: new values are as common as those seen once
            chance *= (list(counts.values()).count(1) + 1) / (counts.total() + 1)
    return chance


def names_of(header: list[list[str]], width: int) -> list[str]:
    """The first row's. Where it leaves one blank or repeats it, the rows below add to it."""
    top, *lower = [_at_width(cells, width) for cells in header]
    counts = Counter(top)
    names = []
    heading = ""  # which holds for the blank cells to its right
    for column, name in enumerate(top):
        heading = name or heading
        details = [cells[column] for cells in lower if cells[column]]
        if details and (not name or counts[name] > 1):
            name = " ".join([heading, *details]).strip()
        names.append(name or f"Unnamed: {column}")  # as in pandas, so that its tables match
    return names


def _at_width(cells: list[str], width: int) -> list[str]:
    """Cut off, or filled up with empty cells."""
    return cells[:width] + [""] * (width - len(cells))


def _kind(cell: str) -> str:
    """All missing values are one, and so are all numbers and dates in digits."""
    if folded(cell) in MISSING:
        return ""
    return "0" if _NO_LETTERS.fullmatch(cell) else folded(cell)


def _has_any(cells: list[str], names: set[str]) -> bool:
    return not names.isdisjoint(map(folded, cells))


def _starts_with_names(rows: list[list[str]]) -> bool | None:
    """A word above a column of numbers or dates is a name. None if there is no such column."""
    width = min(max(map(len, rows)), _MOST_COLUMNS)
    cells = np.array([_at_width(row, width) for row in rows], object)
    is_known, is_typed = known_and_typed(cells)
    is_typed_column = is_typed[1:].any(0) & (is_typed[1:] == is_known[1:]).all(0)
    if not is_typed_column.any():
        return None
    return bool((is_known[0] & ~is_typed[0])[is_typed_column].any())
