"""Private: arrays or streams in, checked batches out. Nothing here knows a model."""

from keras_sae.data import _streams as streams
from keras_sae.data._batches import Batches, BatchesDataset
from keras_sae.data._rows import (
    CENTERED,
    OUTPUTS,
    ROW_SHARE,
    Rows,
    by_output,
    check_shape,
    known_keys,
    numeric,
    same_rows,
)
from keras_sae.data._schema import Field, Schema, column_names

__all__ = [
    "CENTERED",
    "OUTPUTS",
    "ROW_SHARE",
    "Batches",
    "BatchesDataset",
    "Field",
    "Rows",
    "Schema",
    "by_output",
    "check_shape",
    "column_names",
    "known_keys",
    "numeric",
    "same_rows",
    "streams",
]
