"""Reading a user's table in chunks, with every cell of a text file left as it was typed."""

import csv
import itertools
import sys
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from keras_sae.estimators._columns import MISSING
from keras_sae.estimators._notation import is_date, is_number
from keras_sae.estimators._preparation import check_width

_DELIMITERS = "\t;|,"  # the comma last, since it also marks decimals
_HEAD_LINES = 100
_CHUNK_CELLS = 500_000
_END = "\0"  # read after the last line; only an unclosed quote can hide it


@dataclass
class Layout:
    """Where the table is in its file. Reading fills in what is None."""

    encoding: str = "utf-8"
    delimiter: str | None = None
    skip_rows: int | None = None
    header: bool | None = None


def chunks(
    path: Path, layout: Layout, expected: Collection[str], optional: Collection[str]
) -> Iterator[pd.DataFrame]:
    """At least one chunk. Without a header, the columns are named 1, 2 and so on.

    The `expected` names help to find the header. A row may end before `optional` columns.
    """
    if path.suffix.lower() in (".xls", ".xlsx", ".ods"):
        raise ValueError(f"{path} is a spreadsheet. Save it as CSV first.")
    try:
        if path.suffix.lower() in (".parquet", ".pq"):
            layout.header = True
            yield from (_recased(table, expected) for table in _parquet(path))
        else:
            with path.open(encoding=layout.encoding, newline="") as file:
                tables = _text(file, layout, expected, optional)
                yield from (_recased(table, expected) for table in tables)
    except UnicodeError:
        raise ValueError(
            f"{path} is not {layout.encoding} text. Name its encoding, such as --encoding cp1252 "
            "or --encoding utf-16."
        ) from None


def _recased(table: pd.DataFrame, expected: Collection[str]) -> pd.DataFrame:
    """Give an expected name to the one column that differs from it only in case or spaces."""
    for name in [name for name in expected if name not in table]:
        alike = [c for c in table if c.lower() == name.strip().lower() and c not in expected]
        table = table.rename(columns={alike[0]: name}) if len(alike) == 1 else table
    return table


def _parquet(path: Path) -> Iterator[pd.DataFrame]:
    import pyarrow
    from pyarrow import parquet, types

    whole = {pyarrow.int64(): pd.Int64Dtype(), pyarrow.int32(): pd.Int32Dtype()}  # also with gaps
    with path.open("rb") as stream:
        file, done = parquet.ParquetFile(stream), 0
        fields = [f for f in file.schema_arrow if not f.name.startswith("__index_level_")]
        check_width(len(fields))
        batches = file.iter_batches(_CHUNK_CELLS // max(len(fields), 1))
        for batch in batches if file.metadata.num_rows else [file.read()]:
            batch = batch.select([field.name for field in fields])
            table = batch.to_pandas(ignore_metadata=True, types_mapper=whole.get)
            for field in fields:
                if types.is_nested(field.type):
                    table[field.name] = table[field.name].map(str, na_action="ignore")
            table.index = pd.RangeIndex(done + 1, (done := done + len(table)) + 1, name="row")
            yield table.rename(columns=str.strip)


def _text(
    file: Iterator[str], layout: Layout, expected: Collection[str], optional: Collection[str]
) -> Iterator[pd.DataFrame]:
    csv.field_size_limit(sys.maxsize >> 33)
    head = [next(file, "").removeprefix("\N{BYTE ORDER MARK}")]
    head += itertools.islice(file, _HEAD_LINES + (layout.skip_rows or 0))
    skipped = layout.skip_rows or 0
    layout.delimiter = layout.delimiter or _delimiter(head[skipped:])
    lines = itertools.islice(itertools.chain(head, file), skipped, None)
    rows = _rows(lines, layout.delimiter, skipped)
    first = list(itertools.islice(rows, _HEAD_LINES))
    if not first:
        raise ValueError("The file holds no table.")
    if layout.skip_rows is None:
        first = first[_title_rows([cells for _, cells in first], expected) :]
        layout.skip_rows = first[0][0] - 1
    width = max(_width(cells) for _, cells in first)
    width = len(first[0][1][:width])
    check_width(width)
    if layout.header is None:
        layout.header = _has_header([cells[:width] for _, cells in first], expected)
    if not layout.header:  # an empty last column is a column too
        width = max(len(cells) for _, cells in first)
    names = _names(first.pop(0)[1][:width] if layout.header else [""] * width, layout.header)
    least = max((i + 1 for i, name in enumerate(names) if name not in optional), default=0)
    rows = itertools.chain(first, rows)
    for count in itertools.count():
        chunk = dict(itertools.islice(rows, max(_CHUNK_CELLS // width, _HEAD_LINES)))
        if count and not chunk:
            return
        fitted = [_fitted(cells, line, least, width) for line, cells in chunk.items()]
        yield pd.DataFrame(fitted, pd.Index(chunk, int, name="line"), names, object)


def _rows(lines: Iterable[str], delimiter: str, skipped: int) -> Iterator[tuple[int, list[str]]]:
    """The rows that are not empty, each with the number of its first line."""
    reader = csv.reader(itertools.chain(lines, [_END]), delimiter=delimiter, skipinitialspace=True)
    line = skipped + 1
    for cells in reader:
        if cells == [_END]:
            return
        if cells and cells[-1].endswith(_END):
            raise ValueError(f"A quote in line {line} is never closed.")
        if skipped + reader.line_num > line and _swallows_rows(cells, delimiter):
            raise ValueError(f"A quote in line {line} takes in the rows below it. Mend that line.")
        if any(cells := [cell.strip() for cell in cells]):
            yield line, cells
        line = skipped + reader.line_num + 1


def _swallows_rows(cells: list[str], delimiter: str) -> bool:
    """Whether the inner lines of a quoted cell are each as wide as the table."""
    inner = [line for cell in cells for line in cell.splitlines()[1:-1]]
    return (
        len(cells) > 1 and bool(inner) and all(s.count(delimiter) >= len(cells) - 1 for s in inner)
    )


def _delimiter(lines: list[str]) -> str:
    """The one that gives the most rows the same number of cells."""

    def agreement(delimiter: str) -> int:
        rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        return max(Counter(len(row) for row in rows if len(row) > 1).values(), default=0)

    counts = {delimiter: agreement(delimiter) for delimiter in _DELIMITERS}
    enough = max(1, 0.8 * max(counts.values()), sum(bool(line.strip()) for line in lines) // 4)
    return next((delimiter for delimiter, count in counts.items() if count >= enough), ",")


def _width(cells: list[str]) -> int:
    """Less any empty cells at the end."""
    return next((index for index in range(len(cells), 0, -1) if cells[index - 1]), 0)


def _title_rows(rows: list[list[str]], expected: Collection[str]) -> int:
    filled = [sum(map(bool, cells)) for cells in rows]
    usual = sorted(filled)[len(filled) // 2]
    names = {name for name in expected if not name.isdigit()}
    for index, cells in enumerate(rows):
        if filled[index] >= usual - 1 and filled[index] >= min(usual, 2) and names & set(cells):
            return index if max(filled[:index], default=0) < filled[index] else 0
    return next(index for index, count in enumerate(filled) if count >= min(usual, 2))


def _has_header(rows: list[list[str]], expected: Collection[str]) -> bool:
    """Expected names that are numbers may be positions instead."""
    top, counted = rows[0], [str(index) for index in range(len(rows[0]))]
    named = not all(name.isdigit() and 0 < int(name) <= len(top) for name in expected)
    if top == counted or top == ["", *counted[:-1]] or (named and set(expected) & set(top)):
        return True
    cells = pd.DataFrame(rows, dtype=object).iloc[:, :200].fillna("")
    known = ~cells.map(str.lower).isin(["", *MISSING])
    typed = cells.apply(lambda column: is_number(column) | is_date(column))
    below = typed[1:].any() & (typed[1:] == known[1:]).all()
    if not below.any() and not named:
        raise ValueError("The first row may be names or data. Say --header or --no-header.")
    return not below.any() or bool((known.iloc[0] & ~typed.iloc[0])[below].any())


def _names(cells: list[str], header: bool) -> list[str]:
    prefix = "Unnamed: " if header else ""  # as pandas names them, so that its tables match
    names = [cell or f"{prefix}{index + (not header)}" for index, cell in enumerate(cells)]
    if len(set(names)) < len(names):
        raise ValueError(f"Two columns are named {Counter(names).most_common(1)[0][0]!r}.")
    return names


def _fitted(cells: list[str], line: int, least: int, width: int) -> list[str]:
    if len(cells) < least or any(cells[width:]):
        raise ValueError(
            f"Line {line} has {len(cells)} cell(s), but the table has {width} column(s). Mend that "
            "line; or, if the table was misread, say --delimiter or --skip-rows."
        )
    return cells[:width] + [""] * (width - len(cells))
