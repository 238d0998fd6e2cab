"""Writing a reconstruction into the gaps of the user's rows, in the form in which they came."""

import numpy as np

from keras_sae._inputs import Data, Field, Inputs, UserData, column_names
from keras_sae._utils import arrays
from keras_sae._utils.arrays import Array


def with_gaps_filled(given: UserData, data: Data, reconstructions: list[Inputs]) -> UserData:
    """`data` is `given`, checked, and `reconstructions` are those of its batches."""
    fields = data.schema.inputs
    guesses = arrays.map_inputs(lambda *parts: np.concatenate(parts), *reconstructions)
    if not isinstance(fields, dict):
        return _filled(given, fields, data.rows.x, guesses)
    filled = {n: _filled(given[n], fields[n], data.rows.x[n], guesses[n]) for n in fields}
    return given | filled


def _filled(given: UserData, field: Field, checked: Array, guesses: np.ndarray) -> UserData:
    values = np.array(arrays.take(checked, slice(None)))
    is_gap = np.isnan(values)
    values[is_gap] = guesses.reshape(values.shape)[is_gap]
    if hasattr(given, "columns"):
        return _as_frame(given, field, values.reshape(len(values), -1))
    if hasattr(given, "notna"):
        return type(given)(values, index=given.index, name=given.name)
    return values


def _as_frame(given: UserData, field: Field, values: np.ndarray) -> UserData:
    """Only columns with gaps are written, so the others keep their types."""
    places = list(range(given.shape[1]))
    if field.columns and column_names(given):
        places = [given.columns.get_loc(name) for name in field.columns]
    frame = given.copy()
    for place, column in zip(places, values.T, strict=True):
        if frame.iloc[:, place].hasnans:
            frame.isetitem(place, column)
    return frame
