"""A table in a Parquet file. Its columns keep their types."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd
import pyarrow

from keras_sae._tables.io import grid
from keras_sae._tables.limits import check_width

SUFFIXES = (".parquet", ".pq")
_PANDAS_INDEX = "__index_level_"  # how pandas names the column that holds an unnamed index
# With gaps, these would otherwise become floats.
_INTEGER_TYPES = {pyarrow.int64(): pd.Int64Dtype(), pyarrow.int32(): pd.Int32Dtype()}


def chunks(path: Path) -> Iterator[pd.DataFrame]:
    """At least one chunk, with the rows numbered from 1."""
    from pyarrow.parquet import ParquetFile

    with path.open("rb") as stream:
        try:
            file = ParquetFile(stream)
        except pyarrow.ArrowException as error:
            raise ValueError(f"{path} is damaged, or is not a Parquet file ({error}).") from None
        names = [name for name in file.schema_arrow.names if not name.startswith(_PANDAS_INDEX)]
        check_width(len(names))
        batches = file.iter_batches(grid.CHUNK_CELLS // max(len(names), 1))
        if not file.metadata.num_rows:  # it has no batch, but it has columns
            batches = [file.read()]
        first_row = 1
        for batch in batches:
            table = _as_frame(batch.select(names))
            table.index = pd.RangeIndex(first_row, first_row + len(table), name="row")
            first_row += len(table)
            yield table


def _as_frame(batch: pyarrow.RecordBatch | pyarrow.Table) -> pd.DataFrame:
    """With lists and structs as text, and no spaces around the names."""
    table = batch.to_pandas(ignore_metadata=True, types_mapper=_INTEGER_TYPES.get)
    for field in batch.schema:
        if pyarrow.types.is_nested(field.type):
            table[field.name] = table[field.name].map(str, na_action="ignore")
    return table.rename(columns=str.strip)
