"""An estimator's `model_`, and the layer in which it stores plain arrays."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, Self

import keras
import numpy as np

from keras_sae._estimator_model import precise
from keras_sae._utils.arguments import Shape
from keras_sae.models import SupervisedAutoencoder


@keras.saving.register_keras_serializable(package="keras_sae")
class Arrays(keras.layers.Layer):
    """Named arrays, stored as weights."""

    def __init__(self, shapes: Sequence[tuple[str, Shape]], **kwargs: Any) -> None:
        kwargs.setdefault("dtype", "float32")
        super().__init__(**kwargs)
        self._shapes = json.dumps(shapes)  # as a string, which Keras does not track
        for name, shape in shapes:
            self.add_weight(shape, "zeros", trainable=False, name=name)
        self.built = True

    @classmethod
    def of(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        layer = cls([(name, array.shape) for name, array in arrays.items()])
        layer.set_weights(list(arrays.values()))
        return layer

    def read(self) -> dict[str, np.ndarray]:
        return {weight.name: keras.ops.convert_to_numpy(weight) for weight in self.weights}

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "shapes": json.loads(self._shapes)}


@keras.saving.register_keras_serializable(package="keras_sae")
class TableAutoencoder(SupervisedAutoencoder):
    """Takes prepared rows. Its code is the network's, and then the row itself: the shortcut.

    Args:
        record: The estimator's JSON, as one string, so that Keras never interprets users' text.
        familiar: What the estimator keeps of its training rows.
    """

    def __init__(
        self, *parts: keras.Layer, record: str = "{}", familiar: Arrays | None = None, **kwargs: Any
    ) -> None:
        super().__init__(*parts, **kwargs)
        self.record = record
        self.familiar = familiar

    def set_temperature(self, temperature: float) -> None:
        """The one that the estimator's `calibrate` found, so that an export has it too."""
        if temperature != self._pipeline.temperature:
            self._set_notes({**self._pipeline.get_notes(), "temperature": temperature})

    def get_config(self) -> dict[str, Any]:
        familiar = keras.saving.serialize_keras_object(self.familiar)
        return {**super().get_config(), "record": self.record, "familiar": familiar}

    @classmethod
    def from_config(
        cls, config: dict[str, Any], custom_objects: dict[str, Any] | None = None
    ) -> Self:
        if "familiar" not in config:
            _use_precise_layers(config["head"])
        familiar = keras.saving.deserialize_keras_object(config.get("familiar"))
        return super().from_config({**config, "familiar": familiar}, custom_objects)


def _use_precise_layers(head: dict[str, Any]) -> None:
    """Upgrade the configuration of a head of format 1, which has the plain ones."""
    for layer in head["config"]["layers"]:
        name = layer["class_name"]
        if name in ("Dense", "GaussianKernel"):
            layer["module"] = precise.__name__
            layer["registered_name"] = f"keras_sae>Precise{name}"
