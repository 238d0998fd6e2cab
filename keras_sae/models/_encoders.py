"""The encoders of `semi_supervised_sae`: for tables, images and sequences."""

import math
from collections.abc import Sequence
from dataclasses import replace

import keras
from keras import layers, ops

from keras_sae._backend import structure
from keras_sae._inputs import Shapes, split_augmentation, symbolic
from keras_sae._utils.arguments import Shape, Tensor
from keras_sae.layers import PrincipalComponents
from keras_sae.models import _assembly
from keras_sae.models._options import BuilderOptions

# For images.
_FIRST_FILTERS = 24  # each further convolution has twice as many
_MOST_FILTERS = 192
_FIRST_KERNEL_SIZE = 5
_KERNEL_SIZE = 3
_LEAST_CONVOLUTIONS = 2
_LONGEST_SIDE = 4  # after the last of them

# For sequences.
_SEQUENCE_FILTERS = 48
_LONGEST_SEQUENCE = 16  # after the convolutions, each of which halves it


def dense(
    recipe: BuilderOptions, shapes: Shapes, widths: Sequence[int], components: int | None
) -> keras.Layer:
    """Normalised GELU layers, behind a projection if the one input is wider than that."""
    body: list[keras.Layer] = []
    if components is not None:
        projection = PrincipalComponents(components)
        is_one_array = not (isinstance(shapes, dict) or recipe.categories)
        if is_one_array and math.prod(shapes) > projection.units:
            body.append(projection)
    for depth, width in enumerate(widths):
        if depth > 0:
            body += recipe.dropouts()
        body += [recipe.dense(width, None), layers.LayerNormalization(), layers.Activation(gelu)]
    return _assembly.encoder(recipe, shapes, body)


def for_images(recipe: BuilderOptions, shape: Shape, widths: Sequence[int]) -> keras.Layer:
    """Strided convolutions, until the image is small. On a CPU, pooling is far slower."""
    if len(shape) not in (2, 3):
        raise ValueError(
            "encoder='conv' takes images: (height, width) or (height, width, channels). "
            f"Received: input_shape={shape}"
        )
    with_channels = shape if len(shape) == 3 else (*shape, 1)
    body = [layers.Reshape(with_channels)]
    halvings = math.ceil(math.log2(max(shape[:2]) / _LONGEST_SIDE))
    body += [_strided_convolution(depth) for depth in range(max(_LEAST_CONVOLUTIONS, halvings))]
    body.append(layers.Flatten(data_format="channels_last"))
    body += _dense_ending(recipe, widths)
    return _assembly.encoder(recipe, shape, body, flatten=False)


def for_sequences(
    recipe: BuilderOptions, shape: Shape, widths: Sequence[int], mask_value: float | None
) -> keras.Layer:
    """Convolutions along time, and then each filter's mean and maximum over the real steps."""
    if len(shape) not in (1, 2) or (len(shape) == 1 and mask_value is not None):
        raise ValueError(
            "encoder='conv1d' takes sequences: (steps, channels), or with no `mask_value` also "
            f"(steps,). Received: input_shape={shape}"
        )
    inputs = keras.Input(shape)
    x = inputs if len(shape) == 2 else layers.Reshape((*shape, 1))(inputs)
    is_real = None
    if mask_value is not None:
        is_real = ops.any(ops.not_equal(x, mask_value), axis=-1, keepdims=True)
        x = ops.where(is_real, layers.Masking(mask_value)(x), 0)
    halvings = math.ceil(math.log2(shape[0] / _LONGEST_SEQUENCE))
    for depth in range(max(_LEAST_CONVOLUTIONS, halvings)):
        x = _halving_convolution(x, _SEQUENCE_FILTERS * min(depth + 1, 2))
        if is_real is not None:
            is_real = is_real[:, ::2]
            x = ops.where(is_real, x, 0)
    steps = x.shape[1] if is_real is None else ops.sum(ops.cast(is_real, x.dtype), axis=1)
    x = layers.Concatenate()([ops.sum(x, axis=1) / ops.maximum(steps, 1), ops.max(x, axis=1)])
    for layer in _dense_ending(recipe, widths):
        x = layer(x)
    return _assembly.encoder(recipe, shape, [keras.Model(inputs, x)], flatten=False)


def _halving_convolution(x: Tensor, filters: int) -> Tensor:
    """Padded by hand, since "same" would place the windows by the padded length."""
    padded = layers.ZeroPadding1D(_FIRST_KERNEL_SIZE // 2, "channels_last")(x)
    options = {"strides": 2, "data_format": "channels_last", "activation": "relu"}
    return layers.Conv1D(filters, _FIRST_KERNEL_SIZE, **options)(padded)


def _strided_convolution(depth: int) -> layers.Conv2D:
    filters = min(_FIRST_FILTERS * 2**depth, _MOST_FILTERS)
    size = _FIRST_KERNEL_SIZE if depth == 0 else _KERNEL_SIZE
    return layers.Conv2D(
        filters, size, strides=2, padding="same", data_format="channels_last", activation="relu"
    )


def _dense_ending(recipe: BuilderOptions, widths: Sequence[int]) -> list[keras.Layer]:
    body = []
    for width in widths:
        body += [*recipe.dropouts(), recipe.dense(width, None)]
        body += [layers.LayerNormalization(), layers.ReLU()]
    return body


def taken_in(
    encoder: object, recipe: BuilderOptions, shapes: Shapes, *, infers_categories: bool
) -> tuple[keras.Layer, BuilderOptions]:
    """The encoder as a model takes it, and the options with what its layers imply."""
    if not isinstance(encoder, keras.Layer):
        raise ValueError(
            "`encoder` must be a Keras layer or model, a zoo entry, 'conv1d' or 'conv'. "
            f"Received: {encoder!r}"
        )
    has_several_inputs = isinstance(shapes, dict)
    encoder(symbolic(shapes))  # only a built encoder shows all its layers
    if not has_several_inputs and recipe.scaling == "auto":
        encoder, augmentation = split_augmentation(encoder, recipe.augmentation)
        recipe = replace(recipe, augmentation=augmentation)
    _check_options(encoder, recipe, has_several_inputs)
    if infers_categories and recipe.categories is None:
        recipe = replace(recipe, categories=_embedded_categories(encoder, shapes))
    if has_several_inputs:
        return encoder, recipe
    return _assembly.encoder(recipe, shapes, [encoder], flatten=False), recipe


def _check_options(encoder: keras.Layer, recipe: BuilderOptions, has_several_inputs: bool) -> None:
    takes_raw_values = any(map(structure.needs_unscaled_input, structure.input_layers(encoder)))
    is_opaque = has_several_inputs and not isinstance(encoder, keras.Function)
    if takes_raw_values and is_opaque and recipe.scaling == "auto":
        raise ValueError(
            "Some layer of this encoder takes raw values or ids, but a subclass does not show of "
            "which input. Make it a Functional model, or give `scaling` as a dict, with None for "
            "that input."
        )
    if (has_several_inputs or takes_raw_values) and (recipe.noise or recipe.contraction):
        raise ValueError(
            "`noise` and `contraction` act on one scaled input, which this encoder does not take. "
            "Put `GaussianNoise` or `layers.ContractivePenalty` inside it, after its first layers."
        )


def _embedded_categories(encoder: keras.Layer, shapes: Shapes) -> int | dict[str, int] | None:
    """How many ids the encoder embeds of each input, as far as its layers show."""
    if not isinstance(shapes, dict):
        return structure.embedded_ids(encoder, None)
    if not isinstance(encoder, keras.Function):
        return None
    counts = {name: structure.embedded_ids(encoder, name) for name in shapes}
    embedded = {name: count for name, count in counts.items() if count}
    return embedded or None


@keras.saving.register_keras_serializable(package="keras_sae")
def gelu(x: Tensor) -> Tensor:
    """TensorFlow's own goes through erfc, which ONNX lacks."""
    return 0.5 * x * (1 + keras.ops.erf(x * 0.5**0.5))
