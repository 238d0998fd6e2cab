"""The convolutions of `conv_sae`, and their mirror image."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import keras
from keras import layers

from keras_sae._utils.arguments import Activation, Shape
from keras_sae.models._options import BuilderOptions

# By the number of a row's spatial axes.
_CONVOLUTIONS = {1: layers.Conv1D, 2: layers.Conv2D}
_POOLINGS = {1: layers.MaxPool1D, 2: layers.MaxPool2D}
_TRANSPOSED = {1: layers.Conv1DTranspose, 2: layers.Conv2DTranspose}


class Mirrored(NamedTuple):
    """`down` takes rows to `inner_shape`, and `up` takes them back."""

    down: list[keras.Layer]
    up: list[keras.Layer]
    inner_shape: Shape


def mirrored_convolutions(
    recipe: BuilderOptions,
    shape: Shape,
    rank: int,
    filters: Sequence[int],
    kernel_size: int,
    activation: Activation,
) -> Mirrored:
    """A convolution and a pooling for each of `filters`, over the first `rank` axes of a row."""
    sides = shape[:rank]
    channels = shape[rank] if len(shape) > rank else 1
    common = {
        "kernel_size": kernel_size,
        "padding": "same",
        "data_format": "channels_last",
        "kernel_regularizer": recipe.regularizer(),
    }
    down = [layers.Reshape((*sides, channels))]
    up = [layers.Reshape(shape)]
    up_activation: Activation = recipe.output_activation()
    for count in filters:
        down.append(_CONVOLUTIONS[rank](count, activation=activation, **common))
        down.append(_POOLINGS[rank](2, padding="same", data_format="channels_last"))
        transposed = _TRANSPOSED[rank](channels, strides=2, activation=up_activation, **common)
        up = [transposed, *_cropping(sides), *up]
        sides = tuple(math.ceil(side / 2) for side in sides)
        channels = count
        up_activation = activation
    return Mirrored(down, up, (*sides, channels))


def _cropping(sides: Shape) -> list[keras.Layer]:
    """Pooling rounds an odd side up, so that doubling it gives one too many."""
    if not any(side % 2 for side in sides):
        return []
    crops = [(0, side % 2) for side in sides]
    if len(sides) == 1:
        return [layers.Cropping1D(crops[0])]
    return [layers.Cropping2D(crops, "channels_last")]
