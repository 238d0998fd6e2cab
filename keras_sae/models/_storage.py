"""A model's configuration, as files hold it."""

import json

import keras
import numpy as np

from keras_sae import _formats
from keras_sae._backend import structure
from keras_sae._inputs import Notes
from keras_sae._utils.arguments import Config
from keras_sae.models._interface import Autoencoder
from keras_sae.objective import Task

# The key of a model's notes, in its configuration and among its own variables. They are JSON in
# one string, so that Keras never interprets users' column names.
NOTES = "notes"
# Before format 4, terms' layers did not train. Such a file's optimizer has no place for them.
TRACKS_TERMS = "tracks_terms"
FINE_TUNED = "is_fine_tuned"
_SERIALIZED = (
    "encoder",
    "head",
    "decoder",
    "kernel",
    "reconstruction_loss",
    "task",
    "augmentation",
    "terms",
)


def config_of(model: Autoencoder, task: Task | None, notes: Notes | None) -> Config:
    """The constructor's arguments, and the notes of a built model."""
    serialize = keras.saving.serialize_keras_object
    optional = {
        "augmentation": serialize(model.augmentation),
        "categories": model.categories,
        "missing": model.missing,
        "l2": model.l2,
        "terms": serialize(list(model.terms)),
        NOTES: json.dumps(notes) if notes else None,
    }
    return {
        _formats.KEY: _formats.FORMAT,
        "name": model.name,
        "trainable": model.trainable,
        "dtype": keras.dtype_policies.serialize(model.dtype_policy),
        "encoder": serialize(model.encoder),
        "head": serialize(model.head),
        "decoder": serialize(model.decoder),
        "kernel": serialize(model.kernel),
        "reconstruction_loss": serialize(model.reconstruction_loss),
        "shared_layers": structure.reused_layer_names(model.encoder, model.decoder),
        "task": _serialized_task(task),
        "scaling": model.scaling,
        "reconstruction_weight": model.reconstruction_weight,
        **({} if model.labeled_share is None else {"labeled_share": model.labeled_share}),
        **{name: value for name, value in optional.items() if value},
    }


def read_config(
    config: Config, custom_objects: dict[str, object] | None
) -> tuple[Config, Notes | None]:
    """The inverse of `config_of`: the constructor's arguments, and the notes."""
    arguments = _formats.model_config(config)
    for name in _SERIALIZED:
        stored = arguments.get(name)
        if isinstance(stored, dict | list):
            arguments[name] = keras.saving.deserialize_keras_object(stored, custom_objects)
    shared = arguments.pop("shared_layers")
    if shared:
        encoder = arguments["encoder"]
        arguments["decoder"] = structure.with_layers_of(encoder, arguments["decoder"], shared)
    text = arguments.pop(NOTES, None)
    notes = _formats.model_notes(json.loads(text)) if text else None
    return arguments, notes


def notes_as_array(notes: Notes) -> np.ndarray:
    """For a weights file, which holds nothing but arrays."""
    return np.frombuffer(json.dumps(notes).encode(), "uint8")


def notes_from_array(array: np.typing.ArrayLike | None) -> Notes:
    stored = None if array is None else json.loads(np.asarray(array).tobytes())
    return _formats.model_notes(stored)


def _serialized_task(task: Task | None) -> str | Config | None:
    """Our own tasks go by their names."""
    if task is None:
        return None
    if type(task).__module__.startswith("keras_sae."):
        return task.name
    return keras.saving.serialize_keras_object(task)
