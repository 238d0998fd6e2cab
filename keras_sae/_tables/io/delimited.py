"""The rows of a CSV or TSV file, with every cell left as it was typed."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from keras_sae._tables.io.grid import HEAD_ROWS, Layout, Row
from keras_sae._tables.parsing.cells import folded

_DELIMITERS = "\t;,|"  # in order of preference
_LONGEST_CELL = 2**30 - 1  # in effect no limit; the csv module's own is 131,072 characters
_IN_APOSTROPHES = re.compile(r"\s*'.*'\s*")
_NUMBER = re.compile(r"\s*[+-]?[\d.,]+\s*")


class _Fit(NamedTuple):
    """How well a delimiter divides some lines. An earlier field counts before a later one."""

    has_name: bool  # an expected name becomes a cell
    evenness: float  # the share of the rows that have the commonest number of cells, if several
    numbers: float  # the share of the cells that are numbers


def rows(lines: Iterator[str], layout: Layout, names: set[str], suffix: str) -> Iterator[Row]:
    """The rows after those that are to be skipped. Settles the layout's delimiter and quote."""
    csv.field_size_limit(_LONGEST_CELL)
    skipped = layout.skip_rows or 0
    first_line = next(lines, "").removeprefix("\N{BYTE ORDER MARK}")
    head = [first_line, *itertools.islice(lines, skipped + HEAD_ROWS)][skipped:]
    if not layout.delimiter:
        layout.delimiter = _likeliest_delimiter(head, names) or ("\t" if suffix == ".tsv" else ",")
    # As people type it, a space follows each delimiter. Otherwise a space is part of its cell.
    counts = [(line.count(f"{layout.delimiter} "), line.count(layout.delimiter)) for line in head]
    is_spaced = sum(spaced == count > 0 for spaced, count in counts) > len(head) / 2
    layout.quote = layout.quote or _likeliest_quote(head, layout.delimiter)
    dialect = csv.reader(
        [], delimiter=layout.delimiter, quotechar=layout.quote, skipinitialspace=is_spaced
    ).dialect
    return _parsed(itertools.chain(head, lines), dialect, skipped + 1)


def _parsed(lines: Iterable[str], dialect: Any, number: int) -> Iterator[Row]:
    """The rows in these lines, the first of which has this number. A quoted cell may span lines."""
    pairs = itertools.pairwise(itertools.chain(lines, [""]))
    later_lines = (line for line, _ in pairs)
    width = 0  # of the widest row so far
    for line, next_line in pairs:
        reader = csv.reader(itertools.chain([line], later_lines), dialect, strict=True)
        if dialect.delimiter == "\t" and _has_quotes_as_text(line, next_line, width):
            reader = csv.reader([line], csv.excel_tab, quoting=csv.QUOTE_NONE)
        try:
            cells = next(reader)
        except csv.Error:  # a line such as `"Big" deal` can still be read by itself
            cells, *others = csv.reader([line, ""], dialect)
            if not others:
                raise ValueError(f"A quote in line {number} is never closed.") from None
        yield number, cells
        number += reader.line_num
        width = max(width, len(cells))


def _has_quotes_as_text(line: str, next_line: str, width: int) -> bool:
    """Many programs write TSV without quoting. Then each line is a whole row, quotes and all."""
    if '"' not in line or width < 2 or line.count("\t") + 1 != width:
        return False
    try:
        return len(next(csv.reader([line], csv.excel_tab, strict=True))) != width
    except csv.Error:
        is_closed = len(list(csv.reader([line, ""], csv.excel_tab))) == 2
        return is_closed or not next_line or next_line.count("\t") + 1 == width


def _likeliest_quote(lines: list[str], delimiter: str) -> str:
    """An apostrophe, if it encloses each name of the header, or if only it gives even rows."""
    usual, other = (
        [row for row in csv.reader(lines, delimiter=delimiter, quotechar=quote) if row]
        for quote in "\"'"
    )
    if not usual:
        return '"'
    encloses_names = all(_IN_APOSTROPHES.fullmatch(name) for name in usual[0])
    overflows = [any(len(row) > len(rows[0]) > 1 for row in rows) for rows in (usual, other)]
    # An apostrophe that opens a cell and never closes it would swallow the lines below.
    is_mended = overflows == [True, False] and len(other) == len(usual)
    return "'" if encloses_names or is_mended else '"'


def _likeliest_delimiter(lines: list[str], names: set[str]) -> str | None:
    """None if the table seems to have one column."""
    fits = {delimiter: _fit(lines, delimiter, names) for delimiter in _DELIMITERS}
    best = max(fits, key=fits.__getitem__)
    divides_most_rows = fits[best].evenness > 0.5
    starts_with_lone_name = any(folded(line).strip('"') in names for line in lines[:1])
    if starts_with_lone_name:  # which is the one column's, unless it is a title
        return best if fits[best].has_name and divides_most_rows else None
    return best if fits[best].has_name or divides_most_rows else None


def _fit(lines: list[str], delimiter: str, names: set[str]) -> _Fit:
    rows = [row for row in csv.reader(lines, delimiter=delimiter, skipinitialspace=True) if row]
    divided = [row for row in rows if len(row) > 1]
    if not divided:
        return _Fit(False, 0, 0)
    cells = list(itertools.chain(*divided))
    has_name = bool(names) and not names.isdisjoint(map(folded, cells))
    evenness = max(Counter(map(len, divided)).values()) / len(rows)
    numbers = sum(1 for cell in cells if _NUMBER.fullmatch(cell)) / len(cells)
    return _Fit(has_name, evenness, numbers)
