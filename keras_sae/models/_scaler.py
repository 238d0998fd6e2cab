"""The layer that keeps a scaling among a model's weights."""

import math
from typing import Any

import keras
import numpy as np

from keras_sae._backend.tensors import cast, stored_value
from keras_sae._inputs import MODES, Moments, scaling_for
from keras_sae._utils.arguments import Config, Shape, Tensor, one_of


@keras.saving.register_keras_serializable(package="keras_sae")
class Scaler(keras.layers.Layer):
    """Computes `(x - center) / scale`, or its inverse. Until adapted, it only casts to float."""

    def __init__(self, mode: str = "auto", **kwargs: Any) -> None:
        kwargs.setdefault("dtype", keras.config.dtype_policy().variable_dtype)
        super().__init__(**kwargs)
        self.mode = one_of("scaling", mode, MODES)

    def build(self, input_shape: Shape) -> None:
        shape = tuple(input_shape[1:])
        self.center = self._add_fixed_weight(shape, "zeros", "center")
        self.scale = self._add_fixed_weight(shape, "ones", "scale")
        self.largest = self._add_fixed_weight((), "zeros", "largest")
        # A weight, because KerasTuner restores a model from its weights alone.
        self.adapted = self._add_fixed_weight((), "zeros", "adapted")

    def is_adapted(self) -> bool:
        return bool(stored_value(self.adapted))

    def mark_adapted(self) -> None:
        """Keep the scaling as it is: no later `fit` sets it."""
        self.adapted.assign(1.0)

    def adapt_to(self, moments: Moments, exact: bool = False) -> np.ndarray | None:
        """With `exact`, return the centre if it is too large for the weights to take off."""
        scaling = scaling_for(moments, self.mode, self.center.shape, self.variable_dtype, exact)
        self.center.assign(scaling.center.copy())
        self.scale.assign(scaling.scale.copy())
        self.largest.assign(scaling.largest)
        self.mark_adapted()
        return scaling.center.astype("float64") if scaling.needs_origin else None

    def take_channels_of(self, other: "Scaler") -> None:
        """For series of another length. Unless the channels match, it has to adapt afresh."""
        channels = math.prod(other.center.shape[1:])
        if not other.is_adapted() or channels not in (1, math.prod(self.center.shape[1:])):
            return
        for own, given in ((self.center, other.center), (self.scale, other.scale)):
            own.assign(np.zeros(own.shape) + given.numpy().mean(0))
        self.largest.assign(other.largest)
        self.mark_adapted()

    def call(self, inputs: Tensor, reverse: bool = False, centered: bool = False) -> Tensor:
        """With `centered`, the centre is already off the inputs, or stays off the result."""
        x = cast(inputs, self.compute_dtype)
        if reverse:
            x = x * self.scale
            return x if centered else x + self.center
        if not centered:
            x = x - self.center
        return x / self.scale

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return input_shape

    def get_config(self) -> Config:
        return {**super().get_config(), "mode": self.mode}

    def _add_fixed_weight(self, shape: Shape, initializer: str, name: str) -> keras.Variable:
        return self.add_weight(shape, initializer, trainable=False, autocast=False, name=name)
