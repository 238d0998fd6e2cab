"""The rows of a sheet in an Excel or OpenDocument workbook."""

import contextlib
import datetime
import itertools
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from keras_sae._tables.io import sheet_scans
from keras_sae._tables.io.grid import HEAD_ROWS, Layout, Row
from keras_sae._tables.io.sheet_scans import Scan
from keras_sae._tables.parsing.cells import as_text, folded
from keras_sae._utils.warnings import option, warn

if TYPE_CHECKING:
    from python_calamine import CalamineSheet, CalamineWorkbook

_Range: TypeAlias = tuple[tuple[int, int], tuple[int, int]]  # its first and its last cell

SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
# Both bound memory: a sheet is read whole, the empty cells within its range too.
_MOST_CELLS = 20_000_000
_MOST_UNPACKED = 2**30  # bytes


def rows(path: Path, layout: Layout, expected: set[str]) -> Iterator[Row]:
    """The rows after those that are to be skipped. Settles `layout.sheet`."""
    from python_calamine import CalamineWorkbook

    with path.open("rb") as file, _reporting_damage(path):
        scans = _scans(path)
        too_large = _too_large(scans, path)
        book = CalamineWorkbook.from_filelike(file)
        if layout.sheet is None:
            layout.sheet = _likeliest_sheet(book, expected, too_large)
        layout.sheet = _sheet_named(layout.sheet, book.sheet_names)
        if layout.sheet in too_large:
            raise _size_error(layout.sheet, scans)
        all_rows = _rows_of(book, layout.sheet)
    if cell := scans.get(layout.sheet, Scan()).empty_formula:
        warn(
            f"Formulas such as that in {cell} have no stored value, and are read as empty. Open "
            f"{path} in Excel or LibreOffice, and save it."
        )
    return itertools.islice(all_rows, layout.skip_rows, None)


def sheets_with_any(path: Path, words: set[str]) -> list[str]:
    """The visible sheets that have one of these folded words in their first rows."""
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    if path.suffix.lower() not in SUFFIXES:
        return []
    with path.open("rb") as file, _reporting_damage(path):
        too_large = _too_large(_scans(path), path)
        book = CalamineWorkbook.from_filelike(file)
        visible = SheetVisibleEnum.Visible
        names = [sheet.name for sheet in book.sheets_metadata if sheet.visible == visible]
        return [name for name in names if name in too_large or words & _first_words(book, name)]


@contextlib.contextmanager
def _reporting_damage(path: Path) -> Iterator[None]:
    from python_calamine import CalamineError

    try:
        yield
    except (CalamineError, KeyError, SyntaxError, zipfile.BadZipFile, zlib.error) as error:
        raise ValueError(
            f"{path} is damaged, has a password, or is not a workbook ({error})."
        ) from None


def _too_large(scans: dict[str, Scan], path: Path) -> list[str]:
    names = [name for name, scan in scans.items() if scan.rows * scan.columns > _MOST_CELLS]
    if names and path.suffix.lower() == ".ods":  # all its sheets are read at once
        raise _size_error(names[0], scans)
    return names


def _scans(path: Path) -> dict[str, Scan]:
    """None for the binary formats."""
    if not zipfile.is_zipfile(path):
        return {}
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > _MOST_UNPACKED:
            raise ValueError(f"{path} unpacks to more than 1 GB, the limit. Save it as CSV.")
        if "content.xml" in archive.namelist():
            return sheet_scans.of_ods(archive)
        return sheet_scans.of_xlsx(archive) if "xl/workbook.xml" in archive.namelist() else {}


def _size_error(name: str, scans: dict[str, Scan]) -> ValueError:
    return ValueError(
        f"The sheet {name} has {scans[name].rows:,} rows of {scans[name].columns:,} cells; the "
        f"limit is {_MOST_CELLS:,} cells. Delete any stray cells, or save the table as CSV."
    )


def _sheet_named(asked: str, names: list[str]) -> str:
    """The first of `names` that differs from `asked` at most in case or spaces."""
    for name in names:
        if folded(name) == folded(asked):
            return name
    raise ValueError(f"The workbook has no sheet {asked!r}. It has: {', '.join(names)}")


def _likeliest_sheet(book: "CalamineWorkbook", expected: set[str], too_large: list[str]) -> str:
    """The only sheet with all the `expected` names, or else the only one that is not empty."""
    names = [name for name in book.sheet_names if name not in too_large]
    if len(book.sheet_names) == 1:
        return book.sheet_names[0]
    words = {name: _first_words(book, name) for name in names}
    filled = [name for name in names if words[name]]
    with_names = [name for name in filled if expected <= words[name]]
    candidates = with_names or (filled + too_large) or names[:1]
    if len(candidates) > 1:
        raise ValueError(
            f"The table may be in any of the sheets {', '.join(candidates)}. Say {option('sheet')}."
        )
    return candidates[0]


def _first_words(book: "CalamineWorkbook", name: str) -> set[str]:
    """The filled cells of the first rows, folded."""
    head = itertools.islice(_rows_of(book, name), HEAD_ROWS)
    return {folded(cell) for _, cells in head for cell in cells if cell}


def _sheet_and_merges(book: "CalamineWorkbook", name: str) -> tuple["CalamineSheet", list[_Range]]:
    """The sheet, and its ranges of merged cells. Calamine cannot tell those of an `.ods` file."""
    from python_calamine import MergedCellsNotSupported

    try:
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
    except MergedCellsNotSupported:
        return book.get_sheet_by_name(name, load_merged_cells=False), []
    return sheet, sheet.merged_cell_ranges


def _rows_of(book: "CalamineWorkbook", name: str) -> Iterator[Row]:
    """Numbered as a spreadsheet shows them, from the first one on."""
    sheet, merges = _sheet_and_merges(book, name)
    if sheet.start is None:
        return iter([])
    top, left = sheet.start
    empty_rows: Iterator[Row] = ((number, []) for number in range(1, top + 1))
    numbered = enumerate(_unmerged_values(sheet, merges, top, left), top + 1)
    filled_rows = ((number, list(map(_cell, values))) for number, values in numbered)
    return itertools.chain(empty_rows, filled_rows)


def _unmerged_values(
    sheet: "CalamineSheet", merges: list[_Range], top: int, left: int
) -> Sequence[Sequence[object]]:
    """The values from `top` and `left` on. A cell merged downwards holds for each of its rows."""
    values = sheet.to_python()
    for (first_row, first_column), (last_row, _) in merges:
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
    return as_text(value)
