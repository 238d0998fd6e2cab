"""The rows of a CSV or TSV file, with every cell left as it was typed."""

import csv
import itertools
import sys
from collections import Counter
from collections.abc import Iterable, Iterator

from keras_sae._tables.io.grid import HEAD_ROWS, Layout, Row

_DELIMITERS = "\t;|,"  # the comma last, since it also marks decimals
_END = "\0"  # read after the last line; only an unclosed quote can hide it


def rows(file: Iterator[str], layout: Layout) -> Iterator[Row]:
    csv.field_size_limit(sys.maxsize >> 33)
    head = [next(file, "").removeprefix("\N{BYTE ORDER MARK}")]
    head += itertools.islice(file, HEAD_ROWS + (skipped := layout.skip_rows or 0))
    layout.delimiter = layout.delimiter or _delimiter(head[skipped:])
    lines = itertools.islice(itertools.chain(head, file), skipped, None)
    return _rows(lines, layout.delimiter, skipped)


def _rows(lines: Iterable[str], delimiter: str, skipped: int) -> Iterator[Row]:
    reader = csv.reader(itertools.chain(lines, [_END]), delimiter=delimiter, skipinitialspace=True)
    line = skipped + 1
    for cells in reader:
        if cells == [_END]:
            return
        if cells and cells[-1].endswith(_END):
            raise ValueError(f"A quote in line {line} is never closed.")
        if skipped + reader.line_num > line and _swallows_rows(cells, delimiter):
            raise ValueError(f"A quote in line {line} takes in the rows below it. Mend that line.")
        yield line, list(map(str.strip, cells))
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
