"""Looking inside the layers that users hand us."""

from collections.abc import Callable, Iterator, Sequence

import keras
from keras import layers

from keras_sae._backend import keras_compat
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
    return type(layer) in _ROW_WISE or vars(type(layer)).get("_is_row_wise", False)


def within(layer: keras.Layer) -> list[keras.Layer]:
    """The layer, and every layer in it."""
    return [layer, *keras_compat.sublayers(layer)]


def chain(layer: keras.Layer) -> Iterator[keras.Layer]:
    """The layers that run one after another; any other kind of model is one link."""
    if isinstance(layer, keras.Sequential):
        for part in layer.layers:
            yield from chain(part)
    elif getattr(layer, "_passes_through", False):
        yield from chain(layer.layer)
    else:
        yield layer


def leaves(layer: keras.Layer) -> Iterator[keras.Layer]:
    """Like `chain`, but also opens Functional models."""
    for link in chain(layer):
        if isinstance(link, keras.Function):
            for part in link.operations:
                if isinstance(part, keras.Layer) and not isinstance(part, keras.layers.InputLayer):
                    yield from leaves(part)
        else:
            yield link


def shared_names(owner: keras.Layer, other: keras.Layer) -> list[str]:
    owned = {id(leaf) for leaf in leaves(owner)}
    return [leaf.name for leaf in leaves(other) if id(leaf) in owned]


def with_layers_of(owner: keras.Layer, other: keras.Layer, names: list[str]) -> keras.Layer:
    """Rebuild `other` around the owner's layers of these names: serialising makes two of each."""
    shared = {leaf.name: leaf for leaf in leaves(owner) if leaf.name in names}
    if not isinstance(other, keras.Sequential | keras.Function):
        return shared.get(other.name, other)
    return keras.models.clone_model(
        other, clone_function=lambda layer: shared.get(layer.name, layer), recursive=True
    )


def trace(layer: keras.Layer, inputs: keras.KerasTensor) -> Tensor:
    """Build a layer, if need be, and return a symbolic output."""
    return layer(keras.KerasTensor((None, *inputs.shape[1:]), inputs.dtype))


def front(layer: keras.Layer, name: str | None = None) -> list[keras.Layer]:
    """The layers that meet an input, `name` in a dict, before anything is learnt from it."""
    met: list[keras.Layer] = []

    def passes(layer: keras.Layer, name: str | None = None) -> bool:
        if isinstance(layer, keras.Function):
            named = name is not None and isinstance(layer.input, dict)
            unlearnt = set(map(id, [layer.input[name]] if named else layer.inputs))
            for operation, inputs, outputs in keras_compat.calls(layer):
                is_met = unlearnt & set(map(id, inputs))
                if is_met and (not isinstance(operation, keras.Layer) or passes(operation)):
                    unlearnt |= set(map(id, outputs))
            return bool(unlearnt & set(map(id, layer.outputs)))
        if isinstance(layer, keras.Sequential):
            return all(map(passes, layer.layers))
        met.append(layer)
        # Of a subclass, only the order in which it made its layers is known.
        parts = keras_compat.sublayers(layer, recursive=False)
        return all(passes(part, name) for part in parts) if parts else not layer.weights

    passes(layer, name)
    return met


def without_effects(
    layer: keras.Layer, trainable_values: Sequence[Tensor] | None = None, training: bool = False
) -> Callable[[Tensor], Tensor]:
    """The layer as a pure function: it updates nothing and adds no loss.

    With `training`, every call draws the same dropout mask, since no seed moves on.
    """
    values = {id(v): v.value if v.trainable else keras.ops.copy(v.value) for v in layer.variables}
    if trainable_values is not None:
        values.update(zip(map(id, layer.trainable_weights), trainable_values, strict=True))

    def function(x: Tensor) -> Tensor:
        with keras.StatelessScope([(v, values[id(v)]) for v in layer.variables]):
            return layer(x, training=training)

    return function


def batch_norms(layer: keras.Layer) -> list[layers.BatchNormalization]:
    """Those that use a batch's statistics in training. A frozen one does not."""
    return [p for p in within(layer) if isinstance(p, layers.BatchNormalization) and p.trainable]


def copy(part: keras.Layer) -> keras.Layer:
    """A layer of the same kind and weights that shares nothing with `part`."""
    if isinstance(part, keras.Sequential | keras.Function):
        twin = keras.models.clone_model(part, recursive=True)
    else:
        twin = part.from_config(part.get_config())
    if part.built:
        if not twin.built:
            twin.build_from_config(part.get_build_config())
        twin.set_weights(part.get_weights())
    return twin


def takes_ids(layer: keras.Layer) -> bool:
    return isinstance(layer, _TAKE_IDS)


def takes_raw_values(layer: keras.Layer) -> bool:
    return isinstance(layer, _TAKE_RAW_VALUES) or hasattr(layer, "value_range")


def takes_no_scaled_values(layer: keras.Layer) -> bool:
    return takes_raw_values(layer) or isinstance(layer, (*_TAKE_IDS, layers.Masking))


def embedded_ids(encoder: keras.Layer, name: str | None) -> int | None:
    """How many ids a built encoder embeds, if it does so straight from this input."""
    takers = [layer for layer in front(encoder, name) if takes_ids(layer)]
    return takers[0].input_dim if takers and isinstance(takers[0], layers.Embedding) else None
