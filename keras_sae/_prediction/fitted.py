"""What a fitted estimator computes with: its record, its network, and summaries of its rows."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from keras_sae._prediction.familiarity import Familiarity
from keras_sae._prediction.labeled_rows import LabeledRows
from keras_sae._prediction.network import Network
from keras_sae._prediction.record import Record

if TYPE_CHECKING:
    from keras_sae._estimator_model.model import TableAutoencoder

# What a row costs in memory, beside its own width: a float64 for each summary, or for each centre
# of an ensemble's member, and several such arrays at once.
_LEAST_VALUES_A_ROW = 4000
_VALUES_AN_OUTPUT = 4

_ROW_MULTIPLE = 64  # in whole multiples, a row rounds the same way wherever it stands
# These bound the memory of a block.
_MOST_ROWS = 8192
_MOST_VALUES = 2**22


class Fitted(ABC):
    """Its methods take a block of prepared rows, and return float32."""

    def __init__(self, record: Record) -> None:
        self.record = record
        self._model: TableAutoencoder | None = None
        self._lock = threading.Lock()

    @abstractmethod
    def prediction(self, x: np.ndarray) -> np.ndarray:
        """Probabilities before `calibrate`'s temperature, or targets less their mean."""

    @abstractmethod
    def codes(self, x: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def reconstruction(self, x: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def unfamiliarity(self, x: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def is_unfamiliar(self, x: np.ndarray) -> np.ndarray:
        """A mask."""

    @property
    @abstractmethod
    def labeled_rows(self) -> LabeledRows | None:
        """None if the file did not store them."""

    @abstractmethod
    def model_to_save(self) -> "TableAutoencoder": ...

    @abstractmethod
    def state(self) -> dict[str, Any]:
        """For a pickle, and `opening.of_state`. It names none of our private classes."""

    @abstractmethod
    def _make_model(self) -> "TableAutoencoder": ...

    @property
    def values_a_row(self) -> int:
        """How many a row takes up while it is worked on."""
        for_outputs = _VALUES_AN_OUTPUT * self.record.outputs
        return max(self.record.preparation.width, for_outputs, _LEAST_VALUES_A_ROW)

    def reconstruction_error(self, x: np.ndarray) -> np.ndarray:
        return np.square(self.reconstruction(x) - x).mean(1)

    def get_model(self) -> "TableAutoencoder":
        """It is made on first use, since that starts a Keras backend."""
        with self._lock:
            if self._model is None:
                self._model = self._with_record(self._make_model())
        return self._model

    def update_model(self) -> None:
        """After a change of the record."""
        if self._model is not None:
            self._with_record(self._model)

    def _with_record(self, model: "TableAutoencoder") -> "TableAutoencoder":
        model.set_record(self.record.to_json(), self.record.temperature)
        return model


class FittedNetwork(Fitted):
    """One supervised autoencoder, which runs in NumPy.

    Args:
        weights: As `Network.weights` lists them.
        summaries: The arrays of a `Familiarity`.
    """

    def __init__(
        self, record: Record, weights: list[np.ndarray], summaries: Mapping[str, np.ndarray]
    ) -> None:
        super().__init__(record)
        self._weights = [weight.astype("float32") for weight in weights]
        self._summaries = dict(summaries)
        # In float64, a row gets the same answer whichever rows stand beside it.
        precise = [weight.astype(float) for weight in self._weights]
        self.network = Network.of_weights(record.task, precise)

    def prediction(self, x: np.ndarray) -> np.ndarray:
        prediction = self.network.prediction(x)
        if self.record.task == "regression":
            prediction *= self.record.target["spread"]
        return prediction.astype("float32")

    def codes(self, x: np.ndarray) -> np.ndarray:
        return self.network.codes(x).astype("float32")

    def reconstruction(self, x: np.ndarray) -> np.ndarray:
        return self.network.reconstruction(x).astype("float32")

    def unfamiliarity(self, x: np.ndarray) -> np.ndarray:
        return Familiarity.from_arrays(self._summaries).unfamiliarity(padded(x))[: len(x)]

    def is_unfamiliar(self, x: np.ndarray) -> np.ndarray:
        return Familiarity.from_arrays(self._summaries).is_unfamiliar(padded(x))[: len(x)]

    @cached_property
    def labeled_rows(self) -> LabeledRows:
        return LabeledRows.from_json(self.record.labeled_rows, self.record.preparation.width)

    def model_to_save(self) -> "TableAutoencoder":
        """A fresh one, since the user may have trained the one that `get_model` gave."""
        return self._with_record(self._make_model())

    def state(self) -> dict[str, Any]:
        record = self.record.to_json()
        return {"record": record, "weights": self._weights, "summaries": self._summaries}

    def _make_model(self) -> "TableAutoencoder":
        from keras_sae._estimator_model.model import of_weights

        task = self.record.task
        target = self.record.target
        units = (target["center"], target["spread"]) if task == "regression" else None
        return of_weights(task, self._weights, self._summaries, units)


def rows_at_once(values_a_row: int) -> int:
    multiples = _MOST_VALUES // values_a_row // _ROW_MULTIPLE
    return int(np.clip(multiples * _ROW_MULTIPLE, _ROW_MULTIPLE, _MOST_ROWS))


def padded(x: np.ndarray) -> np.ndarray:
    """Filled up with rows of zeros to a whole multiple, and never empty."""
    missing = -len(x) % _ROW_MULTIPLE if len(x) else _ROW_MULTIPLE
    return np.pad(x, [(0, missing), (0, 0)])
