"""Finding the table, and its header, in the rows of a text file or a sheet."""

import itertools
from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from keras_sae._tables.io import footers as _footers
from keras_sae._tables.limits import check_width
from keras_sae._tables.parsing import dates as _dates
from keras_sae._tables.parsing.cells import MISSING, folded
from keras_sae._tables.parsing.numbers import Numbers

Row = tuple[int, list[str]]  # the number of its first line, and its cells
HEAD_ROWS = 100
CHUNK_CELLS = 500_000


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
    unit: str,
) -> Iterator[pd.DataFrame]:
    """At least one chunk. A row of empty cells is kept; a blank line is no row."""
    head = list(itertools.islice(itertools.dropwhile(lambda row: not any(row[1]), rows), HEAD_ROWS))
    if not (first := [row for row in head if any(row[1])]):
        raise ValueError("The file holds no table.")
    expected = set(map(folded, expected))
    if layout.skip_rows is None:
        first = first[_title_rows([cells for _, cells in first], expected) :]
        layout.skip_rows = first[0][0] - 1
    width = len(first[0][1][: max(_width(cells) for _, cells in first)])
    check_width(width)
    if layout.header is None:
        layout.header = _has_header([cells[:width] for _, cells in first], expected)
    if not layout.header:  # an empty last column is a column too
        width = max(len(cells) for _, cells in first)
    # As pandas names them, so that its tables match.
    names = [cell or f"Unnamed: {i}" for i, cell in enumerate(first[0][1][:width])]
    names = names if layout.header else [str(index + 1) for index in range(width)]
    spare = set(map(folded, optional))
    least = max((i + 1 for i, name in enumerate(names) if folded(name) not in spare), default=0)
    body: Iterator[Row] = itertools.chain(head[head.index(first[0]) + layout.header :], rows)
    body = (
        _without_last_blanks(body)
        if width == 1
        else (row for row in body if len(row[1]) > 1 or any(row[1]))
    )
    for count in itertools.count():
        chunk = dict(itertools.islice(body, max(CHUNK_CELLS // width, HEAD_ROWS)))
        if count and not chunk:
            return
        fitted = [
            cells if len(cells) == width else _fitted(cells, line, least, width, chunk)
            for line, cells in chunk.items()
        ]
        cells = np.array(fitted, object).reshape(len(fitted), width)
        yield pd.DataFrame(cells, pd.Index(chunk, int, name=unit), names, object)


def _without_last_blanks(rows: Iterator[Row]) -> Iterator[Row]:
    """In a table of one column, a blank line is an empty cell."""
    held: list[Row] = []
    for row in rows:
        held.append(row)
        if row[1]:
            yield from held
            held = []


def _width(cells: list[str]) -> int:
    """Less any empty cells at the end."""
    return next((index for index in range(len(cells), 0, -1) if cells[index - 1]), 0)


def _title_rows(rows: list[list[str]], expected: Collection[str]) -> int:
    filled = [sum(map(bool, cells)) for cells in rows]
    usual = sorted(filled)[len(filled) // 2]
    names = {name for name in expected if not name.isdigit()}
    for index, cells in enumerate(rows):
        if (
            filled[index] >= usual - 1
            and filled[index] >= min(usual, 2)
            and names & set(map(folded, cells))
        ):
            return index if max(filled[:index], default=0) < filled[index] else 0
    return next(index for index, count in enumerate(filled) if count >= min(usual, 2))


def _has_header(rows: list[list[str]], expected: Collection[str]) -> bool:
    """Expected names that are numbers may be positions instead."""
    top, counted = rows[0], [str(index) for index in range(len(rows[0]))]
    named = not all(name.isdigit() and 0 < int(name) <= len(top) for name in expected)
    if (
        top == counted
        or top == ["", *counted[:-1]]
        or (named and set(expected) & set(map(folded, top)))
    ):
        return True
    cells = pd.DataFrame(rows, dtype=object).iloc[:, :200].fillna("")
    known = ~cells.map(str.lower).isin(["", *MISSING])
    text = pd.Series(cells.to_numpy().ravel(), dtype="str")
    typed = pd.DataFrame((Numbers(text).is_number | _dates.looks_like(text)).reshape(cells.shape))
    below = typed[1:].any() & (typed[1:] == known[1:]).all()
    if not below.any() and not named:
        raise ValueError("The first row may be names or data. Say --header or --no-header.")
    return not below.any() or bool((known.iloc[0] & ~typed.iloc[0])[below].any())


def _fitted(
    cells: list[str], line: int, least: int, width: int, chunk: dict[int, list[str]]
) -> list[str]:
    is_short = len(cells) < least and any(cells) and not _footers.may_be_one(line, chunk)
    if is_short or any(cells[width:]):
        raise ValueError(
            f"Line {line} has {len(cells)} cell(s), but the table has {width} column(s). Mend that "
            "line; or, if the table was misread, say --delimiter or --skip-rows."
        )
    return cells[:width] + [""] * (width - len(cells))
