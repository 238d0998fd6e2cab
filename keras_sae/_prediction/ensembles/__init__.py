"""How an estimator from before format 7 answers. Its file holds a whole ensemble, and rows.

Nothing here is used by a new fit.
"""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from keras_sae._numerics.neighbors import nearest
from keras_sae._prediction.ensembles.formula import Formula, capped
from keras_sae._prediction.familiarity import Familiarity, Reference
from keras_sae._prediction.fitted import Fitted, padded
from keras_sae._prediction.labeled_rows import LabeledRows
from keras_sae._prediction.record import Record

if TYPE_CHECKING:
    from keras_sae._estimator_model.model import TableAutoencoder

_VALUES_AN_OUTPUT_IN_KERAS = 25  # its forest gathers a value for each tree and output
_NEAREST_ROWS = 4
_SAME_ROW_DISTANCE = 1e-2  # as a fraction of the row's length


class FittedEnsemble(Fitted):
    """It predicts by its formula if it has one. All else runs in Keras.

    Args:
        arrays: What it keeps of its training rows, and its formula's. Format 1 has none.
    """

    def __init__(
        self,
        record: Record,
        arrays: Mapping[str, np.ndarray],
        open_model: Callable[[], "TableAutoencoder"],
    ) -> None:
        super().__init__(record)
        self._arrays = arrays
        self._open_model = open_model
        self._formula = Formula.from_stored(record.formula, arrays) if record.formula else None

    def prediction(self, x: np.ndarray) -> np.ndarray:
        prediction = self._formula.predict(x) if self._formula else self._through_keras(x, "head")
        if "taught_keys" not in self._arrays or not len(x):
            return prediction
        return capped(prediction, x, self._arrays)

    def codes(self, x: np.ndarray) -> np.ndarray:
        """Its encoder gives the network's codes, and then the row."""
        return self._through_keras(x)[:, : -x.shape[1]].copy()  # a view would keep the rows

    def reconstruction(self, x: np.ndarray) -> np.ndarray:
        return self._through_keras(x, "decoder")

    def unfamiliarity(self, x: np.ndarray) -> np.ndarray:
        if not self._arrays:
            return self.reconstruction_error(x)
        familiarity = Familiarity.from_arrays(self._arrays, _TrainingRows)
        return familiarity.unfamiliarity(padded(x))[: len(x)]

    def is_unfamiliar(self, x: np.ndarray) -> np.ndarray:
        if not self._arrays:  # the reconstruction's error has no usual size
            return np.zeros(len(x), bool)
        familiarity = Familiarity.from_arrays(self._arrays, _TrainingRows)
        return familiarity.is_unfamiliar(padded(x))[: len(x)]

    @cached_property
    def labeled_rows(self) -> LabeledRows | None:
        arrays = self._arrays
        if "labeled_keys" not in arrays:
            return None
        return LabeledRows.of_keys(
            arrays["labeled_keys"],
            arrays["labeled_counts"],
            arrays["labeled_axes"],
            float(arrays["labeled_tolerance"]),
            bool(arrays["labeled_are_often_equal"]),
        )

    @property
    def values_a_row(self) -> int:
        in_keras = 0 if self._formula else _VALUES_AN_OUTPUT_IN_KERAS * self.record.outputs
        return max(super().values_a_row, in_keras)

    def model_to_save(self) -> "TableAutoencoder":
        return self.get_model()

    def state(self) -> dict[str, Any]:
        return {"model": self.get_model()}

    def _make_model(self) -> "TableAutoencoder":
        return self._open_model()

    def _through_keras(self, x: np.ndarray, part: str | None = None) -> np.ndarray:
        """Through the encoder, and then this part. Eagerly, since a trace would seldom pay."""
        import keras

        from keras_sae._backend.tensors import to_numpy

        model = self.get_model()
        values = model.encoder(keras.ops.convert_to_tensor(padded(x)), training=False)
        if part:
            values = getattr(model, part)(values)
        return to_numpy(values)[: len(x)]


class _TrainingRows(Reference):
    """Its nodes are rows, and a row is not made familiar by itself."""

    def surroundings(self, z: np.ndarray, own: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        indices, distances = nearest(z, self.nodes, _NEAREST_ROWS + 1)
        is_node = distances[:, :1] < _SAME_ROW_DISTANCE * np.linalg.norm(z, axis=1, keepdims=True)
        indices = np.where(is_node, indices[:, 1:], indices[:, :-1])
        distances = np.where(is_node, distances[:, 1:], distances[:, :-1])
        return distances.mean(1), self.reach[indices].mean(1)
