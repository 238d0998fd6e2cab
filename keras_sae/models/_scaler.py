from typing import Any

import keras
import numpy as np
from keras import ops

from keras_sae._backend.tensors import cast
from keras_sae._utils.arguments import Shape, Tensor, one_of

MODES = ("auto", "columns", "channels", "global", "range")
_UNLIKE = 4  # channels whose deviations differ by more than this factor have different units


class Moments:
    """Running statistics of each feature, in float64, that skip NaN."""

    def __init__(self) -> None:
        self.count: Any = 0
        self.mean: Any = 0.0
        self.squares: Any = 0.0
        self.low: Any = np.inf
        self.high: Any = -np.inf

    def add(self, rows: np.ndarray) -> None:
        if len(rows) == 0:
            return
        self.low = np.fmin(self.low, np.fmin.reduce(rows))
        self.high = np.fmax(self.high, np.fmax.reduce(rows))
        rows = rows.astype("float64")
        missing = np.isnan(rows)
        count = len(rows) - missing.sum(0)
        rows[missing] = 0
        mean = rows.sum(0) / np.maximum(count, 1)
        rows -= mean
        rows[missing] = 0
        share = count / np.maximum(self.count + count, 1)
        shift = mean - self.mean
        self.squares += np.einsum("i...,i...->...", rows, rows) + shift**2 * self.count * share
        self.mean += shift * share
        self.count += count

    @property
    def variance(self) -> np.ndarray:
        return self.squares / np.maximum(self.count, 1)


@keras.saving.register_keras_serializable(package="keras_sae")
class Scaler(keras.layers.Layer):
    """Computes `(x - center) / scale`, or its inverse. Until adapted, it only casts to float."""

    def __init__(self, mode: str = "auto", **kwargs: Any) -> None:
        kwargs.setdefault("dtype", keras.config.dtype_policy().variable_dtype)
        super().__init__(**kwargs)
        self.mode = one_of("scaling", mode, MODES)

    def build(self, input_shape: Shape) -> None:
        shape, fixed = tuple(input_shape[1:]), {"trainable": False, "autocast": False}
        self.center = self.add_weight(shape, "zeros", name="center", **fixed)
        self.scale = self.add_weight(shape, "ones", name="scale", **fixed)
        self.largest = self.add_weight((), "zeros", name="largest", **fixed)
        # A weight, because KerasTuner restores a model from its weights alone.
        self.adapted = self.add_weight((), "zeros", name="adapted", **fixed)

    def is_adapted(self) -> bool:
        return bool(ops.convert_to_numpy(self.adapted))

    def adapt_to(self, moments: Moments, exact: bool = False) -> np.ndarray | None:
        """With `exact`, return the centre if it is too large for the weights to take off."""
        seen = np.broadcast_to(moments.count, self.center.shape) > 0  # padding may hide a place
        axes = self._shared_axes(moments, seen)
        low = np.min(moments.low, axes, keepdims=True, where=seen, initial=np.inf)
        high = np.max(moments.high, axes, keepdims=True, where=seen, initial=-np.inf)
        if self.mode == "range":
            center, scale = low, high - low
        else:
            center, scale = moments.mean, np.sqrt(_pooled(moments.variance, axes, seen))
        constant = ~(low < high) | (scale == 0)
        rounding = np.finfo(self.variable_dtype).eps * np.abs(center)
        exact = exact and bool((~constant & (rounding > 1e-3 * scale)).any())
        # Scaling by less than the values' rounding error would only magnify that error.
        scale = np.where(constant, 1.0, scale if exact else np.maximum(scale, rounding))
        center = np.broadcast_to(np.where(np.isfinite(center), center, 0), self.center.shape)
        self.center.assign(center.copy())
        self.scale.assign(np.broadcast_to(scale, self.scale.shape).copy())
        self.largest.assign(float(np.max(high)))
        self.adapted.assign(1.0)
        return center.astype("float64") if exact else None

    def call(self, inputs: Tensor, reverse: bool = False, centered: bool = False) -> Tensor:
        x = cast(inputs, self.compute_dtype)
        if centered:
            return x * self.scale if reverse else x / self.scale
        return x * self.scale + self.center if reverse else (x - self.center) / self.scale

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return input_shape

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "mode": self.mode}

    def _shared_axes(self, moments: Moments, seen: np.ndarray) -> tuple[int, ...]:
        """The axes of a row along which features have one scale."""
        every = tuple(range(seen.ndim))
        if self.mode in ("global", "columns"):
            return every if self.mode == "global" else ()
        if seen.ndim == 1 or self.mode == "channels":
            return every[:-1]
        deviations = np.sqrt(_pooled(moments.variance, every[:-1], seen))
        varying = deviations[deviations > 0]
        if not varying.size or varying.max() <= _UNLIKE * varying.min():
            return every
        # A grey image's last axis is its width. Its margins are quiet, but most of its columns
        # reach the same black and white.
        spans = np.max(moments.high, every[:-1]) - np.min(moments.low, every[:-1])
        is_grey = seen.ndim == 2 and len(spans) >= 8 and np.median(spans) >= 0.9 * spans.max()
        return every if is_grey else every[:-1]


def _pooled(values: np.ndarray, axes: tuple[int, ...], seen: np.ndarray) -> np.ndarray:
    return np.sum(values * seen, axes, keepdims=True) / np.maximum(seen.sum(axes, keepdims=True), 1)
