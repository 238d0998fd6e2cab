"""A layer that changes raw rows in training, before they are scaled."""

import keras
from keras import layers

from keras_sae._backend import structure
from keras_sae._backend.tensors import cast
from keras_sae._inputs._converters import Converters
from keras_sae._inputs._resizing import reshaped
from keras_sae._inputs._rows import Inputs, Shapes, symbolic
from keras_sae._utils import arrays
from keras_sae._utils.arguments import Shape


def build(augmentation: keras.Layer, inputs: Converters) -> None:
    """Build the layer, and check that it keeps the rows' shape."""
    shapes = _shapes_for(augmentation, inputs)
    found = _row_shapes(augmentation(symbolic(shapes)))
    if found != shapes:
        raise ValueError(f"`augmentation` must keep the rows' shape, {shapes}. Received: {found}")


def apply(augmentation: keras.Layer, inputs: Converters, x: Inputs) -> Inputs:
    floats = inputs.apply(lambda converter, part: cast(part, converter.scaler.compute_dtype), x)
    shaped = arrays.map_inputs(reshaped, floats, _shapes_for(augmentation, inputs))
    return augmentation(shaped, training=True)


def augmented_shape(shape: Shape, augmentation: keras.Layer) -> Shape:
    """Keras's image layers would take a batch of grey images for one image of many channels."""
    for_images = any(hasattr(p, "bounding_box_format") for p in structure.all_layers(augmentation))
    if for_images and len(shape) == 2:
        return (*shape, 1)
    return shape


def split_augmentation(
    encoder: keras.Layer, augmentation: keras.Layer | None
) -> tuple[keras.Layer, keras.Layer | None]:
    """Leading random layers that need raw pixels go before the scaling, which the rest wants.

    Returns the encoder without them, and the augmentation with them.
    """
    parts = encoder.layers if isinstance(encoder, keras.Sequential) else []
    count = next((index for index, part in enumerate(parts) if not _is_random(part)), 0)
    leading = parts[:count]
    inner_layers = [layer for part in leading for layer in structure.all_layers(part)]
    if not any(map(structure.takes_raw_values, inner_layers)):
        return encoder, augmentation
    # Files find an inner model's weights by its place among those of its class.
    placeholders = [
        keras.Sequential([layers.Identity()])
        for part in leading
        if isinstance(part, keras.Sequential)
    ]
    given = [] if augmentation is None else [augmentation]
    moved = keras.Sequential([*given, *leading])
    return keras.Sequential([*placeholders, *parts[count:]], name=encoder.name), moved


def _is_random(part: keras.Layer) -> bool:
    """Whether it holds nothing but Keras's random preprocessing layers."""
    classes = [type(leaf) for leaf in structure.leaves(part)]
    return all(c.__name__.startswith("Rand") and c.__module__.startswith("keras.") for c in classes)


def _shapes_for(augmentation: keras.Layer, inputs: Converters) -> Shapes:
    """The shapes in which the layer takes the inputs' rows."""
    if isinstance(augmentation, keras.Function):
        return _row_shapes(augmentation.input)
    return inputs.map(lambda converter: augmented_shape(converter.field.shape, augmentation))


def _row_shapes(tensors: Inputs) -> Shapes:
    return arrays.map_inputs(lambda tensor: tuple(tensor.shape[1:]), tensors)
