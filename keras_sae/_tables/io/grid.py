"""From the rows of a text file or a sheet, which may differ in length, to chunks of a table."""

import itertools
from collections import deque
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pandas as pd

from keras_sae._tables.frames import check_size
from keras_sae._tables.io import footers, headers
from keras_sae._tables.parsing.cells import folded
from keras_sae._utils.warnings import option, warn

Row: TypeAlias = tuple[int, list[str]]  # the number of its first line, and its cells
HEAD_ROWS = 100  # from which the layout is guessed
CHUNK_CELLS = 500_000  # bounds the memory that a chunk takes
# Chances that the row below the header is data.
_DOUBTFUL = 0.05
_UNLIKELY = 0.002


@dataclass
class Layout:
    """Where the table is in its file. Reading fills in what is None."""

    encoding: str | None = None
    delimiter: str | None = None
    quote: str | None = None
    skip_rows: int | None = None
    header: bool | None = None
    header_rows: int | None = None
    footer_rows: int | None = None  # it stays None where `footers` is to look for them
    sheet: str | None = None
    rows_to_hold: int = 0  # about how many there are, if all must fit in memory


def tables(
    rows: Iterator[Row], layout: Layout, expected: set[str], optional: Collection[str], unit: str
) -> Iterator[pd.DataFrame]:
    """At least one chunk. A row of empty cells is kept; a blank line is no row.

    The `expected` names help to find the header. A row may end before `optional` columns. `unit`
    is what the file has, "line" or "row".
    """
    head = _head(rows, layout, expected)
    names = _column_names(_filled(head), layout, expected)
    if layout.header and layout.header_rows is None:
        _check_one_header_row(head, unit)
    if layout.header:
        last_header_line = list(_filled(head))[: layout.header_rows or 1][-1]
        head = [(line, cells) for line, cells in head if line > last_header_line]
    body = _without_blank_lines(itertools.chain(head, rows), len(names))
    if layout.footer_rows:
        body = _without_last(body, layout.footer_rows)
    required = _required_width(names, optional)
    rows_per_chunk = max(CHUNK_CELLS // len(names), HEAD_ROWS)

    chunk = dict(itertools.islice(body, rows_per_chunk))
    while True:
        yield _as_frame(chunk, names, required, unit)
        chunk = dict(itertools.islice(body, rows_per_chunk))
        if not chunk:
            return


def _head(rows: Iterator[Row], layout: Layout, expected: set[str]) -> list[Row]:
    """Take the first rows, and return them from the table's start. Settles `layout.skip_rows`."""
    from_first_filled = itertools.dropwhile(lambda row: not _is_filled(row[1]), rows)
    head = list(itertools.islice(from_first_filled, HEAD_ROWS + (layout.header_rows or 0)))
    if not head:
        raise ValueError("The file holds no table.")
    if layout.skip_rows is not None:
        return head
    filled = _filled(head)
    first_line = list(filled)[headers.count_title_rows(list(filled.values()), expected)]
    layout.skip_rows = first_line - 1
    return [(line, cells) for line, cells in head if line >= first_line]


def _is_filled(cells: list[str]) -> bool:
    return any(map(str.strip, cells))


def _filled(rows: list[Row]) -> dict[int, list[str]]:
    """By line, the cells of each row that is not empty, without spaces around them."""
    return {line: list(map(str.strip, cells)) for line, cells in rows if _is_filled(cells)}


def _column_names(head: dict[int, list[str]], layout: Layout, expected: set[str]) -> list[str]:
    """Settles `layout.header`."""
    rows = list(head.values())
    header = rows[: layout.header_rows or 1]
    filled_width = max(len(np.trim_zeros(list(map(len, cells)), "b")) for cells in rows)
    width = min(max(map(len, header)), filled_width)
    check_size(width, layout.rows_to_hold)
    if layout.header_rows is not None:
        layout.header = layout.header_rows > 0
    if layout.header is None:
        layout.header = headers.has_header([cells[:width] for cells in rows], expected)
    if layout.header:
        return headers.names_of(header, width)
    width = max(map(len, rows))  # an empty last column is a column too
    return [str(index + 1) for index in range(width)]


def _check_one_header_row(head: list[Row], unit: str) -> None:
    filled = _filled(head)
    rows = list(filled.values())
    chances = (headers.chance_of_data(rows[i], rows[i + 1 :]) for i in range(1, len(rows)))
    suspects = list(itertools.takewhile(lambda chance: chance < _DOUBTFUL, chances))
    if not suspects:
        return
    message = (
        f"{unit.capitalize()} {list(filled)[1]} is unlike those below it, and may be more of the "
        f"header. If so, say {option('header_rows', len(suspects) + 1)}; if it is data, "
        f"{option('header_rows', 1)}."
    )
    if suspects[0] < _UNLIKELY:
        raise ValueError(message)
    warn(message)


def _required_width(names: list[str], optional: Collection[str]) -> int:
    """The number of columns, less any optional ones at the end."""
    optional = {folded(name) for name in optional}
    width = len(names)
    while width and folded(names[width - 1]) in optional:
        width -= 1
    return width


def _without_blank_lines(rows: Iterable[Row], width: int) -> Iterator[Row]:
    """In a table of one column a blank line is an empty cell, so there only the last ones go."""
    held: list[Row] = []
    for line, cells in rows:
        if width == 1 or len(cells) > 1 or _is_filled(cells):
            held.append((line, cells))
        if cells:
            yield from held
            held = []


def _without_last(rows: Iterable[Row], count: int) -> Iterator[Row]:
    """Less the last `count` rows that are not empty, and the empty ones among and after them."""
    held: deque[Row] = deque()
    filled = 0
    for row in rows:
        held.append(row)
        filled += _is_filled(row[1])
        while filled > count or (held and not _is_filled(held[0][1])):
            filled -= _is_filled(held[0][1])
            yield held.popleft()


def _as_frame(
    chunk: dict[int, list[str]], names: list[str], required: int, unit: str
) -> pd.DataFrame:
    """The rows of `chunk`, which has each line's cells, padded or cut to the table's width."""
    width = len(names)
    footer = set(itertools.takewhile(lambda n: footers.may_be_footer(chunk[n]), reversed(chunk)))
    rows = []
    for line, cells in chunk.items():
        if not _is_filled(cells):
            cells = [""] * width
        if (len(cells) < required and line not in footer) or _is_filled(cells[width:]):
            raise ValueError(
                f"{unit.capitalize()} {line} has {len(cells)} cell(s), but the table has {width} "
                f"column(s). Mend it; or, if the table was misread, say {option('delimiter')}, "
                f"{option('quote')}, {option('skip_rows')} or {option('footer_rows')}."
            )
        rows.append(cells[:width] + [""] * (width - len(cells)))
    values = np.array(rows, object).reshape(len(rows), width)
    index = pd.Index(chunk.keys(), dtype=int, name=unit)
    return pd.DataFrame(values, index=index, columns=names, dtype=object)
