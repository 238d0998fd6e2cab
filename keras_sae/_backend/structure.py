"""Looking inside the layers that users hand us."""

from collections.abc import Callable, Iterator, Mapping

import keras
from keras import layers

from keras_sae._backend import keras_compat
from keras_sae._backend.base_layers import PassThroughLayer, RowWiseLayer
from keras_sae._utils.arguments import Tensor

_ROW_WISE = (
    layers.Activation,
    layers.Dense,
    layers.Flatten,
    layers.Identity,
    layers.LayerNormalization,
    layers.ReLU,
    layers.Reshape,
)
_TAKE_IDS = (
    layers.CategoryEncoding,
    layers.Embedding,
    layers.HashedCrossing,
    layers.Hashing,
    layers.IntegerLookup,
)
_TAKE_RAW_VALUES = (
    layers.Discretization,
    layers.MelSpectrogram,
    layers.Normalization,
    layers.Rescaling,
)


def is_row_wise(layer: keras.Layer) -> bool:
    """Whether its output for a row is that row's alone, and alike in training and in inference."""
    return type(layer) in _ROW_WISE or RowWiseLayer in type(layer).__bases__


def all_layers(layer: keras.Layer) -> list[keras.Layer]:
    """The layer, and every layer in it."""
    return [layer, *keras_compat.sublayers(layer)]


def chain(layer: keras.Layer) -> Iterator[keras.Layer]:
    """The layers that run one after another; any other kind of model is one link."""
    if isinstance(layer, keras.Sequential):
        for part in layer.layers:
            yield from chain(part)
    elif isinstance(layer, PassThroughLayer):
        yield from chain(layer.layer)
    else:
        yield layer


def leaves(layer: keras.Layer) -> Iterator[keras.Layer]:
    """Like `chain`, but also opens Functional models."""
    for link in chain(layer):
        if not isinstance(link, keras.Function):
            yield link
            continue
        for part in link.operations:
            if isinstance(part, keras.Layer) and not isinstance(part, layers.InputLayer):
                yield from leaves(part)


def reused_layer_names(owner: keras.Layer, other: keras.Layer) -> list[str]:
    """The names of the owner's layers that `other` uses too."""
    owned = {id(leaf) for leaf in leaves(owner)}
    return [leaf.name for leaf in leaves(other) if id(leaf) in owned]


def with_layers_of(owner: keras.Layer, other: keras.Layer, names: list[str]) -> keras.Layer:
    """Rebuild `other` around the owner's layers of these names: serialising makes two of each."""
    owned = {leaf.name: leaf for leaf in leaves(owner) if leaf.name in names}
    if not isinstance(other, keras.Sequential | keras.Function):
        return owned.get(other.name, other)
    return keras.models.clone_model(
        other, clone_function=lambda layer: owned.get(layer.name, layer), recursive=True
    )


def trace(layer: keras.Layer, inputs: keras.KerasTensor) -> Tensor:
    """Build a layer, if need be, and return a symbolic output."""
    return layer(keras.KerasTensor((None, *inputs.shape[1:]), inputs.dtype))


def input_layers(layer: keras.Layer, name: str | None = None) -> list[keras.Layer]:
    """The layers that meet an input, `name` in a dict, up to the first that have weights."""
    met: list[keras.Layer] = []
    _follow_input(layer, name, met)
    return met


def _follow_input(layer: keras.Layer, name: str | None, met: list[keras.Layer]) -> bool:
    """Add the layers that meet the input to `met`. Return whether it comes out unweighted."""
    if isinstance(layer, keras.Function):
        return _follow_input_in_graph(layer, name, met)
    if isinstance(layer, keras.Sequential):
        return all(_follow_input(part, None, met) for part in layer.layers)
    met.append(layer)
    parts = keras_compat.sublayers(layer, recursive=False)
    if not parts:
        return not layer.weights
    # Of a subclass, only the order in which it made its layers is known.
    return all(_follow_input(part, name, met) for part in parts)


def _follow_input_in_graph(model: keras.Function, name: str | None, met: list[keras.Layer]) -> bool:
    """`_follow_input` for a Functional model, where the input may take several paths."""
    if name is not None and isinstance(model.input, dict):
        unweighted = {id(model.input[name])}
    else:
        unweighted = set(map(id, model.inputs))
    for operation, inputs, outputs in keras_compat.calls(model):
        if unweighted.isdisjoint(map(id, inputs)):
            continue
        if not isinstance(operation, keras.Layer) or _follow_input(operation, None, met):
            unweighted.update(map(id, outputs))
    return not unweighted.isdisjoint(map(id, model.outputs))


def without_effects(
    layer: keras.Layer, stand_ins: Mapping[int, Tensor] | None = None, training: bool = False
) -> Callable[[Tensor], Tensor]:
    """The layer as a pure function: it updates nothing and adds no loss.

    `stand_ins` has other values for weights, by their `id`. With `training`, every call draws the
    same dropout mask, since no seed moves on.
    """
    values = {}
    for variable in layer.variables:
        if variable.trainable:
            values[id(variable)] = variable.value
        else:  # state, which a later training pass may update in place
            values[id(variable)] = keras.ops.copy(variable.value)
    values.update(stand_ins or {})

    def function(x: Tensor) -> Tensor:
        state = [(variable, values[id(variable)]) for variable in layer.variables]
        with keras.StatelessScope(state):
            return layer(x, training=training)

    return function


def batch_norms(layer: keras.Layer) -> list[layers.BatchNormalization]:
    """Those that use a batch's statistics in training. A frozen one does not."""
    norms = [part for part in all_layers(layer) if isinstance(part, layers.BatchNormalization)]
    return [norm for norm in norms if norm.trainable]


def copy(part: keras.Layer) -> keras.Layer:
    """A layer of the same kind and weights that has no variable in common with `part`."""
    is_backbone = type(part).__module__.startswith("keras_hub.")  # whose parts may have no config
    if not is_backbone and isinstance(part, keras.Sequential | keras.Function):
        clone = keras.models.clone_model(part, recursive=True)
    else:
        clone = part.from_config(part.get_config())
    if part.built:
        if not clone.built:
            clone.build_from_config(part.get_build_config())
        clone.set_weights(part.get_weights())
    return clone


def takes_ids(layer: keras.Layer) -> bool:
    """Whether the layer reads its input as integer ids."""
    return isinstance(layer, _TAKE_IDS)


def takes_integers(encoder: keras.Layer, name: str | None) -> bool:
    """Whether a Functional model declares this named input as integers, as masks of tokens are."""
    if not (isinstance(encoder, keras.Function) and isinstance(encoder.input, dict) and name):
        return False
    return encoder.input[name].dtype in ("bool", "int32", "int64")


def takes_raw_values(layer: keras.Layer) -> bool:
    """Whether the layer expects the data's own units, as one that scales them itself does."""
    return isinstance(layer, _TAKE_RAW_VALUES) or hasattr(layer, "value_range")


def needs_unscaled_input(layer: keras.Layer) -> bool:
    """Whether scaling its input, or adding noise to it, would break the layer."""
    return takes_raw_values(layer) or takes_ids(layer) or isinstance(layer, layers.Masking)


def embedded_ids(encoder: keras.Layer, name: str | None) -> int | None:
    """How many ids a built encoder embeds, if it does so straight from this input."""
    takers = [layer for layer in input_layers(encoder, name) if takes_ids(layer)]
    if takers and isinstance(takers[0], layers.Embedding):
        return takers[0].input_dim
    return None
