"""Private: arrays or streams in, checked batches out. Nothing here knows a model."""

from keras_sae._inputs import _streams as streams
from keras_sae._inputs._batches import Batches, BatchesDataset
from keras_sae._inputs._rows import (
    CENTERED,
    OUTPUTS,
    ROW_WEIGHT,
    Rows,
    by_output,
    check_shape,
    known_keys,
    numeric,
    same_rows,
)
from keras_sae._inputs._schema import Field, Schema, column_names

__all__ = [
    "CENTERED",
    "OUTPUTS",
    "ROW_WEIGHT",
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
