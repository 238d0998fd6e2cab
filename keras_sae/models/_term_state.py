"""The variables of the user's terms, which a model trains and saves with its own."""

import inspect
from collections.abc import MutableMapping
from typing import Any

import keras
import numpy as np

from keras_sae._backend import structure
from keras_sae._utils import arrays
from keras_sae._utils.warnings import warn
from keras_sae.models._loss import trial_step
from keras_sae.models._network import Network
from keras_sae.objective import Term, has_classes

_STATEFUL = (keras.Layer, keras.Variable, keras.random.SeedGenerator)
_ATTACHED = "_has_a_model"  # an attribute of a term whose state is some model's
_TRIAL_ROWS = 2


class TermState(keras.layers.Layer):
    """Tracks the variables, and not the layers that they are in, so a file holds one flat list."""

    def __init__(self, variables: list[keras.Variable], supports_jit: bool) -> None:
        super().__init__(name="term_state")
        self.held = variables
        self.supports_jit = supports_jit
        self.built = True

    def save_own_variables(self, store: MutableMapping[str, Any]) -> None:
        for index, variable in enumerate(self.held):
            store[str(index)] = variable

    def load_own_variables(self, store: MutableMapping[str, Any]) -> None:
        if len(store.keys()):  # before format 4, a file has none
            for index, variable in enumerate(self.held):
                variable.assign(store[str(index)])


def unshared(term: Term) -> Term:
    """The term; or a fresh one like it, if its state is another model's and its config is whole."""
    if not vars(term).get(_ATTACHED):
        return term
    config = term.get_config()
    if set(inspect.signature(type(term)).parameters) <= {*config, "kwargs"}:
        return term.from_config(config)
    return term


def attach(network: Network) -> TermState | None:
    """Let the terms of a built model make their state. None if they have none."""
    model = network.model
    terms = model.terms
    for term in terms:
        term.attach(model)
    known = {id(variable) for variable in model.variables}
    if any(not layer.built for term in terms for layer in _layers_of(term)):
        _run_once(network)
    variables = []
    for term in terms:
        _warn_of_held_models(term)
        for variable in _variables_of(term):
            if id(variable) not in known:
                known.add(id(variable))
                variables.append(variable)
                vars(term)[_ATTACHED] = True
    layers = [
        part for t in terms for layer in _layers_of(t) for part in structure.all_layers(layer)
    ]
    supports_jit = all(layer.supports_jit for layer in layers)
    return TermState(variables, supports_jit) if variables else None


def _warn_of_held_models(term: Term) -> None:
    for layer in _layers_of(term):
        if getattr(layer, "compiled", False) and layer.trainable_weights:
            warn(
                f"The term {term.name!r} holds the model {layer.name!r}, which now trains with "
                "this one. If it is a teacher, set its `trainable` to False."
            )


def _held_by(term: Term) -> list[Any]:
    """In its attributes, or in lists, tuples and dicts of those."""
    return [value for value in keras.tree.flatten(vars(term)) if isinstance(value, _STATEFUL)]


def _layers_of(term: Term) -> list[keras.Layer]:
    return [value for value in _held_by(term) if isinstance(value, keras.Layer)]


def _variables_of(term: Term) -> list[keras.Variable]:
    variables = []
    for value in _held_by(term):
        if isinstance(value, keras.Layer):
            variables += value.variables
        elif isinstance(value, keras.Variable):
            variables.append(value)
        else:
            variables.append(value.state)
    return variables


def _run_once(network: Network) -> None:
    """On rows of zeros, so that the terms' layers are built before the optimizer is."""
    schema = network.pipeline.schema()
    x = arrays.map_inputs(lambda field: keras.ops.zeros((_TRIAL_ROWS, *field.shape)), schema.inputs)
    labels = None
    if schema.task:
        label_shape = () if has_classes(schema.task) else schema.target.shape
        labels = keras.ops.convert_to_tensor(np.zeros((_TRIAL_ROWS, *label_shape), "float32"))
    with keras.StatelessScope():  # nothing that they update is kept
        step = trial_step(network, x, labels)
        for term in network.model.terms:
            if labels is not None or not term.needs_labels:
                term(step)
