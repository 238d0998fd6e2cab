"""New models on a copy of an old one's weights."""

import json
from collections.abc import Sequence
from typing import Any

import keras

from keras_sae._backend import structure
from keras_sae._backend.tensors import to_numpy
from keras_sae._utils import arrays
from keras_sae._utils.arguments import shape_of
from keras_sae.models import _steps, _storage
from keras_sae.objective import task_of


def with_head(model: keras.Model, sizes: dict[str, int | None]) -> keras.Model:
    notes = _notes(model) | {"target": {}, "temperature": 1.0, "gives_logits": False}
    task, width = task_of(sizes)
    head = task and task.head(width, flatten=len(_steps.code_shape(model)) > 1)
    return _copy(model, notes, head=head, task=task)


def with_input_shape(model: keras.Model, input_shape: Sequence[int]) -> keras.Model:
    notes, shape = _notes(model), shape_of("input_shape", input_shape)
    inner = () if isinstance(model._ports, dict) else model._ports.shape
    if not all(len(s) == 2 or (len(s) == 3 and s[2] in (1, 3)) for s in (shape, inner)):
        raise ValueError(
            "Only images can be resized: (height, width), with 1 or 3 channels or none. "
            f"The model takes {inner}. Received: input_shape={input_shape!r}"
        )
    notes["inputs"][0]["origin"] = None
    return _copy(model, notes | {"input_shape": (None, *shape), "inner_shape": inner})


def lean_copy(model: keras.Model) -> keras.Model:
    """The same model, compiled alike, with an optimizer that has not run."""
    twin = _copy(model, _notes(model))
    if model.compiled:
        twin.compile(twin.optimizer, **vars(model._compile_arguments))
    return twin


def untrained_copy(model: keras.Model) -> keras.Model:
    """With the same scaling and frozen layers, and fresh trainable ones."""
    twin = _rebuilt(model, _notes(model) | {"temperature": 1.0})
    learners = (layer for layer in structure.within(twin) if layer.trainable_weights)
    leaves = (layer for layer in learners if not isinstance(layer, keras.Model))
    fresh = {id(w) for layer in leaves if len(structure.within(layer)) == 1 for w in layer.weights}
    for old, new in zip(model.weights, twin.weights, strict=True):
        if not (new.trainable or id(new) in fresh):
            new.assign(to_numpy(old.value))
    optimizer = model.optimizer.from_config(model.optimizer.get_config())
    twin.compile(optimizer, **vars(model._compile_arguments))
    return twin


def _notes(model: keras.Model) -> dict[str, Any]:
    if not model.built:
        raise ValueError("Fit or build the model before you copy its weights.")
    return json.loads(_storage.get_notes(model))


def _rebuilt(model: keras.Model, notes: dict[str, Any], **changes: Any) -> keras.Model:
    # A user's own classes need not be registered for this.
    parts = [*structure.within(model), *model.terms, model._task]
    with keras.saving.custom_object_scope({type(part).__name__: type(part) for part in parts}):
        return model.from_config({**model.get_config(), "notes": json.dumps(notes), **changes})


def _copy(model: keras.Model, notes: dict[str, Any], **changes: Any) -> keras.Model:
    twin = _rebuilt(model, notes, **changes)
    for old, new in zip(_kept(model, changes), _kept(twin, changes), strict=True):
        new.set_weights(old.get_weights())
    if hasattr(model, "spacing"):
        twin.spacing.assign(model.spacing.numpy())
    optimizer = getattr(model, "optimizer", None) or keras.optimizers.Adam()
    twin.compile(optimizer.from_config(optimizer.get_config()))
    return twin


def _kept(model: keras.Model, changes: dict[str, Any]) -> list[keras.Layer]:
    names = ["encoder", "decoder", "kernel", "_feature_scaler", "augmentation", "noise"]
    names += [] if "head" in changes else ["head", "_target_scaler", "clusters"]
    parts = [getattr(model, name, None) for name in names] + arrays.parts(model.scaler)
    return [part for part in parts if part is not None]
