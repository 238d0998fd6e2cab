"""Rows of totals, and notes below a table, which are no data."""

import itertools
import re
from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from keras_sae._tables.parsing.cells import MISSING, Cells, as_text, place
from keras_sae._tables.parsing.numbers import Numbers
from keras_sae._utils.warnings import warn

_LAST_ROWS, _MOST_COLUMNS = 8, 60
_SUM = (
    r"(?:grand |sub-?|sous-)?(?:totals?|totale|totaal|summe|suma|somme|gesamt(?:summe|ergebnis)?|"
    r"insgesamt|zwischensumme|合計|合计)(?: g[eé]n[eé]ral)?"
)
_SUMMARY = rf"(?:{_SUM}|sum|all|overall|average|mean)"
_TOTAL = rf"(?i)(?:.{{0,40}} )?{_SUMMARY} ?:?|{_SUMMARY}[ :(].{{0,40}}"
_NOTE = re.compile(
    r"(?i)(sources?|notes?|quelle|fuente) ?:|"
    r"(exported|generated|printed) (on|by|at|from)\b|[*©] ?\w+ "
)


def summary_rows(table: pd.DataFrame, adds_up: bool = True) -> np.ndarray:
    """A mask. Without `adds_up`, the rows above are not all at hand, and only words can tell.

    A word alone proves little: "average" may be a category, and a ticket may end in "total".
    """
    table, has_word = _outer_columns(table), np.zeros(len(table), bool)
    for _, values in table.loc[:, [kind.kind in "OTU" for kind in table.dtypes]].items():
        cells = Cells(values, ())
        is_word = cells.text.str.fullmatch(_TOTAL).to_numpy(bool)
        is_word = is_word & (cells.counts <= max(_LAST_ROWS / 4, len(table) / 4))
        has_word |= cells.by_row(is_word, False)
    numbers = _numbers(table) if adds_up and len(table) > 3 else np.zeros((len(table), 0))
    found = _sums(numbers, has_word)
    return found | _footer(table, has_word, found)


def may_be_one(line: int, rows: dict[int, list[str]]) -> bool:
    """Whether a row's first words are those of a total or a note, which often has fewer cells."""
    start, top = next(filter(None, rows[line])), next(iter(rows.values()))
    is_late = line in itertools.islice(reversed(rows), _LAST_ROWS)
    is_remark = is_late and len(rows[line]) == 1 and _is_prose(start) and not _is_prose(top[0])
    return bool(re.fullmatch(_TOTAL, start) or _NOTE.match(start) or is_remark)


def say_left_out(index: pd.Index, rows: np.ndarray) -> None:
    if len(at := np.flatnonzero(rows)):
        more = f" and {len(at) - 5:,} more" * (len(at) > 5)
        warn(f"Left out {', '.join(place(index, row) for row in at[:5])}{more}: totals or notes.")


def without_footer(
    chunks: Iterable[pd.DataFrame], is_quiet: bool = False
) -> Iterator[pd.DataFrame]:
    """The chunks of a table, less the totals and notes at its end."""
    held, is_whole = None, True
    for chunk in chunks:
        if held is not None and len(chunk) > _LAST_ROWS:
            yield held
            held, is_whole = None, False
        held = chunk if held is None else pd.concat([held, chunk])
    if held is not None:
        rows = summary_rows(held, adds_up=is_whole)
        if not is_quiet:
            say_left_out(held.index, rows)
        yield held[~rows] if rows.any() else held


def _outer_columns(table: pd.DataFrame) -> pd.DataFrame:
    half = _MOST_COLUMNS // 2
    return table if table.shape[1] <= _MOST_COLUMNS else table.iloc[:, np.r_[:half, -half:0]]


def _sums(numbers: np.ndarray, has_word: np.ndarray) -> np.ndarray:
    """The rows that add up the others: at the top, after a group, or at the end."""
    found, start = np.zeros(len(numbers), bool), 0
    if len(numbers):
        start = found[0] = _is_sum(numbers[0], numbers[1:][~has_word[1:]], has_word[0])
    last = range(max(1, len(numbers) - _LAST_ROWS), len(numbers))
    for row in sorted({*np.flatnonzero(has_word)[:10_000], *last} - {0}):
        begins = {int(start), 0 if row in last else int(start)}
        parts = (numbers[begin:row][~found[begin:row]] for begin in begins)
        if any(_is_sum(numbers[row], part, has_word[row]) for part in parts):
            found[row], start = True, row + 1
    return found


def _footer(table: pd.DataFrame, has_word: np.ndarray, is_sum: np.ndarray) -> np.ndarray:
    """The last rows, as far as they are totals or notes, and are not shaped like the others."""
    is_footer, end = is_sum.copy(), table.iloc[-4 * _LAST_ROWS :]
    if table.empty or table.shape[1] == 1:
        return is_footer
    text = pd.Series([as_text(c).strip() for c in end.to_numpy(object).ravel()], dtype="str")
    is_filled = ~text.str.lower().isin(["", *MISSING]).to_numpy().reshape(end.shape)
    is_text = is_filled & ~Numbers(text).is_number.reshape(end.shape)
    cells, offset = text.to_numpy(object).reshape(end.shape), len(table) - len(end)
    for row in range(max(1, len(end) - _LAST_ROWS), len(end)):
        at, above = offset + row, np.flatnonzero(~is_footer[offset : offset + row])
        words, follows = cells[row, is_text[row]], is_footer[at - 1]
        if len(words) != 1 or not len(above):
            is_footer[at] |= follows and not is_filled[row].any()
            continue
        column = is_text[row].argmax()
        gaps = np.sum(is_filled[above].all(0) & ~is_filled[row])
        is_among_numbers = is_filled[above, column].any() and not is_text[above, column].any()
        is_new = not (table.iloc[:at, column][~is_footer[:at]] == words[0]).any()
        is_free_text = np.mean(list(map(_is_prose, cells[above, column]))) > 0.5
        is_odd = is_among_numbers or (gaps and is_new and not is_free_text)
        is_plain_total = is_new and re.fullmatch(rf"(?i){_SUM} ?:?", words[0])
        is_remark = _NOTE.match(words[0]) or (
            _is_prose(words[0]) and is_odd and (gaps > 1 or is_among_numbers)
        )
        is_footer[at] |= bool(
            is_plain_total
            or (has_word[at] and is_odd)
            or (is_filled[row].sum() == 1 and (is_remark or follows))
            or (follows and is_new and (is_odd or is_sum.sum() == 1))
        )
    return np.logical_and.accumulate(is_footer[::-1])[::-1]


def _is_prose(text: str) -> bool:
    return len(text.split()) > 2 and len(re.findall(r"[^\W\d]{2,}", text)) > 1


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
