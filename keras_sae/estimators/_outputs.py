"""Running a fitted estimator's model on typed columns, a block of rows at a time."""

from collections.abc import Sequence
from functools import cached_property
from typing import Literal

import keras
import numpy as np

from keras_sae._backend.tensors import to_numpy
from keras_sae._estimator_model.model import TableAutoencoder
from keras_sae._numerics.calibration import tempered
from keras_sae._tables import Preparation, Typed
from keras_sae._utils.arguments import Tensor
from keras_sae.estimators._blocks import padded, rows_at_once
from keras_sae.estimators._familiarity import Familiarity
from keras_sae.estimators._labeled_rows import LabeledRows
from keras_sae.estimators._pseudo_labeled_rows import PseudoLabeledRows

Output = Literal[
    "prepared",
    "codes",
    "prediction",
    "uncalibrated",
    "reconstruction_score",
    "unfamiliarity",
    "key",
]

# What a row costs in memory, beside its own width.
_LEAST_VALUES_A_ROW = 1000  # a kernel member has a value for each of its centres
_VALUES_AN_OUTPUT = 25  # a forest gathers a value for each tree and output


class Predictor:
    """Runs the model eagerly, since a trace would seldom pay."""

    def __init__(
        self, model: TableAutoencoder, preparation: Preparation, temperature: float
    ) -> None:
        self._model = model
        self._preparation = preparation
        self._temperature = temperature

    @cached_property
    def labeled_rows(self) -> LabeledRows | None:
        """None for a file before format 5."""
        return LabeledRows.from_arrays(self._arrays)

    def outputs(
        self, typed: Typed, rows: np.ndarray, wanted: Sequence[Output]
    ) -> dict[Output, np.ndarray]:
        """Each wanted output, with an entry for each of `rows`."""
        output_values = _VALUES_AN_OUTPUT * self._model.schema.target.shape[0]
        size = rows_at_once(max(self._preparation.width, output_values, _LEAST_VALUES_A_ROW))
        parts: dict[Output, list[np.ndarray]] = {name: [] for name in wanted}
        for x in self._preparation.matrices(typed, rows, size):
            block = padded(x)
            encoded = self._model.encoder(keras.ops.convert_to_tensor(block), training=False)
            for name in wanted:
                values = self._output(name, block, encoded)
                parts[name].append(values[: len(x)].copy())  # a view would keep the whole block
        return {name: np.concatenate(own) for name, own in parts.items()}

    def _output(self, name: Output, x: np.ndarray, encoded: Tensor) -> np.ndarray:
        match name:
            case "prepared":
                return x
            case "codes":
                return to_numpy(encoded)[:, : -x.shape[1]]
            case "prediction":
                return tempered(self._prediction(x, encoded), self._temperature)
            case "uncalibrated":
                return self._prediction(x, encoded)
            case "key":
                return self.labeled_rows.keys_of(x) if self.labeled_rows else x[:, :0]
            case "reconstruction_score":
                return -self._reconstruction_error(x, encoded)
            case "unfamiliarity":
                return self._unfamiliarity(x, encoded)

    def _prediction(self, x: np.ndarray, encoded: Tensor) -> np.ndarray:
        prediction = to_numpy(self._model.head(encoded))
        pseudo_labeled_rows = PseudoLabeledRows.from_arrays(self._arrays)
        if pseudo_labeled_rows is None:
            return prediction
        return pseudo_labeled_rows.capped(x, prediction)

    def _reconstruction_error(self, x: np.ndarray, encoded: Tensor) -> np.ndarray:
        return np.square(to_numpy(self._model.decoder(encoded)) - x).mean(1)

    def _unfamiliarity(self, x: np.ndarray, encoded: Tensor) -> np.ndarray:
        if not self._arrays:  # a file of format 1 has only its reconstruction to go by
            return self._reconstruction_error(x, encoded)
        return Familiarity.from_arrays(self._arrays).unfamiliarity(x)

    @cached_property
    def _arrays(self) -> dict[str, np.ndarray]:
        if self._model.familiar is None:
            return {}
        return self._model.familiar.read()
