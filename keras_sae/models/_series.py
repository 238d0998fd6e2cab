"""An SAE whose weights suit series of any length and any number of channels.

The zoo's `series_conv1d` is built anew from this for each shape, so it must never change.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import keras
import numpy as np
from keras import layers, ops

from keras_sae._backend import structure
from keras_sae._utils.arguments import Shape, Tensor

_NAME = "keras_sae_series_encoder"  # by which a stored model is known as one of these
# Filters, kernel size and stride.
_CONVOLUTIONS = [
    (48, 7, 1),
    (64, 5, 2),
    (96, 5, 2),
    (128, 5, 2),
    (128, 5, 2),
]
_OUTLINE_FILTERS = 16
_COARSE_STEPS = 64
_MIDDLE_STEPS = 128
_LEAST_FINE_STEPS = 32
_OUTLINE_WIDTH = _OUTLINE_FILTERS * _MIDDLE_STEPS // math.prod(s for _, _, s in _CONVOLUTIONS)


class _Units(NamedTuple):
    """A channel's mean and deviation. Each field grows with the root of the values.

    That keeps a loud channel from drowning the others, and no field depends on the unit otherwise.
    """

    loudness: Tensor  # the root of the deviation
    size: Tensor  # the root of the root mean square
    level: Tensor  # the mean over `size`


def checked_shape(shape: Sequence[int]) -> tuple[int, int]:
    """The steps and the channels."""
    if len(shape) not in (1, 2) or shape[0] < 2:
        raise ValueError(
            "A series has the shape (steps, channels) or (steps,), with two steps or more. "
            f"Received: input_shape={tuple(shape)}"
        )
    return shape[0], math.prod(shape[1:])


def is_series_encoder(encoder: keras.Layer) -> bool:
    return encoder.name == _NAME


def parts_for(
    shape: Shape,
    old_shape: Shape,
    old_encoder: keras.Model,
    old_head: keras.Layer | None,
    old_decoder: keras.Model,
) -> dict[str, keras.Layer | None]:
    """The arguments of a model with the same weights, for series of another shape."""
    new_encoder = encoder(shape)
    new_encoder.set_weights(old_encoder.get_weights())
    width = new_encoder.output.shape[1]
    new_decoder = decoder(shape, width)
    new_decoder.set_weights(old_decoder.get_weights())
    head = None
    if old_head is not None:
        head = _head_for(old_head, checked_shape(old_shape)[1], checked_shape(shape)[1])
    return {"encoder": new_encoder, "head": head, "decoder": new_decoder}


def _head_for(head: keras.Layer, old_channels: int, channels: int) -> keras.Layer:
    """A head that knows one channel takes the mean of the codes of several."""
    if channels == old_channels:
        return structure.copy(head)
    *_, dense = structure.leaves(head)
    if old_channels != 1 or len(head.weights) != len(dense.weights):
        raise ValueError(
            f"This model's head is for {old_channels} channels, not {channels}. `with_head()` "
            "gives a model without it."
        )
    kernel, bias = dense.get_weights()
    wide = layers.Dense.from_config(dense.get_config())
    wide.build((None, channels * len(kernel)))
    wide.set_weights([np.tile(kernel, (channels, 1)) / channels, bias])
    return wide


def encoder(shape: Shape) -> keras.Model:
    """Each channel's code, side by side: what the filters find at three scales, and its units."""
    steps, channels = checked_shape(shape)
    inputs = keras.Input(shape)
    by_channel = ops.transpose(ops.reshape(inputs, (-1, steps, channels)), (0, 2, 1))
    series, units = _without_units(ops.reshape(by_channel, (-1, steps)))

    filters = _filters()
    scales = (_COARSE_STEPS, _MIDDLE_STEPS, max(steps, _LEAST_FINE_STEPS))
    found = {scale: filters(_values_and_slopes(_resampled(series, scale))) for scale in scales}
    coarse, middle, fine = (found[scale][0] for scale in scales)
    outline = ops.reshape(found[_MIDDLE_STEPS][1], (-1, _OUTLINE_WIDTH))

    # A third of the code tells the level too. One number alone would count for nothing beside it.
    signs = np.resize(np.array([1, -1], "float32"), coarse.shape[1])
    coarse = coarse * units.loudness + units.level * signs
    others = ops.concatenate([outline, middle, fine], 1) * units.loudness
    codes = ops.concatenate([*units, others, coarse], 1)
    return keras.Model(inputs, ops.reshape(codes, (-1, channels * codes.shape[1])), name=_NAME)


def decoder(shape: Shape, code_width: int) -> keras.Model:
    """Draws each channel from its outline, and puts its units back."""
    steps, channels = checked_shape(shape)
    inputs = keras.Input((code_width,))
    codes = ops.reshape(inputs, (-1, code_width // channels))
    units = _Units(codes[:, 0:1], codes[:, 1:2], codes[:, 2:3])
    outline = codes[:, 3 : 3 + _OUTLINE_WIDTH]
    drawn = layers.Dense(_MIDDLE_STEPS, use_bias=False)(outline)
    series = _resampled(drawn, steps) * units.loudness + units.level * units.size
    by_step = ops.transpose(ops.reshape(series, (-1, channels, steps)), (0, 2, 1))
    return keras.Model(inputs, ops.reshape(by_step, (-1, *shape)), name="decoder")


def _filters() -> keras.Model:
    """From values and slopes to the filters' means and maxima, and to an outline along time."""
    inputs = keras.Input((None, 2))
    maps = [inputs]
    for count, size, stride in _CONVOLUTIONS:
        options = {"padding": "same", "data_format": "channels_last"}
        convolution = layers.Conv1D(count, size, stride, kernel_initializer="he_normal", **options)
        # Leaky, so that no feature is nearly always 0: standardising would magnify its exceptions.
        maps.append(layers.LeakyReLU(0.1)(convolution(maps[-1])))
    means = [ops.mean(responses, 1) for responses in maps[2:]]
    maxima = [ops.max(responses, 1) for responses in maps[3:]]
    outline = layers.Dense(_OUTLINE_FILTERS)(maps[-1])
    return keras.Model(inputs, [ops.concatenate(means + maxima, 1), outline], name="filters")


def _without_units(series: Tensor) -> tuple[Tensor, _Units]:
    """Each row within ±1 of 0, where squares neither overflow nor vanish."""
    # The results do not depend on this divisor, and its gradient would be NaN for a row of zeros.
    largest = ops.stop_gradient(ops.max(ops.abs(series), 1, keepdims=True)) + 1e-30
    series = series / largest
    mean = ops.mean(series, 1, keepdims=True)
    variance = _variance(series)
    size = ops.power(variance + ops.square(mean), 0.25)
    root = ops.sqrt(largest)
    return series - mean, _Units(root * ops.power(variance, 0.25), root * size, root * mean / size)


def _values_and_slopes(series: Tensor) -> Tensor:
    slopes = series[:, 1:] - series[:, :-1]
    return ops.stack([_standardized(series)[:, 1:], _standardized(slopes)], -1)


def _standardized(series: Tensor) -> Tensor:
    return (series - ops.mean(series, 1, keepdims=True)) / ops.sqrt(_variance(series))


def _variance(series: Tensor) -> Tensor:
    """With a floor, above the rounding error of values within ±1."""
    centered = series - ops.mean(series, 1, keepdims=True)
    return ops.mean(ops.square(centered), 1, keepdims=True) + 1e-12


def _resampled(series: Tensor, steps: int) -> Tensor:
    """By linear interpolation, after a moving average that misses no step."""
    if series.shape[1] == steps:
        return series
    window = round(series.shape[1] / steps)
    if window > 1:
        columns = ops.expand_dims(series, -1)
        series = ops.average_pool(columns, window, 1, data_format="channels_last")[:, :, 0]
    places = np.linspace(0, series.shape[1] - 1, steps)
    before = np.minimum(places.astype("int32"), series.shape[1] - 2)
    share = (places - before).astype("float32")
    return ops.take(series, before, 1) * (1 - share) + ops.take(series, before + 1, 1) * share
