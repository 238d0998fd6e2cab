"""Running a fitted estimator on typed columns, a block of rows at a time."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from keras_sae._numerics.calibration import tempered
from keras_sae._prediction.blocks import rows_at_once
from keras_sae._prediction.fitted import Fitted
from keras_sae._tables import Typed

Output = Literal[
    "prepared",
    "codes",
    "prediction",
    "uncalibrated",
    "reconstruction_score",
    "unfamiliarity",
    "key",
]


def outputs_of(
    fitted: Fitted, typed: Typed, rows: np.ndarray, wanted: Sequence[Output]
) -> dict[Output, np.ndarray]:
    """Each wanted output, with an entry for each of `rows`."""
    parts: dict[Output, list[np.ndarray]] = {name: [] for name in wanted}
    for x in fitted.record.preparation.matrices(typed, rows, rows_at_once(fitted.values_a_row)):
        for name in wanted:
            parts[name].append(_output(fitted, x, name))
    return {name: np.concatenate(own) for name, own in parts.items()}


def _output(fitted: Fitted, x: np.ndarray, name: Output) -> np.ndarray:
    match name:
        case "prepared":
            return x
        case "codes":
            return fitted.codes(x)
        case "prediction":
            return tempered(fitted.prediction(x), fitted.record.temperature)
        case "uncalibrated":
            return fitted.prediction(x)
        case "key":
            return fitted.labeled_rows.keys_of(x) if fitted.labeled_rows else x[:, :0]
        case "reconstruction_score":
            return -fitted.reconstruction_error(x)
        case "unfamiliarity":
            return fitted.unfamiliarity(x)
