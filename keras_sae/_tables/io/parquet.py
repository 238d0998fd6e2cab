"""A table in a Parquet file. Its columns keep their types."""

import contextlib
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd
import pyarrow

from keras_sae._tables.frames import check_size
from keras_sae._tables.io import grid
from keras_sae._tables.parsing.cells import folded

if TYPE_CHECKING:
    from pyarrow.parquet import ParquetFile

SUFFIXES = (".parquet", ".pq")
_PANDAS_INDEX = "__index_level_"  # how pandas names the column that holds an unnamed index


def count_rows(path: Path) -> int:
    with _opened(path) as file:
        return file.metadata.num_rows


def chunks(path: Path, layout: grid.Layout, targets: Collection[str]) -> Iterator[pd.DataFrame]:
    """At least one chunk, with the rows numbered from 1."""
    with _opened(path) as file:
        names = [name for name in file.schema_arrow.names if not name.startswith(_PANDAS_INDEX)]
        check_size(len(names), layout.rows_to_hold)
        batches = file.iter_batches(grid.CHUNK_CELLS // max(len(names), 1))
        if not file.metadata.num_rows:  # it has no batch, but it has columns
            batches = [file.read()]
        first_row = 1
        for batch in batches:
            table = _as_frame(batch.select(names), set(map(folded, targets)))
            table.index = pd.RangeIndex(first_row, first_row + len(table), name="row")
            first_row += len(table)
            yield table


@contextlib.contextmanager
def _opened(path: Path) -> Iterator["ParquetFile"]:
    from pyarrow.parquet import ParquetFile

    with path.open("rb") as stream:
        try:
            yield ParquetFile(stream)
        except pyarrow.ArrowException as error:
            raise ValueError(f"{path} is damaged, or is not a Parquet file ({error}).") from None


def _as_frame(batch: pyarrow.RecordBatch | pyarrow.Table, targets: set[str]) -> pd.DataFrame:
    """With lists, structs and UUIDs as text, and no spaces around the names."""
    table = batch.to_pandas(ignore_metadata=True, types_mapper=_integers_with_gaps)
    for field in batch.schema:
        if pyarrow.types.is_nested(field.type):
            values = table[field.name]  # stored models know these as NumPy writes them
            if folded(field.name) in targets:
                values = pd.Series(batch[field.name].to_pylist(), dtype=object)
            table[field.name] = values.map(str, na_action="ignore")
        elif getattr(field.type, "extension_name", "") == "arrow.uuid":  # older Arrows give bytes
            uuids = pd.Series(batch[field.name].to_pylist(), dtype=object)
            table[field.name] = uuids.map(str, na_action="ignore")
    return table.rename(columns=str.strip)


def _integers_with_gaps(kind: pyarrow.DataType) -> pd.api.extensions.ExtensionDtype | None:
    """They would otherwise become floats."""
    if not pyarrow.types.is_integer(kind):
        return None
    return pd.api.types.pandas_dtype(str(kind).replace("u", "U").replace("int", "Int"))
