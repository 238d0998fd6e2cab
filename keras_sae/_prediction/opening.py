"""From a saved estimator, or a pickle's content, to what it computes with."""

import contextlib
import io
import json
import os
import tempfile
import zipfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from keras_sae import _formats
from keras_sae._prediction.ensembles import FittedEnsemble
from keras_sae._prediction.fitted import Fitted, FittedNetwork
from keras_sae._prediction.record import Record

if TYPE_CHECKING:
    import h5py

    from keras_sae._estimator_model.model import TableAutoencoder

_PARTS = ("encoder", "head", "decoder")  # in the order of `Network.weights`


def of_file(path: str | os.PathLike[str]) -> Fitted:
    """It is read without Keras, which takes seconds to start."""
    import h5py

    content = Path(path).read_bytes()
    with _naming_damage(path), zipfile.ZipFile(io.BytesIO(content)) as archive:
        config = json.loads(archive.read("config.json"))["config"]
        _formats.number_of(config)
        stored_weights = io.BytesIO(archive.read("model.weights.h5"))
    record = _record(config.get("record", "{}"))
    with _naming_damage(path), h5py.File(stored_weights) as file:
        arrays = _named_arrays(config, file)
        if record.is_ensemble:  # the content is held, since the file may be gone when Keras starts
            return FittedEnsemble(record, arrays, partial(_keras_model, content, path))
        return FittedNetwork(record, _network_weights(file), arrays)


def of_state(state: dict[str, Any]) -> Fitted:
    """From what `Fitted.state` gave."""
    if "model" not in state:
        return FittedNetwork(_record(state["record"]), state["weights"], state["summaries"])
    model = state["model"]
    arrays = {} if model.familiar is None else model.familiar.read()
    return FittedEnsemble(_record(model.record), arrays, lambda: model)


def _record(text: str) -> Record:
    if text == "{}":
        raise ValueError("This Keras model was not written by `keras-sae fit` or an estimator.")
    return Record.from_json(text)


def _named_arrays(config: dict[str, Any], file: "h5py.File") -> dict[str, np.ndarray]:
    """Those of the model's layer `familiar`."""
    if not config.get("familiar"):
        return {}
    names = [name for name, _ in config["familiar"]["config"]["shapes"]]
    return {name: np.asarray(file[f"familiar/vars/{place}"]) for place, name in enumerate(names)}


def _network_weights(file: "h5py.File") -> list[np.ndarray]:
    """Keras files a Sequential's layers as dense, dense_1 and so on, whatever their names."""
    weights = []
    for part in _PARTS:
        layers = file[f"{part}/layers"]
        for place in range(len(layers)):
            variables = layers[f"dense_{place}" if place else "dense"]["vars"]
            weights += [np.asarray(variables["0"]), np.asarray(variables["1"])]
    return weights


def _keras_model(content: bytes, path: str | os.PathLike[str]) -> "TableAutoencoder":
    import keras

    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder) / "model.keras"  # Keras minds the ending
        copy.write_bytes(content)
        with _naming_damage(path):
            return keras.saving.load_model(copy)


@contextlib.contextmanager
def _naming_damage(path: str | os.PathLike[str]) -> Iterator[None]:
    try:
        yield
    except _formats.NewerFormatError:
        raise
    except Exception as error:  # each layer of the file has a library with errors of its own
        raise ValueError(f"{path} is damaged, or is not a model that keras-sae wrote.") from error
