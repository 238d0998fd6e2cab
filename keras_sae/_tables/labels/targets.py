"""Labels that are quantities: the targets of a regression."""

import numpy as np
import pandas as pd

from keras_sae._tables.columns import outliers, units
from keras_sae._tables.labels import marks
from keras_sae._tables.parsing.cells import Cells, as_text
from keras_sae._tables.parsing.notation import Notation
from keras_sae._utils.warnings import option, warn

_OUTLIER_FACTOR = 100  # a rule of thumb, far above that for features: this one costs a label


def regression_targets(
    y: pd.DataFrame, unlabeled: object, notation: Notation, is_training: bool = False
) -> np.ndarray:
    """Floats, with NaN where there is no label. In training, an outlier counts as none."""
    missing = [*notation.marks, *map(as_text, marks.as_list(unlabeled))]
    columns = []
    for name, values in y.items():
        shown_name = "y" if name is None else name
        cells = Cells(values.infer_objects().rename(shown_name), missing)
        numbers = _numbers(cells, notation)
        if is_training:
            numbers = _without_outliers(numbers, cells)
        columns.append(numbers)
    return np.column_stack(columns)


def are_known(targets: np.ndarray) -> np.ndarray:
    """A row is labeled only if it has every target."""
    return ~np.isnan(targets).any(1)


def _numbers(cells: Cells, notation: Notation) -> np.ndarray:
    unit = units.unit_of(cells)
    numbers = notation.numbers(cells, remedy=option("task", "classification"))
    if not unit:
        return numbers
    return units.in_training_units(numbers, cells, notation, unit)


def _without_outliers(numbers: np.ndarray, cells: Cells) -> np.ndarray:
    if np.isnan(numbers).all():
        return numbers
    is_outlier = outliers.find(numbers, _OUTLIER_FACTOR)
    if is_outlier.any():
        warn(
            f"{cells.at(int(is_outlier.argmax()))}, far beyond the other labels, so it is read as "
            "no label."
        )
    return np.where(is_outlier, np.nan, numbers)
