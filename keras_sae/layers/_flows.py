"""Fitting the flows of `NeighborNoise`.

For neighbours u and v, each flow is evaluated at their midpoint, and v - u is regressed on the
results. Adam lowers what that leaves unexplained. The gradient is one product, so NumPy will do.

All flows are columns of one matrix of weights, whose last row multiplies a constant input.
"""

from typing import NamedTuple

import numpy as np

from keras_sae._numerics.geometry import unit_length
from keras_sae._numerics.neighbors import nearest_others

# These sizes and rates are rules of thumb.
_NEIGHBORS = 7  # of each row, from which its partner in a pair is drawn
_LEAST_NEIGHBOR_AXES = 8  # neighbours are found on half of the axes, but on no fewer than this
_PAIRS_PER_STEP = 256
_PAIRS_FOR_SCALING = 4096  # from which the amounts' covariance is estimated
_MOST_STEPS = 1500
_LEARNING_RATE = 5e-3
_INITIAL_SCALE = 0.01  # of the random weights
_RIDGE = 1e-3  # keeps a pair's regression solvable where two flows agree

# The scale that the learning rate suits.
_ROW_LENGTH = 7.0
_CONSTANT_INPUT = 3.0

# Adam's defaults (Kingma and Ba 2015), the first two as 1 - β.
_MEAN_RATE = 0.1
_SQUARE_RATE = 0.001
_EPSILON = 1e-8


class Flows(NamedTuple):
    """All flows at a row z are `z @ slopes + drifts`, one after another."""

    slopes: np.ndarray
    drifts: np.ndarray


class _Regression(NamedTuple):
    """Of the difference within each pair of neighbours, on the flows."""

    midpoints: np.ndarray  # with the constant input
    amounts: np.ndarray  # (pairs, flows, 1)
    residuals: np.ndarray


class _Pairs:
    """Draws pairs of neighbouring rows, and explains their differences by given flows."""

    def __init__(self, z: np.ndarray, rng: np.random.Generator) -> None:
        # By angle on the leading axes, which lets a faint row neighbour a bold one.
        axes = max(z.shape[1] // 2, _LEAST_NEIGHBOR_AXES)
        self._neighbors = nearest_others(unit_length(z[:, :axes]), _NEIGHBORS).indices
        self._z = z
        self._rng = rng

    def regress(self, weights: np.ndarray, pairs: int) -> _Regression:
        rows = self._rng.integers(len(self._z), size=pairs)
        partners = self._neighbors[rows, self._rng.integers(_NEIGHBORS, size=pairs)]
        u = self._z[rows]
        v = self._z[partners]
        differences = v - u
        midpoints = np.pad((u + v) / 2, [(0, 0), (0, 1)], constant_values=_CONSTANT_INPUT)
        flows = (midpoints @ weights).reshape(pairs, -1, self._z.shape[1])
        ridge = _RIDGE * np.eye(flows.shape[1], dtype="float32")
        gram = flows @ flows.transpose(0, 2, 1) + ridge
        amounts = np.linalg.solve(gram, flows @ differences[..., None])
        explained = (amounts.transpose(0, 2, 1) @ flows)[:, 0]
        return _Regression(midpoints, amounts, differences - explained)


def fit(z: np.ndarray, count: int) -> Flows:
    """`count` flows for centred rows, scaled so that their amounts are independent N(0, 1)."""
    z = np.unique(z, axis=0)
    width = z.shape[1]
    if len(z) <= _NEIGHBORS:
        return Flows(np.zeros((width, count * width)), np.zeros(count * width))
    unit = np.sqrt(np.square(z, dtype=float).sum(1).mean()) / _ROW_LENGTH
    z = (z / unit).astype("float32")
    rng = np.random.default_rng(0)
    pairs = _Pairs(z, rng)
    weights = _INITIAL_SCALE * rng.standard_normal((width + 1, count * width), "float32")
    _train(weights, pairs, steps=min(_MOST_STEPS, len(z)))
    weights = _with_standard_amounts(weights, pairs)
    return Flows(weights[:-1], weights[-1] * _CONSTANT_INPUT * unit)


def _train(weights: np.ndarray, pairs: _Pairs, steps: int) -> None:
    """Adam, in place. The learning rate falls to zero over the second half of the steps."""
    mean = np.zeros_like(weights)
    square = np.zeros_like(weights)
    for step in range(1, steps + 1):
        midpoints, amounts, residuals = pairs.regress(weights, _PAIRS_PER_STEP)
        downhill = midpoints.T @ (amounts * residuals[:, None]).reshape(_PAIRS_PER_STEP, -1)
        mean += (downhill - mean) * _bias_corrected(_MEAN_RATE, step)
        square += (downhill**2 - square) * _bias_corrected(_SQUARE_RATE, step)
        learning_rate = _LEARNING_RATE * min(1, 2 * (1 - step / steps))
        weights += learning_rate * mean / (np.sqrt(square) + _EPSILON)


def _bias_corrected(rate: float, step: int) -> float:
    """The rate at which a moving average that starts at zero has no bias towards zero."""
    return rate / (1 - (1 - rate) ** step)


def _with_standard_amounts(weights: np.ndarray, pairs: _Pairs) -> np.ndarray:
    """Mix the flows, so that their amounts become uncorrelated and of variance 1."""
    amounts = pairs.regress(weights, _PAIRS_FOR_SCALING).amounts[..., 0].astype(float)
    variances, axes = np.linalg.eigh(amounts.T @ amounts / len(amounts))
    mixing = (axes * np.sqrt(np.maximum(variances, 0))).T
    by_flow = weights.reshape(len(weights), len(mixing), -1)
    return (mixing @ by_flow).reshape(weights.shape)
