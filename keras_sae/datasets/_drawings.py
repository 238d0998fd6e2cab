"""Drawings of any size and colour, brought into the form of MNIST's digits."""

from collections.abc import Iterable

import numpy as np
from PIL import Image

from keras_sae._embedding import whole_images

_SIDE = 28
_BOX = 20  # the drawing's longer side
_LEAST_CONTRAST = 24  # in grey levels. Less is taken for the paper's grain.
_FAINTEST_INK = 0.3  # as a share of the strongest
_SPECK = 0.002  # so much of the ink, at each edge, may be dust that does not widen the box


def prepare_drawings(drawings: Iterable[object]) -> np.ndarray:
    """Return drawings as `strokes_conv` and the MNIST entries take them: (rows, 28, 28), 0-255.

    Each is made light on black, cropped to its ink, scaled to 20 pixels with its proportions kept,
    and centred on its mass. The paper is the median grey of its edge. A blank page gives zeros.

    Args:
        drawings: Paths, Pillow images, or arrays of pixels from 0 to 255, of any size and colour.
            Each shows one character, symbol or sketch, on paper that is evenly lit.
    """
    prepared = [_prepared(image) for image in whole_images(drawings)]
    return np.array(prepared, "uint8").reshape(-1, _SIDE, _SIDE)


def _prepared(image: Image.Image) -> np.ndarray:
    ink = _ink(np.asarray(image, "float32"))
    if not ink.any():
        return np.zeros((_SIDE, _SIDE))
    small = _centered(_scaled(ink[_span(ink.sum(1)), _span(ink.sum(0))]))
    return np.round(255 * small / small.max())


def _ink(pixels: np.ndarray) -> np.ndarray:
    """How far each pixel's colour is from the paper's."""
    edge = np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])
    contrast = np.abs(pixels - np.median(edge, axis=0)).max(2)
    is_ink = contrast >= max(_LEAST_CONTRAST, _FAINTEST_INK * contrast.max())
    return np.where(is_ink, contrast, 0)


def _span(ink: np.ndarray) -> slice:
    """The rows, or the columns, that hold all the ink but specks."""
    shares = np.cumsum(ink, dtype="float64") / ink.sum(dtype="float64")
    first, last = np.searchsorted(shares, [_SPECK, 1 - _SPECK])
    return slice(first, last + 1)


def _scaled(ink: np.ndarray) -> np.ndarray:
    height, width = (max(1, round(side * _BOX / max(ink.shape))) for side in ink.shape)
    return np.asarray(Image.fromarray(ink).resize((width, height), Image.Resampling.BILINEAR))


def _centered(ink: np.ndarray) -> np.ndarray:
    """On its centre of mass, as far as that keeps all of it in the square."""
    margins = []
    for axis, side in enumerate(ink.shape):
        center = np.average(np.arange(side), weights=ink.sum(1 - axis))
        before = int(np.clip(round((_SIDE - 1) / 2 - center), 0, _SIDE - side))
        margins.append((before, _SIDE - side - before))
    return np.pad(ink, margins)
