"""Reading a user's table, whatever kind of file holds it. The file's ending tells the kind."""

from collections.abc import Collection, Iterator
from pathlib import Path

import pandas as pd

from keras_sae._embedding import SUFFIXES as IMAGE_SUFFIXES
from keras_sae._tables.io import delimited, grid, json_lines, parquet, streams, whole, workbooks
from keras_sae._tables.io.footers import without_footer
from keras_sae._tables.io.grid import Layout
from keras_sae._tables.parsing.cells import folded
from keras_sae._tables.parsing.names import recased
from keras_sae._utils.warnings import option


def chunks(
    path: Path, layout: Layout, expected: Collection[str], targets: Collection[str] = ()
) -> Iterator[pd.DataFrame]:
    """The table in at least one chunk. Without a header, the columns are named 1, 2 and so on.

    The `expected` names help to find the header. A row may end before its `targets`. A column
    takes either kind of name if its own differs from that only in case or spaces.
    """
    tables = _chunks(path, layout, expected, targets)
    return without_footer(tables) if _may_have_footer(path, layout) else tables


def read_whole(
    path: Path, layout: Layout, targets: Collection[str], as_typed: Collection[str]
) -> pd.DataFrame:
    """The table without its empty rows.

    In a large file plain numbers become floats, but not in `targets` or the columns `as_typed`.
    """
    suffix = streams.content_suffix(path)
    if suffix in parquet.SUFFIXES:
        layout.rows_to_hold = parquet.count_rows(path)
    elif suffix not in (*workbooks.SUFFIXES, *IMAGE_SUFFIXES) and path.is_file():
        layout.rows_to_hold = streams.count_rows(path, layout.encoding)
    table = whole.assembled(_chunks(path, layout, targets, targets), [*targets, *as_typed], layout)
    if _may_have_footer(path, layout):
        (table,) = without_footer([table])
    return table


def is_parquet(path: Path) -> bool:
    return streams.content_suffix(path) in parquet.SUFFIXES


def _may_have_footer(path: Path, layout: Layout) -> bool:
    is_of_records = streams.content_suffix(path) in (*parquet.SUFFIXES, *json_lines.SUFFIXES)
    return layout.footer_rows is None and not is_of_records


def _chunks(
    path: Path, layout: Layout, expected: Collection[str], targets: Collection[str]
) -> Iterator[pd.DataFrame]:
    suffix = streams.content_suffix(path)
    for table in _chunks_as_named(path, suffix, layout, set(map(folded, expected)), targets):
        names = table.columns.tolist()
        new_names = recased(names, [*expected, *targets])
        if new_names != names:
            table.columns = new_names
        yield table


def _chunks_as_named(
    path: Path, suffix: str, layout: Layout, expected: set[str], targets: Collection[str]
) -> Iterator[pd.DataFrame]:
    """The chunks, with the columns named as the file has them."""
    if suffix in (*workbooks.SUFFIXES, *parquet.SUFFIXES) and suffix != path.suffix.lower():
        raise ValueError(f"{path} holds a {suffix} file. Unpack it first.")
    if suffix in workbooks.SUFFIXES:
        rows = workbooks.rows(path, layout, expected)
        yield from grid.tables(rows, layout, expected, targets, unit="row")
    elif layout.sheet is not None:
        raise ValueError(f"{option('sheet')} is for workbooks, but {path} is none.")
    elif suffix in parquet.SUFFIXES:
        layout.header = True
        yield from parquet.chunks(path, layout, targets)
    elif suffix in IMAGE_SUFFIXES:
        raise ValueError(f"{path} is one image. Give the folder that holds it.")
    elif suffix in json_lines.SUFFIXES:
        layout.header = True
        yield from json_lines.chunks(path, layout)
    else:
        names = {name for name in expected if not name.isdigit()}
        with streams.lines(path, layout.encoding) as lines:
            rows = delimited.rows(lines, layout, names, suffix)
            yield from grid.tables(rows, layout, expected, targets, unit="line")
