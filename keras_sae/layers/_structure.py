"""Looking inside the layers that users hand us."""

from collections.abc import Iterator

import keras

from keras_sae._arguments import Tensor
from keras_sae.layers._principal_components import PrincipalComponents
from keras_sae.layers._transformed_tanh import TransformedTanh

# Layers that treat each row alone, and alike in training and in inference.
ROW_WISE = (
    keras.layers.Activation,
    keras.layers.Dense,
    keras.layers.Flatten,
    keras.layers.Identity,
    keras.layers.LayerNormalization,
    keras.layers.ReLU,
    keras.layers.Reshape,
    PrincipalComponents,
    TransformedTanh,
)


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


def share(owner: keras.Layer, other: keras.Layer, names: list[str]) -> keras.Layer:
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
