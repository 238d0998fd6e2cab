"""What a fitted estimator stores beside its weights, as JSON in its model."""

import json
import os
import shutil
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import keras
import numpy as np
import pandas as pd

from keras_sae._estimator_model import TableAutoencoder
from keras_sae._tables import Preparation
from keras_sae._utils.pickles import Superseded, keep_importable


@dataclass
class Record:
    """Its fields are the JSON's keys, but for the preparation's `columns` and `writing`.

    Attributes:
        estimator: The class's name.
        named: Whether the training table's columns had names.
        target: The classes and their type, or the mean of the regression targets.
        shares: Of the members.
        scores: On held-out rows.
        file: Whatever `save` was given as metadata.
    """

    estimator: str
    parameters: dict[str, Any]
    named: bool
    preparation: Preparation
    target: dict[str, Any]
    shares: dict[str, float]
    scores: dict[str, float]
    file: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, model: keras.Model) -> Self:
        if not isinstance(model, TableAutoencoder) or model.record == "{}":
            raise ValueError("This Keras model was not written by `keras-sae fit` or an estimator.")
        stored = json.loads(model.record)
        if "arguments" in stored:
            stored["parameters"] = _decoded(stored.pop("arguments"))
            stored["target"]["mark"] = _decoded(stored["target"].get("mark"))
        else:  # format 1
            kinds = stored["parameters"]["column_types"]
            stored["parameters"]["column_types"] = dict(kinds) if kinds else None
            stored["writing"]["delimiter"] = stored.get("file", {}).get("delimiter")
        preparation = Preparation.from_json(stored.pop("columns"), stored.pop("writing"))
        return cls(preparation=preparation, **stored)

    def to_json(self) -> str:
        own = {k: v for k, v in vars(self).items() if k not in ("parameters", "preparation")}
        own["target"] = self.target | {"mark": _encoded(self.target.get("mark"))}
        own["arguments"] = _encoded(self.parameters)
        own |= self.preparation.to_json()
        return json.dumps(own, default=lambda value: value.tolist())


def open_model(path: str | os.PathLike[str]) -> keras.Model:
    with open(path, "rb") as file, tempfile.TemporaryDirectory() as folder:
        with (copy := Path(folder) / "model.keras").open("wb") as sink:  # Keras minds the ending
            shutil.copyfileobj(file, sink)
        try:
            return keras.saving.load_model(copy)
        except Exception as error:  # each layer of the file has a library with errors of its own
            raise ValueError(
                f"{path} is damaged, or is not a model that keras-sae wrote."
            ) from error


def _encoded(value: Any) -> Any:
    """What JSON would change becomes a pair of its kind and its content."""
    if value is None or isinstance(value, str | bool | int | float):
        return value
    if isinstance(value, pd.Timestamp | np.datetime64):
        return ["time", str(value)]
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, np.random.RandomState):
        return ["random", _encoded(value.get_state())]
    if isinstance(value, os.PathLike):
        return ["path", os.fspath(value)]
    if hasattr(value, "items"):
        return ["dict", [[_encoded(key), _encoded(part)] for key, part in value.items()]]
    for kind, types in (
        ("tuple", tuple),
        ("set", set),
        ("list", list | range | np.ndarray | pd.Index),
    ):
        if isinstance(value, types):
            return [kind, list(map(_encoded, value))]
    return None if value is pd.NA else ["keras", keras.saving.serialize_keras_object(value)]


def _decoded(value: Any) -> Any:
    if not isinstance(value, list):
        return value
    kind, content = value
    if kind == "dict":
        return {_decoded(key): _decoded(part) for key, part in content}
    if kind == "random":
        (generator := np.random.RandomState()).set_state(_decoded(content))
        return generator
    if kind in ("tuple", "set", "list"):
        return {"tuple": tuple, "set": set, "list": list}[kind](map(_decoded, content))
    readers: dict[str, Any] = {"time": pd.Timestamp, "path": Path}
    return readers.get(kind, keras.saving.deserialize_keras_object)(content)


keep_importable("keras_sae.tables._preparation", Preparation=Superseded)
keep_importable("keras_sae.tables._columns", Column=Superseded, Part=Superseded)
