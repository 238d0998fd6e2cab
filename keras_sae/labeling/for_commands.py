"""What the commands and the page take of this package, beside `Project`. It is no public API.

A command may work on a table with no project, or stream a file through a saved model.
"""

from keras_sae.labeling._decisions import Wanted
from keras_sae.labeling._evidence import missing_classes
from keras_sae.labeling._fitting import Estimator, held_out
from keras_sae.labeling._in_memory import Files, for_model, of_files
from keras_sae.labeling._photos import column_of as photo_column
from keras_sae.labeling._photos import of_row as photo_of_row
from keras_sae.labeling._pool import MOST_ROWS as MOST_POOLED_ROWS
from keras_sae.labeling._predicting import Predictions, chunks_of_file, chunks_of_photos, own_labels
from keras_sae.labeling._rows import settings_for
from keras_sae.labeling._settings import checked as checked_settings
from keras_sae.labeling._settings import layout_in
from keras_sae.labeling._sheets.label_studio import interface_path
from keras_sae.labeling._sheets.writing import is_for_label_studio, require_new
from keras_sae.labeling._showing import cell_texts, shown_label
from keras_sae.labeling._state import State
from keras_sae.labeling._store import is_project, own_files

__all__ = [
    "MOST_POOLED_ROWS",
    "Estimator",
    "Files",
    "Predictions",
    "State",
    "Wanted",
    "cell_texts",
    "checked_settings",
    "chunks_of_file",
    "chunks_of_photos",
    "for_model",
    "held_out",
    "interface_path",
    "is_for_label_studio",
    "is_project",
    "layout_in",
    "missing_classes",
    "of_files",
    "own_files",
    "own_labels",
    "photo_column",
    "photo_of_row",
    "require_new",
    "settings_for",
    "shown_label",
]
