"""Missing values. The encoder gets a linear guess for each, on which the reconstruction improves.

In training, known cells are hidden and guessed too. Their true values are the decoder's target,
so it learns what the guess gets wrong.
"""

import math
from collections.abc import Callable
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_sae._numerics import gaussian
from keras_sae._utils.arguments import Shape, Tensor

# Chosen on the development halves of the tables. More hidden cells teach a better reconstruction,
# but blur what few labels say.
_HIDDEN_SHARE = 0.3
_HIDDEN_SHARE_WITH_HEAD = 0.1
_MOST_FEATURES = 256  # their covariance takes the square in memory. Wider rows get their means.
_SOLVER_STEPS = 16
_SAMPLE_VALUES = 2**19
_MOST_SAMPLE_ROWS = 8192


class GapFiller(keras.layers.Layer):
    """Replaces each NaN by its expected value under a normal distribution of the rows.

    Attributes:
        spread: For each feature, its deviation when all the others are known.
        precision: The inverse of the covariance, in those units. None for wide rows.
    """

    def __init__(self, shape: Shape, has_head: bool, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._hidden_share = _HIDDEN_SHARE_WITH_HEAD if has_head else _HIDDEN_SHARE
        self.size = math.prod(shape)
        self.mean = self._add_fixed_weight((self.size,), "zeros", "mean")
        self.spread = self._add_fixed_weight((self.size,), "ones", "spread")
        self.precision = None
        if self.size <= _MOST_FEATURES:
            self.precision = self._add_fixed_weight((self.size, self.size), "identity", "precision")
        self._seed_generator = keras.random.SeedGenerator()
        self.built = True

    @property
    def sample_size(self) -> int:
        """How many rows `adapt` wants."""
        return int(np.clip(_SAMPLE_VALUES // self.size, 1, _MOST_SAMPLE_ROWS))

    def adapt(self, sample: np.ndarray, mean: np.ndarray, deviation: np.ndarray) -> None:
        """From some scaled rows, and the statistics of all."""
        mean = mean.ravel()
        self.mean.assign(mean)
        if self.precision is None:
            return
        deviation = deviation.ravel()
        found = gaussian.fitted((sample.reshape(len(sample), -1) - mean) / deviation)
        spread = np.diag(found.precision) ** -0.5
        self.mean.assign(mean + deviation * found.mean)
        self.spread.assign(deviation * spread)
        self.precision.assign(found.precision * np.outer(spread, spread))

    def with_hidden_cells(self, x: Tensor) -> Tensor:
        draws = keras.random.uniform(ops.shape(x), seed=self._seed_generator)
        return ops.where(draws < self._hidden_share, float("nan"), x)

    def call(self, inputs: Tensor) -> Tensor:
        times_precision = None if self.precision is None else self._times_precision
        return guessed(inputs, self.mean, self.spread, times_precision)

    def _times_precision(self, x: Tensor) -> Tensor:
        return ops.matmul(x, self.precision)

    def _add_fixed_weight(self, shape: Shape, initializer: str, name: str) -> keras.Variable:
        return self.add_weight(shape, initializer, trainable=False, autocast=False, name=name)


def guessed(
    x: Tensor, mean: Tensor, spread: Tensor, times_precision: Callable[[Tensor], Tensor] | None
) -> Tensor:
    """What a `GapFiller` with these weights gives."""
    flat = ops.reshape(x, (-1, mean.shape[0]))
    is_gap = ops.isnan(flat)
    z = ops.where(is_gap, 0.0, (flat - mean) / spread)
    if times_precision:
        z = _likeliest(z, ops.cast(is_gap, z.dtype), times_precision)
    return ops.reshape(z * spread + mean, (-1, *x.shape[1:]))


def _likeliest(z: Tensor, is_gap: Tensor, times_precision: Callable[[Tensor], Tensor]) -> Tensor:
    """Moves the gaps to the least z P zᵀ, by conjugate gradients, which any export can run."""
    residual = -times_precision(z) * is_gap
    direction = residual
    length = _dot(residual, residual)
    for _ in range(min(z.shape[1], _SOLVER_STEPS)):
        change = times_precision(direction) * is_gap
        step = length / _dot(direction, change)
        z = z + step * direction
        residual = residual - step * change
        previous = length
        length = _dot(residual, residual)
        direction = residual + length / previous * direction
    return z


def _dot(first: Tensor, second: Tensor) -> Tensor:
    """Never 0, since a row that is solved goes on dividing by it."""
    return ops.sum(first * second, axis=1, keepdims=True) + 1e-12
