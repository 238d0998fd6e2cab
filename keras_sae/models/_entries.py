"""A zoo entry, or any other trained autoencoder, as the encoder of a new model."""

import os
from typing import Any, NamedTuple, TypeGuard

import keras
from keras import layers

from keras_sae import _zoo
from keras_sae._backend import structure
from keras_sae._inputs import Shapes
from keras_sae._utils import arrays
from keras_sae._utils.arguments import FilePath
from keras_sae.layers import RandomTimeWarp, RandomWarp
from keras_sae.models import _series
from keras_sae.models._supervised_autoencoder import (
    SupervisedAutoencoder,
    lean_copy,
    note_pretrained,
)

# The builder's own learning rate would erase what an entry knows.
_RATE = 5e-4
_SERIES_RATE = 3e-5
_SERIES_HEAD_RATE = 1e-3


class Parts(NamedTuple):
    """What a new model takes from an entry, and the builder's options that suit it."""

    encoder: keras.Layer
    decoder: keras.Layer | None
    before_head: list[keras.Layer]
    options: dict[str, Any]


def opened_entry(name: FilePath, revision: str | None = None) -> SupervisedAutoencoder:
    """The model of the entry that `zoo.load` knows by this name."""
    model = _zoo.opened(name, revision)
    if not isinstance(model, SupervisedAutoencoder):
        raise ValueError(
            f"{os.fspath(name)} holds a {type(model).__name__}, which is no zoo entry."
        )
    if not model.takes_raw_rows:
        raise ValueError(
            f"{os.fspath(name)} holds an estimator's model, which would answer raw rows wrongly. "
            "Open its model.keras with `estimators.load`, or to give it prepared rows with "
            "`keras.saving.load_model`."
        )
    return model


def parts_of(encoder: object, shapes: Shapes) -> Parts | None:
    """Copied from the entry that `encoder` is or names. None if it is anything else."""
    if not is_entry(encoder):
        return None
    entry = (
        lean_copy(encoder) if isinstance(encoder, SupervisedAutoencoder) else opened_entry(encoder)
    )
    entry = _for_shapes(entry, shapes)
    return _of_series(entry) if _series.is_series_encoder(entry.encoder) else _of(entry, shapes)


def is_entry(encoder: object) -> TypeGuard[SupervisedAutoencoder | FilePath]:
    if isinstance(encoder, str | os.PathLike):
        return encoder not in ("conv", "conv1d") and _zoo.is_entry(encoder)
    return isinstance(encoder, SupervisedAutoencoder)


def _for_shapes(entry: SupervisedAutoencoder, shapes: Shapes) -> SupervisedAutoencoder:
    own_shapes = arrays.map_inputs(lambda field: field.shape, entry.schema.inputs)
    if own_shapes == shapes:
        return entry
    if isinstance(shapes, dict) or isinstance(own_shapes, dict):
        raise ValueError(f"This encoder takes {own_shapes}. Received: input_shape={shapes}")
    return entry.with_head().with_input_shape(shapes)


def _of(entry: SupervisedAutoencoder, shapes: Shapes) -> Parts:
    """The encoder stays behind the entry's own scaling."""
    if isinstance(shapes, dict):
        inputs = {name: keras.Input(shape, name=name) for name, shape in shapes.items()}
    else:
        inputs = keras.Input(shapes)
    # This layer changes nothing, but tells the new model to hand on raw values.
    raw = arrays.map_inputs(lambda x: layers.Rescaling(1.0)(x), inputs)
    # The new decoder starts at random, and its loss would pull the codes apart.
    options = {"learning_rate": _RATE, "reconstruction_weight": 0, "categories": entry.categories}
    if any(isinstance(layer, layers.Conv2D) for layer in structure.all_layers(entry.encoder)):
        options["augmentation"] = RandomWarp()
    return Parts(keras.Model(inputs, entry.encode(raw)), None, [], options)


def _of_series(entry: SupervisedAutoencoder) -> Parts:
    """It takes values in any unit, and its decoder gives them back in that unit."""
    # Standardised codes are magnified, so that the head learns faster than the filters.
    before_head = [
        layers.BatchNormalization(center=False, scale=False, epsilon=1e-5),
        layers.Rescaling(_SERIES_HEAD_RATE / _SERIES_RATE),
    ]
    # The codes bear warps already, and resampling blurs what they tell of fine detail.
    mirror = RandomTimeWarp(0, shift=0, gain=0)
    options = {"learning_rate": _SERIES_RATE, "scaling": "pooled", "augmentation": mirror}
    return Parts(entry.encoder, entry.decoder, before_head, options)


def blank_head(model: SupervisedAutoencoder) -> None:
    """Random weights would disturb the encoder at first, and few labels would never undo them."""
    if model.head is not None:
        kernel = next(w for w in reversed(model.head.trainable_weights) if len(w.shape) > 1)
        kernel.assign(keras.ops.zeros(kernel.shape))
        note_pretrained(model)
