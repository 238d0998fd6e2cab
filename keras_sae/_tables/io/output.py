"""Writing a table in chunks, as CSV, Parquet or a workbook. Users' text stays text."""

import contextlib
import csv
import re
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TextIO

import pandas as pd

from keras_sae._utils.files import whole_or_absent
from keras_sae._utils.warnings import warn

Write = Callable[[pd.DataFrame], None]
# A sign before digits and punctuation alone, as in a phone number, can call nothing.
_FORMULA = re.compile(r"\s*(?![+-][\d.,()/ -]*(e[+-]?\d+)?$)[=+\-@]|[\t\r]", re.I)
_UNWRITTEN = (".xls", ".xlsm", ".xlsb", ".ods", ".gz", ".bz2", ".xz", ".zip", ".jsonl", ".json")
_SHEET_ROWS, _SHEET_COLUMNS, _SHEET_CHARACTERS = 1_048_576, 16_384, 32_767


@contextlib.contextmanager
def writer(path: Path | None, verbatim: bool = False) -> Iterator[Write]:
    """To standard output, or to a file that ends up whole or as it was."""
    if path is None:
        yield _Csv(sys.stdout, verbatim).write
        return
    if (suffix := path.suffix.lower()) in _UNWRITTEN:
        raise ValueError(f"--out can be CSV, .xlsx or .parquet, but not {suffix}.")
    with whole_or_absent(path) as partial:
        if suffix in (".xlsx", ".parquet", ".pq"):
            with (_sheet if suffix == ".xlsx" else _parquet)(partial) as write:
                yield write
        else:
            with partial.open("w", encoding="utf-8", newline="") as file:
                yield _Csv(file, verbatim, "\t" if suffix == ".tsv" else ",").write


def unguarded(cell: Any) -> Any:
    """A cell that we wrote, without the apostrophe that kept it from running."""
    return (
        cell[1:] if isinstance(cell, str) and cell[:1] == "'" and _FORMULA.match(cell[1:]) else cell
    )


class _Csv:
    def __init__(self, file: TextIO, verbatim: bool, delimiter: str = ",") -> None:
        self._writer = csv.writer(file, lineterminator="\n", delimiter=delimiter)
        self._verbatim, self._has_header, self._has_warned = verbatim, False, False

    def write(self, table: pd.DataFrame) -> None:
        if not self._has_header:
            self._writer.writerow(map(self._guarded, table.columns))
            self._has_header = True
        self._writer.writerows(
            zip(*(self._cells(values) for _, values in table.items()), strict=True)
        )

    def _cells(self, values: pd.Series) -> list[str]:
        if values.dtype.kind == "f" and not values.hasnans:
            return list(
                map(
                    "{:.6g}".format if values.dtype == "float32" else "{:.15g}".format,
                    values.tolist(),
                )
            )
        return ["" if pd.isna(cell) else self._guarded(str(cell)) for cell in values]

    def _guarded(self, cell: str) -> str:
        if self._verbatim or not _FORMULA.match(cell):
            return cell
        if not self._has_warned:
            warn(
                f"Cells such as {cell[:40]!r} get an apostrophe, so that no spreadsheet runs them. "
                "To keep them as they are, write .xlsx or .parquet, or say --verbatim."
            )
            self._has_warned = True
        return f"'{cell}"


@contextlib.contextmanager
def _sheet(path: Path) -> Iterator[Write]:
    from xlsxwriter import Workbook

    options: dict[str, Any] = dict.fromkeys(
        ("constant_memory", "remove_timezone", "nan_inf_to_errors"), True
    )
    options |= {"tmpdir": str(path.parent), "default_date_format": "yyyy-mm-dd hh:mm:ss"}
    with Workbook(path, options) as book:
        sheet, written = book.add_worksheet(), 0

        def write(table: pd.DataFrame) -> None:
            nonlocal written
            if (
                written + len(table) + (not written) > _SHEET_ROWS
                or table.shape[1] > _SHEET_COLUMNS
            ):
                raise ValueError(
                    f"A sheet holds {_SHEET_ROWS:,} rows of {_SHEET_COLUMNS:,} cells. Write CSV "
                    "or Parquet."
                )
            rows = table.astype(object).to_numpy().tolist()
            for cells in rows if written else [list(table.columns), *rows]:
                for column, cell in enumerate(cells):
                    # A spreadsheet would round a long id.
                    if isinstance(cell, str | bytes) or (
                        isinstance(cell, int) and abs(cell) >= 1e15
                    ):
                        if cell != "":
                            sheet.write_string(written, column, str(cell)[:_SHEET_CHARACTERS])
                    elif not pd.isna(cell):
                        sheet.write(written, column, cell)
                written += 1

        sheet.freeze_panes(1, 0)
        yield write


@contextlib.contextmanager
def _parquet(path: Path) -> Iterator[Write]:
    import pyarrow
    from pyarrow import parquet

    with contextlib.ExitStack() as stack:
        files: list[Any] = []

        def write(table: pd.DataFrame) -> None:
            table = table.astype(
                {name: "str" for name, values in table.items() if values.dtype == object}
            )
            part = pyarrow.Table.from_pandas(
                table, files[0].schema if files else None, preserve_index=False
            )
            if not files:
                files.append(stack.enter_context(parquet.ParquetWriter(path, part.schema)))
            files[0].write_table(part)

        yield write
