"""Guessing, from a file's first rows, where its table starts and whether it has a header.

Both take rows that are not empty, and the `expected` names of columns as `folded` gives them.
"""

import statistics

import pandas as pd

from keras_sae._tables.parsing import dates
from keras_sae._tables.parsing.cells import MISSING, folded
from keras_sae._tables.parsing.numbers import Numbers

_MOST_COLUMNS = 200  # that are looked at to tell names from data; bounds the time


def count_title_rows(rows: list[list[str]], expected: set[str]) -> int:
    """How many of these rows stand above the table."""
    filled = [sum(map(bool, cells)) for cells in rows]
    usual = statistics.median_high(filled)
    fewest = min(usual, 2)  # a row of one cell is a title, unless the table has one column
    names = {name for name in expected if not name.isdigit()}
    for index, cells in enumerate(rows):
        is_full = filled[index] >= max(usual - 1, fewest)  # a header may leave one column unnamed
        if is_full and _has_any(cells, names):
            is_fuller_than_above = filled[index] > max(filled[:index], default=0)
            return index if is_fuller_than_above else 0
    return next(index for index, count in enumerate(filled) if count >= fewest)


def has_header(rows: list[list[str]], expected: set[str]) -> bool:
    """Whether the first row holds names. Expected names that are numbers may be positions."""
    top = rows[0]
    may_be_positions = all(name.isdigit() and 0 < int(name) <= len(top) for name in expected)
    if _is_numbered_by_pandas(top):
        return True
    if not may_be_positions and _has_any(top, expected):
        return True

    # A word above a column of numbers or dates is a name.
    is_known, is_typed = _known_and_typed(rows)
    is_typed_column = is_typed[1:].any() & (is_typed[1:] == is_known[1:]).all()
    if is_typed_column.any():
        starts_with_word = is_known.iloc[0] & ~is_typed.iloc[0]
        return bool(starts_with_word[is_typed_column].any())
    if may_be_positions:
        raise ValueError("The first row may be names or data. Say --header or --no-header.")
    return True


def _has_any(cells: list[str], names: set[str]) -> bool:
    return not names.isdisjoint(map(folded, cells))


def _is_numbered_by_pandas(cells: list[str]) -> bool:
    """Whether the cells are 0, 1, 2 and so on, perhaps after an empty one for the index."""
    numbers = [str(index) for index in range(len(cells))]
    return cells in (numbers, ["", *numbers[:-1]])


def _known_and_typed(rows: list[list[str]]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Two masks of the cells: those that are not missing, and those that are numbers or dates."""
    cells = pd.DataFrame(rows, dtype=object).iloc[:, :_MOST_COLUMNS].fillna("")
    is_known = ~cells.map(str.lower).isin(["", *MISSING])
    text = pd.Series(cells.to_numpy().ravel(), dtype="str")
    is_typed = Numbers(text).is_number | dates.looks_like(text)
    return is_known, pd.DataFrame(is_typed.reshape(cells.shape))
