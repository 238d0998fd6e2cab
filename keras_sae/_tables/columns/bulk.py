"""Reading and scaling many columns at once. One at a time, a wide table would be slow."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from keras_sae._tables.columns.base import UsedColumn
from keras_sae._tables.columns.numeric import UNBOUNDED, NumberColumn, Part
from keras_sae._tables.parsing.notation import Notation
from keras_sae._tables.parsing.numbers import PLAIN

_LINEAR_DEVIATIONS = 3  # the usual rule of thumb for where outliers begin


class Scaler:
    """Standardises the features of all numbers and dates, and adds flags for their gaps."""

    def __init__(self, parts: Sequence[Part]) -> None:
        self.spreads = np.array([part.spread for part in parts])
        self._means = np.array([part.mean for part in parts])
        self._flagged = np.flatnonzero([part.has_gaps for part in parts])
        self.width = len(parts) + len(self._flagged)

    def write_features(self, features: list[np.ndarray], out: np.ndarray) -> None:
        """Into `out`, from an unscaled feature for each part. A gap becomes the mean."""
        if not features:
            return
        z = (np.array(features).T - self._means) / self.spreads
        is_gap = np.isnan(z)
        out[:, : len(features)] = _compressed(np.where(is_gap, 0, z))
        out[:, len(features) :] = is_gap[:, self._flagged]


def read_plain_numbers(
    columns: Sequence[UsedColumn], table: pd.DataFrame, notation: Notation
) -> dict[int, np.ndarray]:
    """By position, the values of the columns that hold nothing but plain, usual numbers.

    Those have no gap, unit or drift to look at. Every other column must read itself.
    """
    numbers = {
        position: column
        for position, column in enumerate(columns)
        if isinstance(column, NumberColumn) and column.unit != "%"
    }
    if not numbers:
        return {}
    dtypes = [dtype.kind for dtype in table.dtypes]
    positions = [position for position in numbers if dtypes[position] in "iuf"]
    as_text = [position for position in numbers if dtypes[position] in "OTU"]
    values = table.iloc[:, positions].to_numpy(float, na_value=np.nan)
    if len(table) < len(as_text):  # a longer column is worth reading by itself
        values = np.c_[values, _parsed(table.iloc[:, as_text], notation)]
        positions += as_text
    values = Notation.without_marks(values, notation.missing)

    bounds = [numbers[position].usual or (-UNBOUNDED, UNBOUNDED) for position in positions]
    low, high = np.array(bounds).reshape(-1, 2).T
    is_usual = np.all((values >= low) & (values <= high), axis=0)
    usual_positions = np.array(positions, int)[is_usual].tolist()
    return dict(zip(usual_positions, values.T[is_usual], strict=True))


def _parsed(table: pd.DataFrame, notation: Notation) -> np.ndarray:
    """Floats, with infinity, which is never usual, for each cell that is not a plain number."""
    text = pd.Series(table.to_numpy(object).ravel(), dtype="str")
    has_point = text.str.contains(".", regex=False).to_numpy(bool).reshape(table.shape)
    takes_point = np.array([notation.known_mark(name) == "." for name in table.columns], bool)
    notation.used_marks |= dict.fromkeys(table.columns[has_point.any(0) & takes_point], ".")
    is_plain = text.str.fullmatch(PLAIN) & (takes_point | ~has_point).ravel()
    return text.where(is_plain, "inf").to_numpy(object).astype(float).reshape(table.shape)


def _compressed(z: np.ndarray) -> np.ndarray:
    """Past a few deviations, grow by the logarithm: one outlier must not rule a distance."""
    linear = np.clip(z, -_LINEAR_DEVIATIONS, _LINEAR_DEVIATIONS)
    return linear + np.arcsinh(z - linear)
