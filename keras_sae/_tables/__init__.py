"""Private: files to typed columns, and typed columns to numbers. Nothing here imports Keras."""

from keras_sae._tables import _labels as labels
from keras_sae._tables._cells import MISSING, Cells, folded, listed, place
from keras_sae._tables._columns import Column
from keras_sae._tables._drift import Drift
from keras_sae._tables._files import chunks, read_whole
from keras_sae._tables._folders import photos
from keras_sae._tables._footers import without_footer
from keras_sae._tables._grid import Layout
from keras_sae._tables._learning import learn
from keras_sae._tables._notation import Notation
from keras_sae._tables._output import unguarded, writer
from keras_sae._tables._preparation import Preparation, Typed, as_table, positions
from keras_sae._tables._training import (
    Labels,
    TrainingTable,
    read_test_classes,
    read_test_targets,
    read_training,
)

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
