"""From the statistics of training rows to a centre and a scale for each feature."""

from typing import Any, NamedTuple, Protocol, TypeAlias

import keras
import numpy as np

from keras_sae._utils.arguments import Shape, Tensor

MODES = ("auto", "columns", "channels", "global", "range", "pooled")

# Rules of thumb.
_UNLIKE = 4  # channels whose deviations differ by more than this factor have different units
_LEAST_IMAGE_WIDTH = 8  # a shorter last axis is taken for channels
_FULL_SPAN = 0.9  # of the widest column's range, which most columns of a grey image reach
_SPARSE = 0.5  # the share of zeros from which wide rows are taken for counts of words, or for ink
_LEAST_SPARSE_WIDTH = 100
_TOLERATED_ROUNDING = 1e-3  # of the centre, as a fraction of the scale

PerFeature: TypeAlias = Any  # an array in the shape of a row; one number until a row is seen


class Moments:
    """Running statistics of each feature, in float64, that skip NaN.

    Attributes:
        squares: The sum of squared deviations from the mean.
        zeros: How many of all values were 0.
        has_extra_digits: Whether the latest rows had digits that the model's floats do not.
    """

    def __init__(self) -> None:
        self.count: PerFeature = 0
        self.mean: PerFeature = 0.0
        self.squares: PerFeature = 0.0
        self.zeros = 0
        self.low: PerFeature = np.inf
        self.high: PerFeature = -np.inf
        self.has_extra_digits = False

    def add(self, rows: np.ndarray) -> None:
        if len(rows) == 0:
            return
        self.has_extra_digits = not np.can_cast(rows.dtype, keras.config.floatx())
        self.low = np.fmin(self.low, np.fmin.reduce(rows))
        self.high = np.fmax(self.high, np.fmax.reduce(rows))
        self.zeros += rows.size - int(np.count_nonzero(rows))
        count, mean, squares = _moments_of(rows)
        weight = count / np.maximum(self.count + count, 1)
        shift = mean - self.mean
        self.squares += squares + shift**2 * self.count * weight
        self.mean += shift * weight
        self.count += count

    @property
    def variance(self) -> np.ndarray:
        return self.squares / np.maximum(self.count, 1)


class ScalerLayer(Protocol):
    """The layer that keeps a scaling among a model's weights, and applies it."""

    center: keras.Variable
    scale: keras.Variable
    largest: keras.Variable
    compute_dtype: str

    def build(self, input_shape: Shape) -> None: ...

    def is_adapted(self) -> bool: ...

    def mark_adapted(self) -> None: ...

    def adapt_to(self, moments: Moments, exact: bool = False) -> np.ndarray | None: ...

    def call(self, inputs: Tensor, reverse: bool = False, centered: bool = False) -> Tensor: ...

    def __call__(self, inputs: Tensor) -> Tensor: ...


class Scaling(NamedTuple):
    """The centre and the scale have the shape of a row.

    Attributes:
        largest: The largest value that was seen.
        needs_origin: Whether the centre must be taken off before values are rounded to `dtype`.
    """

    center: np.ndarray
    scale: np.ndarray
    largest: float
    needs_origin: bool


def scaling_for(
    moments: Moments, mode: str, shape: Shape, dtype: str, allows_origin: bool
) -> Scaling:
    """The scaling, in one of the `MODES`, for rows of this shape and a model in `dtype`."""
    seen = np.broadcast_to(moments.count, shape) > 0  # padding may hide a place
    axes = _shared_axes(moments, mode, seen)
    low = np.min(moments.low, axes, keepdims=True, where=seen, initial=np.inf)
    high = np.max(moments.high, axes, keepdims=True, where=seen, initial=-np.inf)
    if mode == "range":
        center = low
        scale = high - low
    elif mode == "pooled":
        center, scale = _pooled(moments, axes, seen)
    elif mode == "auto" and _is_sparse(moments, shape):
        center = moments.mean
        scale = _by_range(moments.variance, high - low)
    else:
        center = moments.mean
        scale = _deviations(moments, axes, seen)
    is_constant = ~(low < high) | (scale == 0)
    rounding = np.finfo(dtype).eps * np.abs(center)
    is_too_coarse = ~is_constant & (rounding > _TOLERATED_ROUNDING * scale)
    needs_origin = allows_origin and bool(is_too_coarse.any())
    if not needs_origin:
        # Scaling by less than the values' rounding error would only magnify that error.
        scale = np.maximum(scale, rounding)
    return Scaling(
        center=np.broadcast_to(np.where(np.isfinite(center), center, 0), shape),
        scale=np.broadcast_to(np.where(is_constant, 1.0, scale), shape),
        largest=float(np.max(high)),
        needs_origin=needs_origin,
    )


def _moments_of(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The count, the mean and the sum of squared deviations, worked out in one copy of the rows."""
    values = rows.astype("float64")
    missing = np.isnan(values)
    count = len(values) - missing.sum(0)
    values[missing] = 0
    mean = values.sum(0) / np.maximum(count, 1)
    values -= mean
    values[missing] = 0
    return count, mean, np.einsum("i...,i...->...", values, values)


def _shared_axes(moments: Moments, mode: str, seen: np.ndarray) -> tuple[int, ...]:
    """The axes of a row along which features have one scale."""
    every_axis = tuple(range(seen.ndim))
    all_but_last = every_axis[:-1]
    if mode == "global":
        return every_axis
    if mode == "columns":
        return ()
    if mode == "pooled":
        return all_but_last or every_axis
    if mode == "channels" or seen.ndim == 1 or _has_unlike_channels(moments, seen):
        return all_but_last
    return every_axis


def _is_sparse(moments: Moments, shape: Shape) -> bool:
    is_wide = len(shape) == 1 and shape[0] >= _LEAST_SPARSE_WIDTH
    return is_wide and moments.zeros >= _SPARSE * np.sum(moments.count)


def _by_range(variance: np.ndarray, spans: np.ndarray) -> np.ndarray:
    """Scales in proportion to the spans, under which the mean variance is 1.

    Standardising would magnify the rarest words most. One scale for all would let a column in
    other units drown the rest.
    """
    varies = spans > 0
    shares = variance[varies] / np.square(spans[varies])
    return spans * np.sqrt(shares.sum() / max(1, len(shares)))


def _pooled(
    moments: Moments, axes: tuple[int, ...], seen: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the deviation of all the values along these axes."""
    counts = np.broadcast_to(moments.count, seen.shape)
    shares = counts / np.maximum(counts.sum(axes, keepdims=True), 1)
    mean = np.sum(shares * moments.mean, axes, keepdims=True)
    squares = moments.variance + np.square(moments.mean - mean)
    return mean, np.sqrt(np.sum(shares * squares, axes, keepdims=True))


def _has_unlike_channels(moments: Moments, seen: np.ndarray) -> bool:
    """Whether the last axis seems to hold quantities in different units."""
    all_but_last = tuple(range(seen.ndim - 1))
    deviations = _deviations(moments, all_but_last, seen)
    varying = deviations[deviations > 0]
    if not varying.size or varying.max() <= _UNLIKE * varying.min():
        return False
    # A grey image's last axis is its width. Its margins are quiet, but most of its columns
    # reach the same black and white.
    spans = np.max(moments.high, all_but_last) - np.min(moments.low, all_but_last)
    may_be_image = seen.ndim == 2 and len(spans) >= _LEAST_IMAGE_WIDTH
    return not (may_be_image and np.median(spans) >= _FULL_SPAN * spans.max())


def _deviations(moments: Moments, axes: tuple[int, ...], seen: np.ndarray) -> np.ndarray:
    """The root of the mean variance along these axes, over the places that were seen."""
    total = np.sum(moments.variance * seen, axes, keepdims=True)
    return np.sqrt(total / np.maximum(seen.sum(axes, keepdims=True), 1))
