"""The rows of a sheet in an Excel or OpenDocument workbook."""

import datetime
import itertools
import re
import zipfile
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from keras_sae._tables.io.grid import HEAD_ROWS, Layout, Row
from keras_sae._tables.parsing.cells import as_text, folded

if TYPE_CHECKING:
    from python_calamine import CalamineSheet, CalamineWorkbook

SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
# Both bound memory: a sheet is read whole, the empty cells within its range too.
_MOST_CELLS = 20_000_000
_MOST_UNPACKED = 2**30  # bytes
# The name of a sheet's file inside an .xlsx archive.
_SHEET_FILE = re.compile(r"xl/worksheets/[^/]+\.xml")
# The range that such a file states near its start, as A1:D90. The groups are D and 90.
_SHEET_RANGE = re.compile(rb'<dimension ref="\w+:([A-Z]+)(\d+)"')
_BYTES_BEFORE_RANGE = 4096  # at most


def rows(path: Path, layout: Layout, expected: Collection[str]) -> Iterator[Row]:
    """The rows after those that are to be skipped. Settles `layout.sheet`."""
    from python_calamine import CalamineError, CalamineWorkbook

    with path.open("rb") as file:
        try:
            if zipfile.is_zipfile(file):
                _check_size(path)
            file.seek(0)
            book = CalamineWorkbook.from_filelike(file)
            if layout.sheet is None:
                layout.sheet = _likeliest_sheet(book, expected)
            else:
                layout.sheet = _sheet_named(layout.sheet, book.sheet_names)
            all_rows = _rows_of(book.get_sheet_by_name(layout.sheet))
        except (CalamineError, zipfile.BadZipFile) as error:
            raise ValueError(
                f"{path} is damaged, has a password, or is not a workbook ({error})."
            ) from None
    return itertools.islice(all_rows, layout.skip_rows, None)


def _check_size(path: Path) -> None:
    """Refuse a workbook that would not fit in memory, before any sheet is read."""
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > _MOST_UNPACKED:
            raise ValueError(f"{path} unpacks to more than 1 GB, the limit. Save it as CSV.")
        for name in filter(_SHEET_FILE.fullmatch, archive.namelist()):
            with archive.open(name) as sheet:
                stated = _SHEET_RANGE.search(sheet.read(_BYTES_BEFORE_RANGE))
            if not stated:
                continue
            last_column = stated[1].decode()
            last_row = stated[2].decode()
            if _column_number(last_column) * int(last_row) > _MOST_CELLS:
                raise ValueError(
                    f"A sheet of {path} reaches to {last_column}{last_row}; the limit is "
                    f"{_MOST_CELLS:,} cells. Delete any stray cells, or save the table as CSV."
                )


def _column_number(letters: str) -> int:
    """1 for A, and 27 for AA."""
    number = 0
    for letter in letters:
        number = 26 * number + ord(letter) - ord("A") + 1
    return number


def _sheet_named(asked: str, names: list[str]) -> str:
    """The first of `names` that differs from `asked` at most in case or spaces."""
    for name in names:
        if folded(name) == folded(asked):
            return name
    raise ValueError(f"The workbook has no sheet {asked!r}. It has: {', '.join(names)}")


def _likeliest_sheet(book: "CalamineWorkbook", expected: Collection[str]) -> str:
    """The only sheet with all the `expected` names, or else the only one that is not empty."""
    names = book.sheet_names
    if len(names) == 1:
        return names[0]
    words = {name: _first_words(book.get_sheet_by_name(name)) for name in names}
    filled = [name for name in names if words[name]]
    if not filled:
        return names[0]
    wanted = {folded(name) for name in expected}
    candidates = [name for name in filled if wanted <= words[name]]
    if not candidates:
        candidates = filled
    if len(candidates) > 1:
        raise ValueError(
            f"The table may be in any of the sheets {', '.join(candidates)}. Say --sheet."
        )
    return candidates[0]


def _first_words(sheet: "CalamineSheet") -> set[str]:
    """The filled cells of the first rows, folded."""
    head = itertools.islice(_rows_of(sheet), HEAD_ROWS)
    return {folded(cell) for _, cells in head for cell in cells if cell}


def _rows_of(sheet: "CalamineSheet") -> Iterator[Row]:
    """Numbered as a spreadsheet shows them, from the first one on."""
    if sheet.start is None:
        return iter([])
    top, left = sheet.start
    empty_rows: Iterator[Row] = ((number, []) for number in range(1, top + 1))
    numbered = enumerate(_unmerged_values(sheet, top, left), top + 1)
    filled_rows = ((number, list(map(_cell, values))) for number, values in numbered)
    return itertools.chain(empty_rows, filled_rows)


def _unmerged_values(sheet: "CalamineSheet", top: int, left: int) -> Sequence[Sequence[object]]:
    """The values from `top` and `left` on. A cell merged downwards holds for each of its rows."""
    values = sheet.to_python()
    for (first_row, first_column), (last_row, _) in sheet.merged_cell_ranges or ():
        if not top <= first_row <= last_row:
            continue
        merged = values[first_row - top : last_row - top + 1]
        column = first_column - left
        if merged and 0 <= column < len(merged[0]):
            for row in merged[1:]:
                row[column] = merged[0][column]
    return values


def _cell(value: object) -> str:
    if isinstance(value, float):
        value = float(f"{value:.15g}")  # the digits that a spreadsheet shows
    elif isinstance(value, datetime.timedelta):
        value = value.total_seconds()
    return as_text(value).strip()
