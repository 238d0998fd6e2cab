"""Rows of totals, and notes below a table, which are no data. The thresholds are rules of thumb.

A word alone proves little: "average" may be a category, and a ticket may end in "total". So a row
must also add up others (see `sums`), or stand at the end and differ from the rows above it.
"""

import itertools
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from keras_sae._tables.io.sums import LAST_ROWS, TEXT_KINDS, sum_rows
from keras_sae._tables.parsing.cells import MISSING, Cells, as_text, listed, place
from keras_sae._tables.parsing.numbers import Numbers
from keras_sae._utils.warnings import warn

_TAIL_ROWS = 32  # the last rows, with which a possible footer is compared
_OUTER_COLUMNS = 30  # of a wide table, so many on each side are looked at; bounds the time
# A word such as Total is a category if more rows have it than both of these.
_MOST_WORD_ROWS = 2
_MOST_WORD_SHARE = 0.25
_FREE_TEXT_SHARE = 0.5  # a column is free text if more of its rows are prose
_FEWEST_PROSE_PARTS = 3  # between spaces
_FEWEST_PROSE_WORDS = 2
_MOST_NAMED = 5  # rows in the warning

# Total, grand total or subtotal, in several languages.
_SUM_WORD = (
    r"(?:grand |sub-?|sous-)?(?:totals?|totale|totaal|summe|suma|somme|gesamt(?:summe|ergebnis)?|"
    r"insgesamt|zwischensumme|合計|合计)(?: g[eé]n[eé]ral)?"
)
# That, or a word that data has too.
_SUMMARY_WORD = rf"(?:{_SUM_WORD}|sum|all|overall|average|mean)"
# A short cell that ends or starts with such a word: "North total:", "Total (net)".
_SUMMARY_CELL = rf"(?i)(?:.{{0,40}} )?{_SUMMARY_WORD} ?:?|{_SUMMARY_WORD}[ :(].{{0,40}}"
# A cell with nothing but a word for total, and perhaps a colon.
_PLAIN_TOTAL = re.compile(rf"(?i){_SUM_WORD} ?:?")
# How a note starts: "Source:", "Exported on", or an asterisk or a copyright sign before words.
_NOTE_START = re.compile(
    r"(?i)(sources?|notes?|quelle|fuente) ?:|"
    r"(exported|generated|printed) (on|by|at|from)\b|[*©] ?\w+ "
)
# Two letters or more.
_WORD = re.compile(r"[^\W\d]{2,}")


def summary_rows(table: pd.DataFrame, adds_up: bool = True) -> np.ndarray:
    """A mask of the totals and notes.

    Without `adds_up`, the rows above are not all at hand, and only words can tell.
    """
    table = _outer_columns(table)
    has_word = _has_summary_word(table)
    is_sum = sum_rows(table, has_word) if adds_up else np.zeros(len(table), bool)
    if table.empty or table.shape[1] == 1:  # no row can differ from the others in its shape
        return is_sum
    return is_sum | _Tail(table, has_word, is_sum).footer()


def without_footer(
    chunks: Iterable[pd.DataFrame], is_quiet: bool = False
) -> Iterator[pd.DataFrame]:
    """The chunks of a table, less the totals and notes at its end."""
    held = None  # the latest chunk, until it is known whether the footer starts in it
    is_whole = True
    for chunk in chunks:
        if held is None:
            held = chunk
        elif len(chunk) <= LAST_ROWS:
            held = pd.concat([held, chunk])
        else:
            yield held
            held = chunk
            is_whole = False
    if held is None:
        return
    is_summary = summary_rows(held, adds_up=is_whole)
    if not is_quiet:
        note_left_out(held.index, is_summary)
    yield held[~is_summary] if is_summary.any() else held


def note_left_out(index: pd.Index, rows: np.ndarray) -> None:
    """Warn of the rows that this mask marks, if any."""
    places = [place(index, row) for row in np.flatnonzero(rows).tolist()]
    if places:
        warn(f"Left out {listed(places, _MOST_NAMED)}: totals or notes.")


def may_be_footer(line: int, chunk: dict[int, list[str]]) -> bool:
    """Whether a row's first words are those of a total or a note, which often has fewer cells.

    `chunk` has the cells of each line.
    """
    cells = chunk[line]
    first_filled = next(cell for cell in cells if cell)
    if re.fullmatch(_SUMMARY_CELL, first_filled) or _NOTE_START.match(first_filled):
        return True
    is_late = line in itertools.islice(reversed(chunk), LAST_ROWS)
    is_lone_prose = len(cells) == 1 and _is_prose(first_filled)
    top_cells = next(iter(chunk.values()))
    return is_late and is_lone_prose and not _is_prose(top_cells[0])


def _outer_columns(table: pd.DataFrame) -> pd.DataFrame:
    if table.shape[1] <= 2 * _OUTER_COLUMNS:
        return table
    return table.iloc[:, np.r_[:_OUTER_COLUMNS, -_OUTER_COLUMNS:0]]


def _has_summary_word(table: pd.DataFrame) -> np.ndarray:
    """A mask of the rows with a cell such as "Total" that is rare in its column."""
    most_rows = max(_MOST_WORD_ROWS, _MOST_WORD_SHARE * len(table))
    has_word = np.zeros(len(table), bool)
    for _, values in table.items():
        if values.dtype.kind in TEXT_KINDS:
            cells = Cells(values, missing=())
            is_word = cells.text.str.fullmatch(_SUMMARY_CELL).to_numpy(bool)
            has_word |= cells.by_row(is_word & (cells.counts <= most_rows), False)
    return has_word


def _is_prose(text: str) -> bool:
    has_parts = len(text.split()) >= _FEWEST_PROSE_PARTS
    return has_parts and len(_WORD.findall(text)) >= _FEWEST_PROSE_WORDS


class _Caption(NamedTuple):
    """A row's only cell of text, and how the row compares with the rows of data above it."""

    text: str
    is_alone: bool  # the row has no number either
    is_new: bool  # no row above has this text in this column
    is_among_numbers: bool  # the column has only numbers above
    is_among_prose: bool  # the column is free text
    gaps: int  # empty cells, in columns that have none above

    @property
    def is_odd(self) -> bool:
        """Whether the row is not shaped like the others."""
        if self.is_among_numbers:
            return True
        return self.gaps > 0 and self.is_new and not self.is_among_prose

    @property
    def is_plain_total(self) -> bool:
        return self.is_new and bool(_PLAIN_TOTAL.fullmatch(self.text))

    @property
    def is_note(self) -> bool:
        """Whether it starts as notes do, or is prose in a row that is very unlike the others."""
        if _NOTE_START.match(self.text):
            return True
        is_very_odd = self.is_odd and (self.gaps > 1 or self.is_among_numbers)
        return is_very_odd and _is_prose(self.text)


class _Tail:
    """The last rows of a table, as text. Its methods count rows from the first of these."""

    def __init__(self, table: pd.DataFrame, has_word: np.ndarray, is_sum: np.ndarray) -> None:
        tail = table.iloc[-_TAIL_ROWS:]
        text = pd.Series([as_text(c).strip() for c in tail.to_numpy(object).ravel()], dtype="str")
        self._cells = text.to_numpy(object).reshape(tail.shape)
        self._is_filled = ~text.str.lower().isin(["", *MISSING]).to_numpy().reshape(tail.shape)
        self._is_text = self._is_filled & ~Numbers(text).is_number.reshape(tail.shape)
        # These are of the whole table.
        self._table = table
        self._offset = len(table) - len(tail)
        self._has_word = has_word
        self._has_one_sum = is_sum.sum() == 1
        self._is_summary = is_sum.copy()

    def footer(self) -> np.ndarray:
        """A mask, over the whole table, of the unbroken run of totals and notes at its end."""
        length = len(self._cells)
        for row in range(max(1, length - LAST_ROWS), length):
            self._is_summary[self._offset + row] |= self._is_total_or_note(row)
        return np.logical_and.accumulate(self._is_summary[::-1])[::-1]

    def _is_total_or_note(self, row: int) -> bool:
        """The rows above must have been judged."""
        follows_summary = self._is_summary[self._offset + row - 1]
        caption = self._caption(row)
        if caption is None:
            return follows_summary and not self._is_filled[row].any()
        if caption.is_plain_total:
            return True
        if self._has_word[self._offset + row] and caption.is_odd:
            return True
        if caption.is_alone and (caption.is_note or follows_summary):
            return True
        # Such as a row of averages below the total.
        return follows_summary and caption.is_new and (caption.is_odd or self._has_one_sum)

    def _caption(self, row: int) -> _Caption | None:
        """None unless the row has exactly one cell of text, and there is data to compare with."""
        is_data = ~self._is_summary[: self._offset + row]
        above = np.flatnonzero(is_data[self._offset :])
        if self._is_text[row].sum() != 1 or not len(above):
            return None
        column = self._is_text[row].argmax()
        text = self._cells[row, column]
        earlier_values = self._table.iloc[: len(is_data), column][is_data]
        has_values = self._is_filled[above, column].any()
        prose_share = np.mean([_is_prose(cell) for cell in self._cells[above, column]])
        return _Caption(
            text=text,
            is_alone=self._is_filled[row].sum() == 1,
            is_new=not (earlier_values == text).any(),
            is_among_numbers=has_values and not self._is_text[above, column].any(),
            is_among_prose=bool(prose_share > _FREE_TEXT_SHARE),
            gaps=np.sum(self._is_filled[above].all(0) & ~self._is_filled[row]),
        )
