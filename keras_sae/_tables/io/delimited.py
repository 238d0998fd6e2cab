"""The rows of a CSV or TSV file, with every cell left as it was typed."""

import csv
import itertools
from collections import Counter
from collections.abc import Iterable, Iterator

from keras_sae._tables.io.grid import HEAD_ROWS, Layout, Row

_DELIMITERS = "\t;|,"  # in order of preference: the comma last, since it also marks decimals
# Rules of thumb for how many rows a delimiter must give the same number of cells.
_NEARLY_BEST = 0.8  # as a fraction of what the best delimiter does
_ONE_LINE_IN = 4  # at least one in so many of the lines that are not blank
_LONGEST_CELL = 2**30 - 1  # in effect no limit; the csv module's own is 131,072 characters
_END = "\0"  # read after the last line; only an unclosed quote can hide it


def rows(lines: Iterator[str], layout: Layout) -> Iterator[Row]:
    """The rows after those that are to be skipped. Settles `layout.delimiter`."""
    csv.field_size_limit(_LONGEST_CELL)
    skipped = layout.skip_rows or 0
    first_line = next(lines, "").removeprefix("\N{BYTE ORDER MARK}")
    head = [first_line, *itertools.islice(lines, skipped + HEAD_ROWS)][skipped:]
    if not layout.delimiter:
        layout.delimiter = _likeliest_delimiter(head)
    return _parsed(itertools.chain(head, lines), layout.delimiter, skipped)


def _parsed(lines: Iterable[str], delimiter: str, skipped: int) -> Iterator[Row]:
    """The rows in these lines, which follow `skipped` others. A quoted cell may span lines."""
    reader = csv.reader(itertools.chain(lines, [_END]), delimiter=delimiter, skipinitialspace=True)
    line = skipped + 1
    for cells in reader:
        if cells == [_END]:
            return
        if cells and cells[-1].endswith(_END):
            raise ValueError(f"A quote in line {line} is never closed.")
        last_line = skipped + reader.line_num
        if last_line > line and _swallows_rows(cells, delimiter):
            raise ValueError(f"A quote in line {line} takes in the rows below it. Mend that line.")
        yield line, list(map(str.strip, cells))
        line = last_line + 1


def _swallows_rows(cells: list[str], delimiter: str) -> bool:
    """Whether the inner lines of a quoted cell are each as wide as the table."""
    inner_lines = [line for cell in cells for line in cell.splitlines()[1:-1]]
    if len(cells) == 1 or not inner_lines:
        return False
    return all(line.count(delimiter) >= len(cells) - 1 for line in inner_lines)


def _likeliest_delimiter(lines: list[str]) -> str:
    """One that gives about the most rows the same number of cells, or else the comma."""
    counts = {delimiter: _rows_of_one_width(lines, delimiter) for delimiter in _DELIMITERS}
    filled_lines = sum(1 for line in lines if line.strip())
    enough = max(1, _NEARLY_BEST * max(counts.values()), filled_lines // _ONE_LINE_IN)
    for delimiter, count in counts.items():
        if count >= enough:
            return delimiter
    return ","


def _rows_of_one_width(lines: list[str], delimiter: str) -> int:
    """How many rows have the commonest number of cells, of those that this delimiter divides."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    widths = Counter(len(cells) for cells in reader if len(cells) > 1)
    return max(widths.values(), default=0)
