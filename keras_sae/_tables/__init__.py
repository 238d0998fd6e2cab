"""From a user's table to the numbers that a model takes. Nothing here imports Keras.

`io` reads and writes files, `parsing` reads cells, `columns` makes features, and `labels` finds
the labeled rows. `training` joins the last two for `fit`.
"""

from keras_sae._tables import captions, class_names
from keras_sae._tables.columns.base import Encoders
from keras_sae._tables.columns.drift import Drift
from keras_sae._tables.columns.embedded import presets_for
from keras_sae._tables.columns.inference import is_named_id, names_photos
from keras_sae._tables.columns.learning import (
    ColumnTypes,
    LearnedTable,
    kinds_of,
    learn,
    learn_unlabeled,
)
from keras_sae._tables.columns.preparation import Preparation, Reading, Typed
from keras_sae._tables.columns.selection import with_all_texts, with_columns_that_count
from keras_sae._tables.frames import (
    NO_FILE,
    FileTable,
    Origin,
    as_table,
    has_column_names,
    origin_of,
)
from keras_sae._tables.io.files import chunks, is_parquet, read_whole
from keras_sae._tables.io.folders import are_held_out, photos
from keras_sae._tables.io.grid import Layout
from keras_sae._tables.io.output import SheetWriter, check_writable, exact, unguarded, writer
from keras_sae._tables.io.workbooks import sheets_with_any
from keras_sae._tables.labels.arrays import as_columns
from keras_sae._tables.labels.classes import clear_marks_beside
from keras_sae._tables.labels.files import FileLabels, read_file_labels
from keras_sae._tables.labels.fitting import Labels, NewLabels, read_test_classes, read_test_targets
from keras_sae._tables.labels.names import ClassNames, places_among, rows_of_class, spelling_key
from keras_sae._tables.labels.rows import items_by_row, labeled_rows
from keras_sae._tables.labels.tags import read_test_tags
from keras_sae._tables.labels.typos import find_typos
from keras_sae._tables.parsing.cells import Cells, as_text, folded, listed, place, shortened
from keras_sae._tables.parsing.names import absent, positions
from keras_sae._tables.parsing.notation import Notation
from keras_sae._tables.training import TaskName, TrainingTable, read_training

__all__ = [
    "NO_FILE",
    "Cells",
    "ClassNames",
    "ColumnTypes",
    "Drift",
    "Encoders",
    "FileLabels",
    "FileTable",
    "Labels",
    "Layout",
    "LearnedTable",
    "NewLabels",
    "Notation",
    "Origin",
    "Preparation",
    "Reading",
    "SheetWriter",
    "TaskName",
    "TrainingTable",
    "Typed",
    "absent",
    "are_held_out",
    "as_columns",
    "as_table",
    "as_text",
    "captions",
    "check_writable",
    "chunks",
    "class_names",
    "clear_marks_beside",
    "exact",
    "find_typos",
    "folded",
    "has_column_names",
    "is_named_id",
    "is_parquet",
    "items_by_row",
    "kinds_of",
    "labeled_rows",
    "learn",
    "learn_unlabeled",
    "listed",
    "names_photos",
    "origin_of",
    "photos",
    "place",
    "places_among",
    "positions",
    "presets_for",
    "read_file_labels",
    "read_test_classes",
    "read_test_tags",
    "read_test_targets",
    "read_training",
    "read_whole",
    "rows_of_class",
    "sheets_with_any",
    "shortened",
    "spelling_key",
    "unguarded",
    "with_all_texts",
    "with_columns_that_count",
    "writer",
]
