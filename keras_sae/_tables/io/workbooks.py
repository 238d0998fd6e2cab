"""The rows of a sheet in an Excel or OpenDocument workbook."""

import datetime
import itertools
import re
import zipfile
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from keras_sae._tables.io.grid import HEAD_ROWS, Layout, Row
from keras_sae._tables.parsing.cells import as_text, folded

SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_MOST_CELLS = 20_000_000  # a sheet is read whole, the empty cells within its range too
_MOST_UNPACKED = 2**30


def rows(path: Path, layout: Layout, expected: Collection[str]) -> Iterator[Row]:
    from python_calamine import CalamineError, CalamineWorkbook

    with path.open("rb") as file:
        try:
            if zipfile.is_zipfile(file):
                _check_size(path)
            file.seek(0)
            book = CalamineWorkbook.from_filelike(file)
            layout.sheet = _chosen(book, layout.sheet, expected)
            found = _rows_of(book.get_sheet_by_name(layout.sheet))
        except (CalamineError, zipfile.BadZipFile) as error:
            raise ValueError(
                f"{path} is damaged, has a password, or is not a workbook ({error})."
            ) from None
    return itertools.islice(found, layout.skip_rows, None)


def _check_size(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > _MOST_UNPACKED:
            raise ValueError(f"{path} unpacks to more than 1 GB, the limit. Save it as CSV.")
        for name in filter(re.compile(r"xl/worksheets/[^/]+\.xml").fullmatch, archive.namelist()):
            with archive.open(name) as sheet:
                corner = re.search(rb'<dimension ref="\w+:([A-Z]+)(\d+)"', sheet.read(4096))
            letters, height = corner.groups() if corner else (b"A", b"1")
            width = sum((letter - 64) * 26**place for place, letter in enumerate(letters[::-1]))
            if width * int(height) > _MOST_CELLS:
                raise ValueError(
                    f"A sheet of {path} reaches to {(letters + height).decode()}; the limit is "
                    f"{_MOST_CELLS:,} cells. Delete any stray cells, or save the table as CSV."
                )


def _chosen(book: Any, asked: str | None, expected: Collection[str]) -> str:
    names = book.sheet_names
    if asked is not None:
        alike = [name for name in names if folded(name) == folded(asked)]
        if not alike:
            raise ValueError(f"The workbook has no sheet {asked!r}. It has: {', '.join(names)}")
        return alike[0]
    if len(names) == 1:
        return names[0]
    heads = {
        name: itertools.islice(_rows_of(book.get_sheet_by_name(name)), HEAD_ROWS) for name in names
    }
    words = {
        name: {folded(cell) for _, row in head for cell in row if cell}
        for name, head in heads.items()
    }
    filled = [name for name in names if words[name]] or names[:1]
    fitting = [name for name in filled if set(map(folded, expected)) <= words[name]] or filled
    if len(fitting) > 1:
        raise ValueError(
            f"The table may be in any of the sheets {', '.join(fitting)}. Say --sheet."
        )
    return fitting[0]


def _rows_of(sheet: Any) -> Iterator[Row]:
    if sheet.start is None:
        return iter([])
    top, lines = sheet.start[0], sheet.to_python()
    # A cell merged downwards holds for each of its rows.
    for (first, column), (last, _) in sheet.merged_cell_ranges or ():
        at, merged = column - sheet.start[1], lines[max(0, first - top) : max(0, last - top + 1)]
        if first >= top and merged and 0 <= at < len(merged[0]):
            for cells in merged[1:]:
                cells[at] = merged[0][at]
    numbered = ((top + index, list(map(_cell, cells))) for index, cells in enumerate(lines, 1))
    return itertools.chain(((line, []) for line in range(1, top + 1)), numbered)


def _cell(value: Any) -> str:
    if isinstance(value, float):
        value = float(f"{value:.15g}")  # the digits that a spreadsheet shows
    return as_text(
        value.total_seconds() if isinstance(value, datetime.timedelta) else value
    ).strip()
