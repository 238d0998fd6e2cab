"""What a fitted estimator computes with: its arrays, and a Keras model that is made on demand."""

import io
import json
import os
import tempfile
import threading
import zipfile
from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np

from keras_sae._prediction.formula import Formula
from keras_sae._prediction.record import Record

if TYPE_CHECKING:
    from keras_sae._estimator_model.model import TableAutoencoder

_NO_ESTIMATOR = "This Keras model was not written by `keras-sae fit` or an estimator."


class Fitted:
    """Predicting needs only the record and the arrays, so it starts no Keras backend.

    Args:
        arrays: What the estimator keeps of its training rows, and its formula's.
        make_model: Opens the model, or trains a network that had no vote and assembles it.
    """

    def __init__(
        self,
        record: Record,
        arrays: dict[str, np.ndarray],
        make_model: Callable[[], "TableAutoencoder"],
    ) -> None:
        self.record = record
        self.arrays = arrays
        self._make_model: Callable[[], TableAutoencoder] | None = make_model
        self._model: TableAutoencoder | None = None
        self._lock = threading.Lock()

    @classmethod
    def of_model(cls, model: "TableAutoencoder") -> Self:
        if getattr(model, "record", "{}") == "{}":
            raise ValueError(_NO_ESTIMATOR)
        arrays = {} if model.familiar is None else model.familiar.read()
        fitted = cls(Record.from_json(model.record), arrays, lambda: model)
        fitted._model = model
        return fitted

    @classmethod
    def of_file(cls, path: str | os.PathLike[str]) -> Self:
        """The content is held, since the file may be gone by the time that Keras needs it."""
        content = Path(path).read_bytes()
        open_model = partial(_keras_model, content, path)
        try:
            record, arrays = _without_keras(content)
        except Exception as error:  # each layer of the file has a library with errors of its own
            raise _damage(path) from error
        if arrays is None:
            return cls.of_model(open_model())
        return cls(Record.from_json(record), arrays, open_model)

    @cached_property
    def formula(self) -> Formula | None:
        """None before format 6, and where only Keras can run the network."""
        outline = self.record.formula
        return Formula.from_stored(outline, self.arrays) if outline else None

    def get_model(self) -> "TableAutoencoder":
        with self._lock:
            if self._model is None:
                assert self._make_model is not None
                self._model = self._make_model()
                self._make_model = None  # which holds the training rows, or the file
                self.update_model()
        return self._model

    def update_model(self) -> None:
        """Write the record into the model, if there is one yet: that is what a file holds."""
        if self._model is not None:
            self._model.record = self.record.to_json()
            self._model.set_temperature(self.record.temperature)


def _without_keras(content: bytes) -> tuple[str, dict[str, np.ndarray] | None]:
    """The record, and if it has a formula the weights of the model's layer `familiar`."""
    import h5py

    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        config = json.loads(archive.read("config.json"))["config"]
        record = config.get("record", "{}")
        if not json.loads(record).get("formula"):
            return record, None
        weights = io.BytesIO(archive.read("model.weights.h5"))
    names = [name for name, _ in config["familiar"]["config"]["shapes"]]
    with h5py.File(weights) as file:
        stored = file["familiar/vars"]
        return record, {name: np.asarray(stored[str(place)]) for place, name in enumerate(names)}


def _keras_model(content: bytes, path: str | os.PathLike[str]) -> "TableAutoencoder":
    import keras

    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder) / "model.keras"  # Keras minds the ending
        copy.write_bytes(content)
        try:
            return keras.saving.load_model(copy)
        except Exception as error:
            raise _damage(path) from error


def _damage(path: str | os.PathLike[str]) -> ValueError:
    return ValueError(f"{path} is damaged, or is not a model that keras-sae wrote.")
