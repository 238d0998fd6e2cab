"""Reading a user's table, whatever kind of file holds it. The file's ending tells the kind."""

from collections.abc import Collection, Iterator
from pathlib import Path

import pandas as pd

from keras_sae._embedding import SUFFIXES as IMAGE_SUFFIXES
from keras_sae._tables.io import delimited, grid, json_lines, parquet, streams, whole, workbooks
from keras_sae._tables.io.grid import Layout
from keras_sae._tables.parsing.names import recased


def chunks(
    path: Path, layout: Layout, expected: Collection[str], optional: Collection[str] = ()
) -> Iterator[pd.DataFrame]:
    """The table in at least one chunk. Without a header, the columns are named 1, 2 and so on.

    The `expected` names help to find the header. A row may end before `optional` columns. A column
    takes either kind of name if its own differs from that only in case or spaces.
    """
    for table in _chunks_as_named(path, layout, expected, optional):
        names = table.columns.tolist()
        new_names = recased(names, [*expected, *optional])
        if new_names != names:
            table.columns = new_names
        table.attrs = {"delimiter": layout.delimiter or "", "folder": str(path.parent)}
        yield table


def read_whole(
    path: Path, layout: Layout, targets: Collection[str], as_typed: Collection[str]
) -> pd.DataFrame:
    """The table without its empty rows.

    In a large file plain numbers become floats, but not in `targets` or the columns `as_typed`.
    """
    parts = chunks(path, layout, expected=targets, optional=targets)
    return whole.assembled(parts, as_typed=[*targets, *as_typed])


def _chunks_as_named(
    path: Path, layout: Layout, expected: Collection[str], optional: Collection[str]
) -> Iterator[pd.DataFrame]:
    """The chunks, with the columns named as the file has them."""
    suffix = _format_suffix(path)
    if suffix in workbooks.SUFFIXES:
        rows = workbooks.rows(path, layout, expected)
        yield from grid.tables(rows, layout, expected, optional, index_name="row")
    elif layout.sheet is not None:
        raise ValueError(f"--sheet is for workbooks, but {path} is none.")
    elif suffix in parquet.SUFFIXES:
        layout.header = True
        yield from parquet.chunks(path)
    elif suffix in IMAGE_SUFFIXES:
        raise ValueError(f"{path} is one image. Give the folder that holds it.")
    elif suffix in json_lines.SUFFIXES:
        layout.header = True
        yield from json_lines.chunks(path, layout.encoding)
    else:
        with streams.lines(path, layout.encoding) as lines:
            rows = delimited.rows(lines, layout)
            yield from grid.tables(rows, layout, expected, optional, index_name="line")


def _format_suffix(path: Path) -> str:
    """The last ending that is not an archive's: ".csv" for data.CSV.gz, and "" if there is none."""
    for suffix in reversed(path.suffixes):
        if suffix.lower() not in streams.ARCHIVE_SUFFIXES:
            return suffix.lower()
    return ""
