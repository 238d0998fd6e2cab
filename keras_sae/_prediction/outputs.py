"""Running a fitted estimator on typed columns, a block of rows at a time."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from keras_sae._numerics.calibration import tempered
from keras_sae._prediction.blocks import padded, rows_at_once
from keras_sae._prediction.familiarity import Familiarity
from keras_sae._prediction.fitted import Fitted
from keras_sae._prediction.labeled_rows import LabeledRows
from keras_sae._prediction.pseudo_labeled_rows import PseudoLabeledRows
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

# What a row costs in memory, beside its own width: a member has a float64 for each of its centres
# or nodes, and several such arrays at once.
_LEAST_VALUES_A_ROW = 4000
_VALUES_AN_OUTPUT = 4
_VALUES_AN_OUTPUT_IN_KERAS = 25  # its forest gathers a value for each tree and output


class Outputs:
    """Only the codes, the reconstruction and a model with no formula need Keras."""

    def __init__(self, fitted: Fitted) -> None:
        self._fitted = fitted
        self._arrays = fitted.arrays
        self._labeled_rows = LabeledRows.from_arrays(fitted.arrays)  # None before format 5

    def of(
        self, typed: Typed, rows: np.ndarray, wanted: Sequence[Output]
    ) -> dict[Output, np.ndarray]:
        """Each wanted output, with an entry for each of `rows`."""
        record = self._fitted.record
        an_output = _VALUES_AN_OUTPUT if self._fitted.formula else _VALUES_AN_OUTPUT_IN_KERAS
        values = max(record.preparation.width, an_output * record.outputs, _LEAST_VALUES_A_ROW)
        parts: dict[Output, list[np.ndarray]] = {name: [] for name in wanted}
        for x in record.preparation.matrices(typed, rows, rows_at_once(values)):
            for name in wanted:
                parts[name].append(self._output(name, x))
        return {name: np.concatenate(own) for name, own in parts.items()}

    def _output(self, name: Output, x: np.ndarray) -> np.ndarray:
        match name:
            case "prepared":
                return x
            case "codes":
                return self._through_keras(x)[:, : -x.shape[1]].copy()  # a view would keep the rows
            case "prediction":
                return tempered(self._prediction(x), self._fitted.record.temperature)
            case "uncalibrated":
                return self._prediction(x)
            case "key":
                return self._labeled_rows.keys_of(x) if self._labeled_rows else x[:, :0]
            case "reconstruction_score":
                return -self._reconstruction_error(x)
            case "unfamiliarity":
                return self._unfamiliarity(x)

    def _prediction(self, x: np.ndarray) -> np.ndarray:
        formula = self._fitted.formula
        prediction = formula.predict(x) if formula else self._through_keras(x, "head")
        pseudo_labeled_rows = PseudoLabeledRows.from_arrays(self._arrays)
        if pseudo_labeled_rows is None or not len(x):
            return prediction
        return pseudo_labeled_rows.capped(x, prediction)

    def _reconstruction_error(self, x: np.ndarray) -> np.ndarray:
        return np.square(self._through_keras(x, "decoder") - x).mean(1)

    def _unfamiliarity(self, x: np.ndarray) -> np.ndarray:
        if not self._arrays:  # a file of format 1 has only its reconstruction to go by
            return self._reconstruction_error(x)
        return Familiarity.from_arrays(self._arrays).unfamiliarity(padded(x))[: len(x)]

    def _through_keras(self, x: np.ndarray, part: str | None = None) -> np.ndarray:
        """Through the encoder, and then this part. Eagerly, since a trace would seldom pay."""
        import keras

        from keras_sae._backend.tensors import to_numpy

        model = self._fitted.get_model()
        encoded = model.encoder(keras.ops.convert_to_tensor(padded(x)), training=False)
        return to_numpy(getattr(model, part)(encoded) if part else encoded)[: len(x)]
