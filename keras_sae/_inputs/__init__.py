"""Private: arrays or streams in, checked and scaled batches out.

A model has one `InputPipeline`. It reads what the user gives into `Data`, checked against a
`Schema`, and a feed cuts that into batches. Inside the model's graph, the pipeline's `Converter`s
scale each batch for the network, and bring its outputs back to the user's units.
"""

from keras_sae._inputs import _streams as streams
from keras_sae._inputs._augmentation import augmented_shape, split_augmentation
from keras_sae._inputs._batches import DEFAULT_BATCH_SIZE, Batches, BatchesDataset
from keras_sae._inputs._converters import Converter, Converters
from keras_sae._inputs._data import Data, Unchecked
from keras_sae._inputs._feeds import Batching, ScoringFeed, TrainingFeed
from keras_sae._inputs._fields import Field, column_names, numeric, numeric_labels, same_rows
from keras_sae._inputs._gaps import guessed
from keras_sae._inputs._notes import Notes
from keras_sae._inputs._pipeline import InputOptions, InputPipeline, ScalingArgument, by_input
from keras_sae._inputs._rows import (
    Batch,
    Inputs,
    Rows,
    Shapes,
    UserData,
    are_user_arrays,
    symbolic,
    unwrap,
)
from keras_sae._inputs._scaling import MODES, Moments, ScalerLayer, scaling_for
from keras_sae._inputs._schema import ClassWeight, Schema

__all__ = [
    "DEFAULT_BATCH_SIZE",
    "MODES",
    "Batch",
    "Batches",
    "BatchesDataset",
    "Batching",
    "ClassWeight",
    "Converter",
    "Converters",
    "Data",
    "Field",
    "InputOptions",
    "InputPipeline",
    "Inputs",
    "Moments",
    "Notes",
    "Rows",
    "ScalerLayer",
    "ScalingArgument",
    "Schema",
    "ScoringFeed",
    "Shapes",
    "TrainingFeed",
    "Unchecked",
    "UserData",
    "are_user_arrays",
    "augmented_shape",
    "by_input",
    "column_names",
    "guessed",
    "numeric",
    "numeric_labels",
    "same_rows",
    "scaling_for",
    "split_augmentation",
    "streams",
    "symbolic",
    "unwrap",
]
