"""Rows of totals, and notes below a table, which are no data."""

import re
from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from keras_sae._warnings import warn
from keras_sae.tables._cells import MISSING, Cells, as_text, place
from keras_sae.tables._numbers import Numbers

_LAST_ROWS, _MOST_COLUMNS = 8, 60
_TOTAL = (
    r"(?i)(?:.{0,40} )?(?:sub-?|sous-)?(?:totals?|totale|totaal|sum|summe|suma|somme|average|mean|"
    r"gesamt(?:summe|ergebnis)?|insgesamt|zwischensumme|合計|合计)(?: g[eé]n[eé]ral)? ?:?"
)
_NOTE = re.compile(
    r"(?i)(sources?|notes?|quelle|fuente) ?:|"
    r"(exported|generated|printed) (on|by|at|from)\b|[*©] ?\w+ "
)


def summary_rows(table: pd.DataFrame, adds_up: bool = True) -> np.ndarray:
    """A mask. Without `adds_up`, the rows above are not all at hand, and only words can tell."""
    found, table = np.zeros(len(table), bool), _outer_columns(table)
    is_text = [values.dtype.kind in "OTU" for _, values in table.items()]
    texts = table.loc[:, is_text]
    has_word = np.zeros(len(table), bool)
    for _, values in texts.items():
        cells = Cells(values, ())
        is_word = cells.text.str.fullmatch(_TOTAL).to_numpy(bool)
        if is_word.any() and cells.counts[is_word].sum() <= max(_LAST_ROWS / 4, len(table) / 4):
            has_word |= cells.by_row(is_word, False)
    last = range(max(0, len(table) - _LAST_ROWS), len(table))
    words = {row: _words(table.iloc[row]) for row in last}
    numbers = _numbers(table) if adds_up and len(table) > 3 else np.zeros((len(table), 0))
    start = 0
    for row in sorted({*np.flatnonzero(has_word)[:10_000], *last}):
        parts = (
            numbers[begin:row][~found[begin:row]] for begin in {start, 0 if row in last else start}
        )
        if any(_is_sum(numbers[row], part, has_word[row]) for part in parts):
            found[row], start = True, row + 1
    is_footer = np.zeros(len(table), bool)
    for row in last:
        texts_in_row, count = words[row]
        is_total = (
            has_word[row]
            and len(texts_in_row) == 1
            and not has_word[: last[0]][~found[: last[0]]].any()
        )
        is_alone = len(texts_in_row) == 1 == count and table.shape[1] > 1
        is_note = is_alone and _NOTE.match(texts_in_row[0])
        follows = row > 0 and is_footer[row - 1] and (is_alone or not count)
        is_footer[row] = found[row] or bool((is_total and table.shape[1] > 1) or is_note or follows)
    # A footer runs to the end of the table.
    return found | np.logical_and.accumulate(is_footer[::-1])[::-1]


def may_be_one(cells: list[str]) -> bool:
    """Whether a row's first words are those of a total or a note, which often has fewer cells."""
    start = next(filter(None, cells))
    return bool(re.fullmatch(_TOTAL, start) or _NOTE.match(start))


def say_left_out(index: pd.Index, rows: np.ndarray) -> None:
    if len(at := np.flatnonzero(rows)):
        more = f" and {len(at) - 5:,} more" * (len(at) > 5)
        warn(f"Left out {', '.join(place(index, row) for row in at[:5])}{more}: totals or notes.")


def without_footer(
    chunks: Iterable[pd.DataFrame], is_quiet: bool = False
) -> Iterator[pd.DataFrame]:
    """The chunks of a table, less the totals and notes at its end."""
    held = None
    for chunk in chunks:
        if held is not None and len(chunk) > _LAST_ROWS:
            yield held
            held = None
        held = chunk if held is None else pd.concat([held, chunk])
    if held is not None:
        rows = summary_rows(held, adds_up=False)
        if not is_quiet:
            say_left_out(held.index, rows)
        yield held[~rows] if rows.any() else held


def _outer_columns(table: pd.DataFrame) -> pd.DataFrame:
    half = _MOST_COLUMNS // 2
    return table if table.shape[1] <= _MOST_COLUMNS else table.iloc[:, np.r_[:half, -half:0]]


def _words(row: pd.Series) -> tuple[list[str], int]:
    """A row's cells that are not numbers, and how many cells it fills."""
    filled = [as_text(cell).strip() for cell in row.dropna()]
    text = pd.Series([cell for cell in filled if cell and cell.lower() not in MISSING], dtype="str")
    return text[~Numbers(text).is_number].tolist(), len(text)


def _numbers(table: pd.DataFrame) -> np.ndarray:
    """Of some columns that end in a number, read leniently, since nothing is settled yet."""
    columns = []
    for _, values in table.items():
        if values.dtype.kind in "iuf":
            columns.append(values.to_numpy(float, na_value=np.nan))
        elif (
            values.dtype.kind in "OTU" and Cells(values.iloc[-_LAST_ROWS:]).numbers.is_number.any()
        ):
            cells = Cells(values)
            shown = cells.numbers.marks_shown()
            is_grouped = (
                not shown
                and cells.numbers.bare.str.contains(r"\.").any()
                and not cells.numbers.two_ways().all()
            )
            columns.append(
                cells.by_row(cells.numbers.values(shown[0] if shown else ",."[not is_grouped]))
            )
        if len(columns) * len(table) > 5_000_000:
            break
    return np.array(columns).reshape(-1, len(table)).T


def _is_sum(row: np.ndarray, above: np.ndarray, has_word: bool) -> bool:
    """With a word such as Total, one column that adds up is enough. Without, most must."""
    above = np.nan_to_num(above)
    counted = ~np.isnan(row) & (np.count_nonzero(above, axis=0) > (1 if has_word else 5))
    row, above = row[counted], above[:, counted]
    largest = np.abs(above).max(0, initial=0)
    adds_up = np.isclose(row, above.sum(0), rtol=1e-4) & (
        np.abs(row) > (1 if has_word else 2) * largest
    )
    return bool(adds_up.any() if has_word else adds_up.sum() > len(row) / 2)
