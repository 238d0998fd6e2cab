"""New models on a copy of an old one's configuration and weights."""

import json
from collections.abc import Sequence
from typing import Any, TypeVar

import keras

from keras_sae._backend import structure
from keras_sae._backend.tensors import to_numpy
from keras_sae._inputs import Notes, symbolic
from keras_sae._utils import arrays
from keras_sae.models._interface import Autoencoder, CompileArguments
from keras_sae.models._storage import NOTES

Model = TypeVar("Model", bound=Autoencoder)


def rebuilt(model: Model, notes: Notes, **changes: Any) -> Model:
    """A model with fresh weights, these notes, and these changes to the constructor's arguments."""
    # A user's own classes need not be registered for this.
    parts = [*structure.all_layers(model), *model.terms, model.schema.task]
    with keras.saving.custom_object_scope({type(part).__name__: type(part) for part in parts}):
        return model.from_config({**model.get_config(), NOTES: json.dumps(notes), **changes})


def body_weights(model: Autoencoder, head_layers: Sequence[keras.Layer]) -> list[keras.Variable]:
    """Every weight but those that belong to the head alone, whoever added it to the model."""
    # Part by part, since a layer that two of them share may be two layers in a copy.
    in_parts = [*model.encoder.weights, *model.decoder.weights]
    listed = {id(weight) for weight in [*in_parts, *weights_of(head_layers)]}
    return [*in_parts, *(weight for weight in model.weights if id(weight) not in listed)]


def weights_of(layers: Sequence[keras.Layer]) -> list[keras.Variable]:
    return [weight for layer in layers for weight in layer.weights]


def build_late_layers(model: Autoencoder) -> None:
    """A subclass's layer may get its weights only when the model is first called."""
    shapes = arrays.map_inputs(lambda field: field.shape, model.schema.inputs)
    model(symbolic(shapes, model.variable_dtype))


def assign(sources: list[keras.Variable], targets: list[keras.Variable]) -> None:
    for source, target in zip(sources, targets, strict=True):
        target.assign(source.numpy())


def fresh_optimizer(model: Autoencoder) -> keras.Optimizer:
    """Like the model's, but one that has not run."""
    optimizer = getattr(model, "optimizer", None) or keras.optimizers.Adam()
    return optimizer.from_config(optimizer.get_config())


def untrained_copy(model: Model, notes: Notes, arguments: CompileArguments) -> Model:
    """With the same scaling and frozen layers, and fresh trainable ones."""
    copy = rebuilt(model, {**notes, "temperature": 1.0})
    # What a trainable layer keeps beside its weights, such as moving statistics, starts afresh too.
    trained_layers = [layer for layer in structure.all_layers(copy) if _is_trainable_leaf(layer)]
    fresh = {id(weight) for weight in weights_of(trained_layers)}
    for old, new in zip(model.weights, copy.weights, strict=True):
        if not (new.trainable or id(new) in fresh):
            new.assign(to_numpy(old.value))
    copy.compile(fresh_optimizer(model), **vars(arguments))
    return copy


def _is_trainable_leaf(layer: keras.Layer) -> bool:
    is_leaf = not isinstance(layer, keras.Model) and len(structure.all_layers(layer)) == 1
    return is_leaf and bool(layer.trainable_weights)
