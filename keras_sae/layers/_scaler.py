from typing import Any

import keras
import numpy as np
from keras import ops

from keras_sae._arguments import Shape, Tensor, one_of

MODES = ("auto", "columns", "global", "range")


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
        shape = tuple(input_shape[1:])
        self.center = self.add_weight(shape, "zeros", trainable=False, name="center")
        self.scale = self.add_weight(shape, "ones", trainable=False, name="scale")
        self.largest = self.add_weight((), "zeros", trainable=False, name="largest")
        # A weight, because KerasTuner restores a model from its weights alone.
        self.adapted = self.add_weight((), "zeros", trainable=False, name="adapted")

    def adapt_to(self, moments: Moments) -> None:
        is_table = len(self.center.shape) == 1
        low, high = moments.low, moments.high
        by_column = self.mode == "columns" or (is_table and self.mode != "global")
        if self.mode == "range":
            low, high = (low, high) if by_column else (low.min(), high.max())
            center, scale = low, high - low
        elif by_column:
            center, scale = moments.mean, np.sqrt(moments.variance)
        else:
            center, scale = moments.mean, np.sqrt(moments.variance.mean())
        # Scaling by less than the values' rounding error would only magnify that error.
        scale = np.maximum(scale, np.finfo(self.variable_dtype).eps * np.abs(center))
        constant = np.all(low == high) | (scale == 0) | (by_column & (low == high))
        self.center.assign(np.broadcast_to(center, self.center.shape).copy())
        self.scale.assign(np.broadcast_to(np.where(constant, 1.0, scale), self.scale.shape).copy())
        self.largest.assign(float(np.max(high)))
        self.adapted.assign(1.0)

    def call(self, inputs: Tensor, reverse: bool = False) -> Tensor:
        x = ops.cast(inputs, self.compute_dtype)
        return x * self.scale + self.center if reverse else (x - self.center) / self.scale

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return input_shape

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "mode": self.mode}
