"""A warning for rows that are not in the units of the training rows."""

import numpy as np

from keras_sae._backend.tensors import to_numpy
from keras_sae._inputs._converters import Converter
from keras_sae._utils import arrays
from keras_sae._utils.arrays import Array
from keras_sae._utils.warnings import warn

# Rules of thumb.
_SAMPLE_ROWS = 256
_LEAST_ROWS = 4  # fewer may just be outliers
_FAR = 2.5  # training rows lie about 1 from the centre, in the root mean square of scaled values
_RAW_PIXELS = 100  # training images with values above this had not been scaled
_DIMMER = 10  # the factor by which scaled pixels at least fall short of those


def check_range(converter: Converter, x: Array) -> None:
    """Warn if these raw rows seem to be in other units."""
    scaler = converter.scaler
    if converter.feed == "ids" or converter.mask_value is not None or not scaler.is_adapted():
        return
    center = scaler.center.numpy() if converter.field.origin is None else converter.field.origin
    largest = scaler.largest.numpy()
    if not (center.any() or largest):  # the model does not scale
        return
    stride = max(1, x.shape[0] // _SAMPLE_ROWS)
    sample = arrays.take(x, slice(None, None, stride)).astype("float64")
    if converter.filler:
        sample = np.where(np.isnan(sample), center.reshape(sample.shape[1:]), sample)
    if center.ndim > 1 and _are_scaled_pixels(sample, largest):
        warn(
            f"These pixels lie in {_span(sample)}, but the model was trained on 0-{largest:g}. "
            "It scales its inputs itself: pass them unscaled."
        )
        return
    if converter.is_resized:
        sample = to_numpy(converter.in_network_shape(sample))
    scaled = (sample.reshape(len(sample), -1) - center.ravel()) / scaler.scale.numpy().ravel()
    if len(sample) < _LEAST_ROWS:
        return
    distance = np.sqrt(np.median(np.square(scaled).mean(1)))
    if distance > _FAR:
        warn(
            f"These rows lie {distance:.3g} deviations from the model's training rows, so they may "
            "be in other units, or inverted. Convert them; or, to train on them, call "
            "`model.adapt(x)` first."
        )


def _are_scaled_pixels(x: np.ndarray, largest_in_training: float) -> bool:
    is_far_dimmer = largest_in_training > _RAW_PIXELS and x.max() <= largest_in_training / _DIMMER
    return is_far_dimmer and bool((x % 1).any())


def _span(x: np.ndarray) -> str:
    if x.min() >= 0 and x.max() <= 1:
        return "0-1"
    return f"{x.min():.3g} to {x.max():.3g}"
