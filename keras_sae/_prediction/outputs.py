"""Running a fitted estimator on typed columns, a block of rows at a time."""

from collections.abc import Sequence
from functools import cached_property
from typing import Literal

import numpy as np

from keras_sae._numerics.calibration import tempered
from keras_sae._prediction.blocks import padded, rows_at_once
from keras_sae._prediction.familiarity import Familiarity
from keras_sae._prediction.fitted import Fitted
from keras_sae._prediction.labeled_rows import LabeledRows
from keras_sae._prediction.pseudo_labeled_rows import PseudoLabeledRows
from keras_sae._tables import Typed
from keras_sae._utils.arguments import Tensor

Output = Literal[
    "prepared",
    "codes",
    "prediction",
    "uncalibrated",
    "reconstruction_score",
    "unfamiliarity",
    "key",
]

# What a row costs in memory, beside its own width: a member has a float64 for each of its centres
# or nodes, and several such arrays at once.
_LEAST_VALUES_A_ROW = 4000
_VALUES_AN_OUTPUT = 4
_VALUES_AN_OUTPUT_IN_KERAS = 25  # its forest gathers a value for each tree and output


def outputs_of(
    fitted: Fitted, typed: Typed, rows: np.ndarray, wanted: Sequence[Output]
) -> dict[Output, np.ndarray]:
    """Each wanted output, with an entry for each of `rows`."""
    record = fitted.record
    an_output = _VALUES_AN_OUTPUT if fitted.formula else _VALUES_AN_OUTPUT_IN_KERAS
    values = max(record.preparation.width, an_output * record.outputs, _LEAST_VALUES_A_ROW)
    parts: dict[Output, list[np.ndarray]] = {name: [] for name in wanted}
    for x in record.preparation.matrices(typed, rows, rows_at_once(values)):
        block = _Block(fitted, x)
        for name in wanted:
            parts[name].append(block.output(name))
    return {name: np.concatenate(own) for name, own in parts.items()}


class _Block:
    """Prepared rows. Only codes, the reconstruction and a model with no formula need Keras."""

    def __init__(self, fitted: Fitted, x: np.ndarray) -> None:
        self._fitted = fitted
        self._x = x

    def output(self, name: Output) -> np.ndarray:
        x = self._x
        match name:
            case "prepared":
                return x
            case "codes":
                return self._through_keras()[:, : -x.shape[1]].copy()  # a view would keep the rows
            case "prediction":
                return tempered(self._prediction(), self._fitted.record.temperature)
            case "uncalibrated":
                return self._prediction()
            case "key":
                labeled_rows = LabeledRows.from_arrays(self._fitted.arrays)  # None before format 5
                return labeled_rows.keys_of(x) if labeled_rows else x[:, :0]
            case "reconstruction_score":
                return -self._reconstruction_error()
            case "unfamiliarity":
                return self._unfamiliarity()

    def _prediction(self) -> np.ndarray:
        formula = self._fitted.formula
        prediction = formula.predict(self._x) if formula else self._through_keras("head")
        pseudo_labeled_rows = PseudoLabeledRows.from_arrays(self._fitted.arrays)
        if pseudo_labeled_rows is None or not len(self._x):
            return prediction
        return pseudo_labeled_rows.capped(self._x, prediction)

    def _reconstruction_error(self) -> np.ndarray:
        return np.square(self._through_keras("decoder") - self._x).mean(1)

    def _unfamiliarity(self) -> np.ndarray:
        arrays = self._fitted.arrays
        if not arrays:  # a file of format 1 has only its reconstruction to go by
            return self._reconstruction_error()
        return Familiarity.from_arrays(arrays).unfamiliarity(padded(self._x))[: len(self._x)]

    def _through_keras(self, part: str | None = None) -> np.ndarray:
        """Through the encoder, and then this part. Eagerly, since a trace would seldom pay."""
        from keras_sae._backend.tensors import to_numpy

        model = self._fitted.get_model()
        values = getattr(model, part)(self._encoded) if part else self._encoded
        return to_numpy(values)[: len(self._x)]

    @cached_property
    def _encoded(self) -> Tensor:
        import keras

        rows = keras.ops.convert_to_tensor(padded(self._x))
        return self._fitted.get_model().encoder(rows, training=False)
