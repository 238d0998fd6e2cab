"""Writing a table in chunks, as CSV, Parquet or a workbook. Users' text stays text."""

import contextlib
import csv
import datetime
import re
import sys
from collections.abc import Callable, Iterator
from decimal import Decimal
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, TextIO, TypeAlias

import numpy as np
import pandas as pd
import pyarrow

from keras_sae._tables.io.digits import joined_rows
from keras_sae._tables.io.parquet import SUFFIXES as PARQUET_SUFFIXES
from keras_sae._utils.files import whole_or_absent
from keras_sae._utils.warnings import option, warn

if TYPE_CHECKING:
    from pyarrow.parquet import ParquetWriter

# Takes the user's own columns, which keep every digit, and our results beside them.
Write: TypeAlias = Callable[[pd.DataFrame, pd.DataFrame], None]

# A sign before digits and punctuation alone, as in a number or a phone number, can call nothing.
_SIGNED_DIGITS = r"[+-][\d.,()/ -]*(e[+-]?\d+)?$"
# The start of a cell that a spreadsheet may run: = + - or @, or a tab or a carriage return.
_FORMULA = re.compile(rf"\s*(?!{_SIGNED_DIGITS})[=+\-@]|[\t\r]", re.IGNORECASE)
_LONGEST_EXAMPLE = 40  # characters of such a cell in the warning
# Endings that can be read but not written. Any other that is unknown gets CSV.
_UNWRITTEN = (".xls", ".xlsm", ".xlsb", ".ods", ".gz", ".bz2", ".xz", ".zip", ".jsonl", ".json")
# Excel's limits.
_SHEET_ROWS = 1_048_576
_SHEET_COLUMNS = 16_384
_SHEET_CHARACTERS = 32_767  # in a cell
_SHEET_DIGITS = 15  # of a number
_FIRST_SHEET_DAY = (1900, 3, 1)  # before it, spreadsheets have no date, or disagree by a day
_DECIMAL_DIGITS = 38  # Arrow's usual limit


@contextlib.contextmanager
def writer(path: Path | None, verbatim: bool = False) -> Iterator[Write]:
    """Yield a function that writes a chunk, to standard output or to a file.

    The file ends up whole, or as it was. With `verbatim`, CSV has no guard against formulas.
    """
    if path is None:
        yield _CsvWriter(sys.stdout, verbatim, ",").write
        return
    check_writable(path)
    suffix = path.suffix.lower()
    with whole_or_absent(path) as partial:
        if suffix == ".xlsx":
            with contextlib.closing(SheetWriter(partial)) as sheet:
                yield sheet.write
        elif suffix in PARQUET_SUFFIXES:
            with contextlib.closing(_ParquetWriter(partial)) as parquet:
                yield parquet.write
        else:
            delimiter = "\t" if suffix == ".tsv" else ","
            with partial.open("w", encoding="utf-8", newline="") as file:
                yield _CsvWriter(file, verbatim, delimiter).write


def check_writable(path: Path | None) -> None:
    if path and path.suffix.lower() in _UNWRITTEN:
        raise ValueError(
            f"{option('out')} can be CSV, .xlsx or .parquet, but not {path.suffix.lower()}."
        )


def unguarded(cell: object) -> object:
    """A cell that we wrote, without the apostrophe that kept it from running."""
    if isinstance(cell, str) and cell.startswith("'") and _FORMULA.match(cell[1:]):
        return cell[1:]
    return cell


def exact(values: pd.Series) -> list[object]:
    """None for a gap. A float becomes its shortest digits, or an integer if it is whole."""
    cells = values.astype(object).where(values.notna(), None).tolist()
    if values.dtype.kind != "f":
        return cells
    digits = values.to_numpy().astype(str).tolist()
    for row, cell in enumerate(cells):
        if cell is not None:
            cells[row] = (
                int(cell) if cell.is_integer() and abs(cell) < 2**64 else float(digits[row])
            )
    return cells


def _start_of_plain_floats(results: pd.DataFrame) -> int:
    """The column, after the first, from which all hold finite float32."""
    is_plain = (results.dtypes == "float32").to_numpy(copy=True)
    is_plain[is_plain] = np.isfinite(results.iloc[:, is_plain].to_numpy("float32")).all(0)
    return int(max([0, *np.flatnonzero(~is_plain)])) + 1


class _CsvWriter:
    """Unless `verbatim`, it puts an apostrophe before each cell that a spreadsheet might run."""

    def __init__(self, file: TextIO, verbatim: bool, delimiter: str) -> None:
        self._file = file
        # `writerow` gives back what it wrote. It quotes a carriage return only if lines end in one.
        lines = SimpleNamespace(write=lambda row: row.removesuffix("\r\n"))
        self._line = csv.writer(lines, delimiter=delimiter).writerow
        self._delimiter = delimiter
        self._verbatim = verbatim
        self._has_header = False
        self._has_warned = False

    def write(self, own: pd.DataFrame, results: pd.DataFrame) -> None:
        """The last columns, of which there may be thousands, are formatted all at once."""
        if not self._has_header:
            self._file.write(self._line(map(self._guarded, [*own, *results])) + "\n")
            self._has_header = True
        first = _start_of_plain_floats(results)
        columns = [self._cells(values) for _, values in own.items()]
        columns += [self._rounded(values) for _, values in results.iloc[:, :first].items()]
        floats = joined_rows(results.iloc[:, first:].to_numpy("float32"), self._delimiter)
        for cells, numbers in zip(zip(*columns, strict=True), floats, strict=True):
            line = self._line(cells)
            if numbers and cells == ("",):  # which needs quotes only on a line of its own
                line = ""
            self._file.write(f"{line}{numbers}\n")

    def _cells(self, values: pd.Series) -> list[str]:
        return ["" if cell is None else self._guarded(str(cell)) for cell in exact(values)]

    def _rounded(self, values: pd.Series) -> list[str]:
        """To as many digits as the type is sure to hold."""
        if values.dtype.kind != "f" or values.hasnans:
            return self._cells(values)
        template = "{:.6g}" if values.dtype == "float32" else "{:.15g}"
        return list(map(template.format, values.tolist()))

    def _guarded(self, cell: str) -> str:
        if self._verbatim or not _FORMULA.match(cell):
            return cell
        if not self._has_warned:
            warn(
                f"Cells such as {cell[:_LONGEST_EXAMPLE]!r} get an apostrophe, so that no "
                "spreadsheet runs them. To keep them as they are, write .xlsx or .parquet, or say "
                f"{option('verbatim', True)}."
            )
            self._has_warned = True
        return f"'{cell}"


class SheetWriter:
    """A workbook of one sheet, whose header stays in view.

    If it `streams`, memory is bounded, and a row cannot be changed once it is written.
    """

    def __init__(self, path: Path, streams: bool = True) -> None:
        from xlsxwriter import Workbook

        options = {
            "constant_memory": streams,
            "use_zip64": True,
            "remove_timezone": True,
            "nan_inf_to_errors": True,
            "tmpdir": str(path.parent),
            "default_date_format": "yyyy-mm-dd hh:mm:ss",
        }
        self.book = Workbook(path, options)
        self.sheet = self.book.add_worksheet()
        self.sheet.freeze_panes(1, 0)
        self._next_row = 0

    def write(self, own: pd.DataFrame, results: pd.DataFrame) -> None:
        table = pd.concat([own, results], axis=1)
        header = [] if self._next_row else [list(table.columns)]
        row_count = self._next_row + len(header) + len(table)
        if row_count > _SHEET_ROWS or table.shape[1] > _SHEET_COLUMNS:
            raise ValueError(
                f"A sheet holds {_SHEET_ROWS:,} rows of {_SHEET_COLUMNS:,} cells. Write CSV "
                "or Parquet."
            )
        columns = [exact(values) for _, values in table.items()]
        for cells in [*header, *zip(*columns, strict=True)]:
            for column, cell in enumerate(cells):
                self._write_cell(column, cell)
            self._next_row += 1

    def close(self) -> None:
        self.book.close()

    def _write_cell(self, column: int, cell: object) -> None:
        is_short = isinstance(cell, int | Decimal) and len(str(cell)) <= _SHEET_DIGITS
        if is_short or isinstance(cell, float) or _is_sheet_time(cell):
            self.sheet.write(self._next_row, column, cell)
        elif cell not in (None, ""):  # a longer id would be rounded
            self.sheet.write_string(self._next_row, column, str(cell)[:_SHEET_CHARACTERS])


def _is_sheet_time(cell: object) -> bool:
    """Whether a sheet has a number for this date, time or duration. If not, it takes the text."""
    if isinstance(cell, datetime.date):
        return (cell.year, cell.month, cell.day) >= _FIRST_SHEET_DAY
    if isinstance(cell, datetime.timedelta):
        return cell >= datetime.timedelta(0)
    return isinstance(cell, datetime.time)


class _ParquetWriter:
    """The first chunk settles the columns' types, so the file is opened only then."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._file: ParquetWriter | None = None

    def write(self, own: pd.DataFrame, results: pd.DataFrame) -> None:
        from pyarrow.parquet import ParquetWriter

        table = pd.concat([own, results], axis=1)
        table = table.astype(dict.fromkeys(table.select_dtypes("category"), object))
        if self._file is None:
            first = pyarrow.Schema.from_pandas(table, preserve_index=False)
            schema = pyarrow.schema(map(_for_any_chunk, first), first.metadata)
            self._file = ParquetWriter(self._path, schema)
        schema = self._file.schema
        texts = [field.name for field in schema if field.type == pyarrow.string()]
        table = table.astype(dict.fromkeys(texts, "str"))
        self._file.write_table(pyarrow.Table.from_pandas(table, schema, preserve_index=False))

    def close(self) -> None:
        if self._file is not None:
            self._file.close()


def _for_any_chunk(field: pyarrow.Field) -> pyarrow.Field:
    if pyarrow.types.is_decimal128(field.type):
        return field.with_type(pyarrow.decimal128(_DECIMAL_DIGITS, field.type.scale))
    return field.with_type(pyarrow.string()) if field.type == pyarrow.null() else field
