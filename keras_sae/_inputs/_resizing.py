"""Bringing a batch of rows, or of images, into another shape."""

import numpy as np
from keras import ops

from keras_sae._backend.tensors import cast
from keras_sae._utils.arguments import Shape, Tensor


def reshaped(x: Tensor, row_shape: Shape) -> Tensor:
    if tuple(x.shape[1:]) == tuple(row_shape):
        return x
    return ops.reshape(x, (-1, *row_shape))


def is_image_shape(shape: Shape) -> bool:
    """Whether it is (height, width), with 1 or 3 channels or none."""
    return len(shape) == 2 or (len(shape) == 3 and shape[2] in (1, 3))


def resized(images: Tensor, shape: Shape) -> Tensor:
    """Images at another size, in grey or in colour. Rows that have the shape are left alone."""
    if tuple(images.shape[1:]) == tuple(shape):
        return images
    height, width, channels = _with_channels(shape)
    images = reshaped(images, _with_channels(images.shape[1:]))
    images = _recolored(images, channels)
    # As two products, which every backend and export format can run and differentiate.
    down = _interpolation(images.shape[1], height, images.dtype)
    across = _interpolation(images.shape[2], width, images.dtype)
    images = ops.einsum("nhwc,hy->nywc", images, down)
    return reshaped(ops.einsum("nywc,wx->nyxc", images, across), shape)


def _with_channels(shape: Shape) -> Shape:
    return (*shape, 1) if len(shape) == 2 else tuple(shape)


def _recolored(images: Tensor, channels: int) -> Tensor:
    if images.shape[3] == channels:
        return images
    if channels == 1:
        return ops.image.rgb_to_grayscale(images, data_format="channels_last")
    return ops.repeat(images, 3, axis=3)


def _interpolation(old: int, new: int, dtype: str) -> Tensor:
    """Linear, and wide enough when shrinking that no pixel is missed."""
    distances = np.abs(np.arange(old)[:, None] + 0.5 - (np.arange(new) + 0.5) * old / new)
    weights = np.maximum(1 - distances / max(1, old / new), 0)
    return cast(weights / weights.sum(0), dtype)
