"""Finding the rows of a table that add up other rows. The thresholds are rules of thumb."""

import numpy as np
import pandas as pd

from keras_sae._tables.parsing.cells import Cells
from keras_sae._tables.parsing.numbers import Numbers

LAST_ROWS = 8  # only these can be a footer, or a sum that no word marks
TEXT_KINDS = "OTU"  # of the NumPy types that may hold text
_FEWEST_ROWS = 4  # of a table in which sums are looked for
_TOLERANCE = 1e-4  # relative, since a total may be rounded
# A sum has this many terms that are not zero, and exceeds the largest by this factor.
_FEWEST_TERMS_WITH_WORD = 2
_FACTOR_WITH_WORD = 1
_FEWEST_TERMS_WITHOUT_WORD = 6
_FACTOR_WITHOUT_WORD = 2
# Both bound the time.
_MOST_MARKED_ROWS = 10_000
_MOST_NUMBERS = 5_000_000


def sum_rows(table: pd.DataFrame, has_word: np.ndarray) -> np.ndarray:
    """A mask of the rows that add up others: at the top, after a group, or at the end.

    `has_word` marks the rows with a word such as Total.
    """
    is_sum = np.zeros(len(table), bool)
    if len(table) < _FEWEST_ROWS:
        return is_sum
    numbers = _numbers(table)
    is_sum[0] = _adds_up(numbers[0], numbers[1:][~has_word[1:]], has_word[0])

    last_rows = range(max(1, len(table) - LAST_ROWS), len(table))
    marked_rows = np.flatnonzero(has_word)[:_MOST_MARKED_ROWS]
    group_start = 1 if is_sum[0] else 0
    for row in sorted({*marked_rows, *last_rows} - {0}):
        starts = {group_start}
        if row in last_rows:  # it may be the total of all groups
            starts.add(0)
        groups = (numbers[start:row][~is_sum[start:row]] for start in starts)
        if any(_adds_up(numbers[row], group, has_word[row]) for group in groups):
            is_sum[row] = True
            group_start = row + 1
    return is_sum


def _adds_up(row: np.ndarray, terms: np.ndarray, has_word: bool) -> bool:
    """With a word such as Total, one column that adds up is enough. Without, most must."""
    if has_word:
        return bool(_columns_add_up(row, terms, _FEWEST_TERMS_WITH_WORD, _FACTOR_WITH_WORD).any())
    adds_up = _columns_add_up(row, terms, _FEWEST_TERMS_WITHOUT_WORD, _FACTOR_WITHOUT_WORD)
    return bool(adds_up.sum() > len(adds_up) / 2)


def _columns_add_up(
    row: np.ndarray, terms: np.ndarray, fewest_terms: int, factor: int
) -> np.ndarray:
    """For each column that has a number in `row` and enough terms, whether that is their sum."""
    terms = np.nan_to_num(terms)
    is_counted = ~np.isnan(row) & (np.count_nonzero(terms, axis=0) >= fewest_terms)
    row = row[is_counted]
    terms = terms[:, is_counted]
    is_close = np.isclose(row, terms.sum(0), rtol=_TOLERANCE)
    is_large = np.abs(row) > factor * np.abs(terms).max(0, initial=0)
    return is_close & is_large


def _numbers(table: pd.DataFrame) -> np.ndarray:
    """The columns of numbers, and those of text that end in one, with NaN for other cells."""
    columns = []
    for _, values in table.items():
        if values.dtype.kind in "iuf":
            columns.append(values.to_numpy(float, na_value=np.nan))
        elif values.dtype.kind in TEXT_KINDS and _ends_in_a_number(values):
            cells = Cells(values)
            mark = _likely_decimal_mark(cells.numbers)
            columns.append(cells.by_row(cells.numbers.values(mark)))
        if len(columns) * len(table) > _MOST_NUMBERS:
            break
    return np.array(columns).reshape(-1, len(table)).T


def _ends_in_a_number(values: pd.Series) -> bool:
    return bool(Cells(values.iloc[-LAST_ROWS:]).numbers.is_number.any())


def _likely_decimal_mark(numbers: Numbers) -> str:
    """A lenient guess, since the table's notation is not settled yet."""
    shown = numbers.marks_shown()
    if shown:
        return shown[0]
    # Among whole numbers, as in 950 and 1.500, a point marks thousands.
    points_mark_thousands = numbers.bare.str.contains(r"\.").any() and not numbers.two_ways().all()
    return "," if points_mark_thousands else "."
