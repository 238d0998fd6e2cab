"""Private: files to typed columns, and typed columns to numbers. Nothing here imports Keras."""

from keras_sae._tables import _labels as labels
from keras_sae._tables._training import (
    Labels,
    TrainingTable,
    read_test_classes,
    read_test_targets,
    read_training,
)
from keras_sae._tables.columns.columns import Column
from keras_sae._tables.columns.drift import Drift
from keras_sae._tables.columns.learning import learn
from keras_sae._tables.columns.preparation import Preparation, Typed, as_table
from keras_sae._tables.io.files import chunks, read_whole
from keras_sae._tables.io.folders import photos
from keras_sae._tables.io.footers import without_footer
from keras_sae._tables.io.grid import Layout
from keras_sae._tables.io.output import unguarded, writer
from keras_sae._tables.parsing.cells import MISSING, Cells, folded, listed, place
from keras_sae._tables.parsing.names import absent, positions
from keras_sae._tables.parsing.notation import Notation

__all__ = [
    "MISSING",
    "Cells",
    "Column",
    "Drift",
    "Labels",
    "Layout",
    "Notation",
    "Preparation",
    "TrainingTable",
    "Typed",
    "absent",
    "as_table",
    "chunks",
    "folded",
    "labels",
    "learn",
    "listed",
    "photos",
    "place",
    "positions",
    "read_test_classes",
    "read_test_targets",
    "read_training",
    "read_whole",
    "unguarded",
    "without_footer",
    "writer",
]
