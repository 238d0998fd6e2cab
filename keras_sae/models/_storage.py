"""A model's configuration, and its notes: what it has learnt that is not a weight."""

import dataclasses
import json
from typing import Any

import keras

from keras_sae._backend import structure
from keras_sae._utils import arrays

_OBJECTS = ("encoder", "head", "decoder", "kernel", "reconstruction_loss")
NOTES = "notes"


def get_config(model: keras.Model) -> dict[str, Any]:
    serialize = keras.saving.serialize_keras_object
    is_named = not model._task or type(model._task).__module__.startswith("keras_sae.")
    optional = {
        "augmentation": serialize(model.augmentation),
        "categories": model.categories,
        "l2": model.l2,
        "terms": serialize(list(model.terms)),
        NOTES: model._ports is not None and get_notes(model),
    }
    return {
        "name": model.name,
        "trainable": model.trainable,
        "dtype": keras.dtype_policies.serialize(model.dtype_policy),
        **{name: serialize(getattr(model, name)) for name in _OBJECTS},
        "shared_layers": structure.shared_names(model.encoder, model.decoder),
        "task": model.task if is_named else serialize(model._task),
        "scaling": model.scaling,
        "reconstruction_weight": model.reconstruction_weight,
        "labeled_share": model.labeled_share,
        **{name: value for name, value in optional.items() if value},
    }


def from_config(cls: Any, config: dict[str, Any], custom_objects: Any) -> Any:
    objects = {
        name: keras.saving.deserialize_keras_object(config[name], custom_objects)
        for name in (*_OBJECTS, "task", "augmentation", "terms")
        if isinstance(config.get(name), dict | list)
    }
    config = {**config, **objects}
    if names := config.pop("shared_layers"):
        config["decoder"] = structure.with_layers_of(config["encoder"], config["decoder"], names)
    notes = config.pop(NOTES, None)
    model = cls(**config)
    if notes:
        notes = json.loads(notes)
        model._inner_shape = notes["inner_shape"] and tuple(notes["inner_shape"])
        model.build(notes["input_shape"])
        set_notes(model, notes)
    return model


def get_notes(model: keras.Model) -> str:
    """As JSON in one string, so that Keras never interprets users' column names."""
    return json.dumps(
        {
            **(model.get_build_config() or {}),
            "inner_shape": model._inner_shape,
            "inputs": [port.get_notes() for port in arrays.parts(model._ports)],
            "target": model._target.get_notes() if model._target else {},
            "temperature": model._temperature,
            "gives_logits": bool(model._task and model._task.gives_logits),
            "embedder": model._embedder and dataclasses.asdict(model._embedder),
        }
    )


def set_notes(model: keras.Model, notes: dict[str, Any]) -> None:
    ports = arrays.parts(model._ports)
    for port, own in zip(ports, notes.get("inputs", [{}] * len(ports)), strict=True):
        port.set_notes(own)
    if model._target:
        model._target.set_notes(notes.get("target", {}))
    if model._task:
        model._task.gives_logits = notes.get("gives_logits", False)
    if notes.get("embedder"):
        from keras_sae._embedding import Embedder

        model._embedder = Embedder(**notes["embedder"])
    if model._temperature != (temperature := notes.get("temperature", 1.0)) or not notes:
        model._temperature = temperature
        model._trainer.forget_traces()
