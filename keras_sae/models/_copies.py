"""New models on a copy of an old one's configuration and weights."""

import json
from collections.abc import Sequence
from typing import Any, TypeVar

import keras
import numpy as np

from keras_sae._backend import keras_compat, structure
from keras_sae._inputs import Notes
from keras_sae.models._interface import Autoencoder, CompileArguments
from keras_sae.models._storage import NOTES
from keras_sae.models._term_state import TermState

Model = TypeVar("Model", bound=Autoencoder)


def rebuilt(model: Model, notes: Notes, **changes: Any) -> Model:
    """A model with fresh weights, these notes, and these changes to the constructor's arguments."""
    # A user's own classes need not be registered for this.
    parts = [*structure.all_layers(model), *model.terms, model.schema.task]
    # Keras's are left out, since some have the name of an operation, as `Multiply` does.
    classes = [type(part) for part in parts if not type(part).__module__.startswith("keras.")]
    with keras.saving.custom_object_scope({cls.__name__: cls for cls in classes}):
        return model.from_config({**model.get_config(), NOTES: json.dumps(notes), **changes})


def other_layers(model: Autoencoder, head_layers: Sequence[keras.Layer]) -> list[keras.Layer]:
    """The model's layers but those of its head, whoever added them, in the order of adding."""
    skipped = {id(layer) for layer in head_layers}
    layers = keras_compat.sublayers(model, recursive=False)
    return [layer for layer in layers if id(layer) not in skipped]


def own_weights(model: Autoencoder) -> list[keras.Variable]:
    """Those that are in none of the model's layers."""
    in_layers = {id(weight) for weight in weights_of(other_layers(model, ()))}
    return [weight for weight in model.weights if id(weight) not in in_layers]


def weights_of(layers: Sequence[keras.Layer]) -> list[keras.Variable]:
    return [weight for layer in layers for weight in layer.weights]


def copy_layers(sources: Sequence[keras.Layer], targets: Sequence[keras.Layer]) -> None:
    """Pair them by position: one class adds its layers in one order."""
    for source, target in zip(sources, targets, strict=False):  # a step may have added more
        build_config = source.get_build_config()
        if build_config and not target.built:  # as if it is first called in the loss
            target.build_from_config(build_config)
        copy_weights(source.weights, target.weights)


def copy_weights(sources: Sequence[keras.Variable], targets: Sequence[keras.Variable]) -> None:
    """A weight whose shape follows the head or the input, and has changed, stays fresh."""
    for source, target in zip(sources, targets, strict=False):
        if tuple(source.shape) == tuple(target.shape):
            target.assign(source.numpy())


def fresh_optimizer(model: Autoencoder) -> keras.Optimizer:
    """Like the model's, but one that has not run."""
    optimizer = getattr(model, "optimizer", None) or keras.optimizers.Adam()
    return optimizer.from_config(optimizer.get_config())


def starting_copy(
    model: Model,
    notes: Notes,
    arguments: CompileArguments,
    start: Sequence[np.ndarray] | None,
    changes: dict[str, Any],
) -> Model:
    """With the weights `start`; or else the same scaling and frozen layers, and fresh others."""
    copy = rebuilt(model, {**notes, "temperature": 1.0}, **changes)
    # What a trainable layer keeps beside its weights, such as moving statistics, starts afresh too.
    trained_layers = [layer for layer in structure.all_layers(copy) if _is_trainable_leaf(layer)]
    states = [layer for layer in structure.all_layers(copy) if isinstance(layer, TermState)]
    fresh = {id(weight) for weight in weights_of(trained_layers + states)}
    # The terms' state comes last, and a copy without the terms lacks it.
    for value, new in zip(start or model.get_weights(), copy.weights, strict=False):
        if start or not (new.trainable or id(new) in fresh):
            new.assign(np.array(value))
    copy.compile(fresh_optimizer(model), **vars(arguments))
    return copy


def _is_trainable_leaf(layer: keras.Layer) -> bool:
    is_leaf = not isinstance(layer, keras.Model) and len(structure.all_layers(layer)) == 1
    return is_leaf and bool(layer.trainable_weights)
