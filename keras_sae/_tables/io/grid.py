"""From the rows of a text file or a sheet, which may differ in length, to chunks of a table."""

import itertools
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pandas as pd

from keras_sae._tables.io import footers, headers
from keras_sae._tables.limits import check_width
from keras_sae._tables.parsing.cells import folded

Row: TypeAlias = tuple[int, list[str]]  # the number of its first line, and its cells
HEAD_ROWS = 100  # from which the layout is guessed
CHUNK_CELLS = 500_000  # bounds the memory that a chunk takes


@dataclass
class Layout:
    """Where the table is in its file. Reading fills in what is None."""

    encoding: str | None = None
    delimiter: str | None = None
    skip_rows: int | None = None
    header: bool | None = None
    sheet: str | None = None


def tables(
    rows: Iterator[Row],
    layout: Layout,
    expected: Collection[str],
    optional: Collection[str],
    index_name: str,
) -> Iterator[pd.DataFrame]:
    """At least one chunk. A row of empty cells is kept; a blank line is no row.

    The `expected` names help to find the header. A row may end before `optional` columns.
    """
    expected = {folded(name) for name in expected}
    head = _head(rows, layout, expected)
    names = _column_names(_filled(head), layout, expected)
    if layout.header:
        head = head[1:]
    body = _without_blank_lines(itertools.chain(head, rows), len(names))
    required = _required_width(names, optional)
    rows_per_chunk = max(CHUNK_CELLS // len(names), HEAD_ROWS)

    chunk = dict(itertools.islice(body, rows_per_chunk))
    while True:
        yield _as_frame(chunk, names, required, index_name)
        chunk = dict(itertools.islice(body, rows_per_chunk))
        if not chunk:
            return


def _head(rows: Iterator[Row], layout: Layout, expected: set[str]) -> list[Row]:
    """Take the first rows, and return them from the table's start. Settles `layout.skip_rows`."""
    from_first_filled = itertools.dropwhile(lambda row: not any(row[1]), rows)
    head = list(itertools.islice(from_first_filled, HEAD_ROWS))
    if not head:
        raise ValueError("The file holds no table.")
    if layout.skip_rows is not None:
        return head
    filled_lines = [line for line, cells in head if any(cells)]
    first_line = filled_lines[headers.count_title_rows(_filled(head), expected)]
    layout.skip_rows = first_line - 1
    return [(line, cells) for line, cells in head if line >= first_line]


def _filled(rows: list[Row]) -> list[list[str]]:
    """The cells of each row that is not empty."""
    return [cells for _, cells in rows if any(cells)]


def _column_names(rows: list[list[str]], layout: Layout, expected: set[str]) -> list[str]:
    """From the table's first rows. Settles `layout.header`."""
    top = rows[0]
    width = min(len(top), max(_filled_width(cells) for cells in rows))
    check_width(width)
    if layout.header is None:
        layout.header = headers.has_header([cells[:width] for cells in rows], expected)
    if layout.header:
        # A column with no name gets the one that pandas would give it, so that its tables match.
        return [cell or f"Unnamed: {index}" for index, cell in enumerate(top[:width])]
    width = max(len(cells) for cells in rows)  # an empty last column is a column too
    return [str(index + 1) for index in range(width)]


def _filled_width(cells: list[str]) -> int:
    """The number of cells, less any empty ones at the end."""
    width = len(cells)
    while width and not cells[width - 1]:
        width -= 1
    return width


def _required_width(names: list[str], optional: Collection[str]) -> int:
    """The number of columns, less any optional ones at the end."""
    optional = {folded(name) for name in optional}
    width = len(names)
    while width and folded(names[width - 1]) in optional:
        width -= 1
    return width


def _without_blank_lines(rows: Iterator[Row], width: int) -> Iterator[Row]:
    """In a table of one column a blank line is an empty cell, so there only the last ones go."""
    if width == 1:
        return _without_last_blank_lines(rows)
    return ((line, cells) for line, cells in rows if len(cells) > 1 or any(cells))


def _without_last_blank_lines(rows: Iterator[Row]) -> Iterator[Row]:
    held: list[Row] = []
    for line, cells in rows:
        held.append((line, cells))
        if cells:
            yield from held
            held = []


def _as_frame(
    chunk: dict[int, list[str]], names: list[str], required: int, index_name: str
) -> pd.DataFrame:
    """The rows of `chunk`, which has each line's cells, padded or cut to the table's width."""
    width = len(names)
    rows = []
    for line, cells in chunk.items():
        if len(cells) != width:
            _check_length(line, chunk, required, width)
            cells = cells[:width] + [""] * (width - len(cells))
        rows.append(cells)
    values = np.array(rows, object).reshape(len(rows), width)
    index = pd.Index(chunk.keys(), dtype=int, name=index_name)
    return pd.DataFrame(values, index=index, columns=names, dtype=object)


def _check_length(line: int, chunk: dict[int, list[str]], required: int, width: int) -> None:
    """Refuse a row that has filled cells beyond the table, or that is short and yet seems data."""
    cells = chunk[line]
    is_short = len(cells) < required and any(cells) and not footers.may_be_footer(line, chunk)
    is_long = any(cells[width:])
    if is_short or is_long:
        raise ValueError(
            f"Line {line} has {len(cells)} cell(s), but the table has {width} column(s). Mend that "
            "line; or, if the table was misread, say --delimiter or --skip-rows."
        )
