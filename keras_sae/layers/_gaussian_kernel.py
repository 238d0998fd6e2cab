"""Gaussian kernel features, plain or whitened."""

import math
import random
from typing import Any

import keras
import numpy as np
from keras import ops
from numpy.typing import ArrayLike

from keras_sae._backend.tensors import to_numpy
from keras_sae._numerics import summaries
from keras_sae._numerics.neighbors import nearest_others
from keras_sae._utils.arguments import Config, Shape, Tensor, non_negative, positive_int

_RIDGE = 1e-2  # it bounds what whitening can magnify, rounding errors too, at tenfold
# As a fraction of the centres' spread. A narrower width would drown in float32's rounding.
_LEAST_WIDTH = 1e-2
_LEAST_GROUPED_ROWS = 2048
_LARGEST_DRAW = 2  # in deviations, so that no centre gets as far out as a group's odd row


@keras.saving.register_keras_serializable(package="keras_sae")
class GaussianKernel(keras.layers.Layer):
    """The similarity of each row to a fixed set of centres.

        φⱼ(x) = exp(-‖x - cⱼ‖² / (2 wⱼ²))

    `adapt` draws the centres c and sets each width w to `bandwidth` times the distance from that
    centre to its `neighbors`-th nearest other centre, so that widths follow the data's density.

    The centres are saved with the model, so they are not training rows. Near rows form groups of
    ten or more, and each centre is drawn from a Gaussian with one group's mean and covariance.

    Near centres give nearly equal features, from which gradient descent learns slowly. With
    `whiten`, the output is Nyström's φ(x) (K + 0.01 I)^(-1/2) instead, where K holds φ of the
    centres. Inner products of outputs then approximate the kernel, as an SVM uses it. That takes
    one width for all: `bandwidth` times that of scikit-learn's `gamma="scale"`.

    Args:
        centers: Number of centres, and so of outputs.
        bandwidth: A factor on every width.
        neighbors: Which neighbour sets a centre's width.
        whiten: Whether to whiten. It costs a matrix of `centers` × `centers` weights.
        centers_are_rows: Whether to take training rows as centres, as the paper does. Whoever gets
            the model then gets those rows. With too few distinct ones, centres repeat.
        seed: Seeds the choice of centres.

    Reference:
        Le, Patterson and White (2018), section 4. Whitening: Williams and Seeger (2001).
    """

    def __init__(
        self,
        centers: int,
        *,
        bandwidth: float = 1.0,
        neighbors: int = 5,
        whiten: bool = False,
        centers_are_rows: bool = False,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        # Distances by inner products cancel too many digits for 16 bits.
        kwargs.setdefault("dtype", keras.config.dtype_policy().variable_dtype)
        super().__init__(**kwargs)
        self.units = positive_int("centers", centers)
        self.bandwidth = non_negative("bandwidth", bandwidth)
        if self.bandwidth == 0:
            raise ValueError("`bandwidth` must be above 0. Received: bandwidth=0")
        self.neighbors = positive_int("neighbors", neighbors)
        self.whiten = bool(whiten)
        self.centers_are_rows = bool(centers_are_rows)
        self.seed = seed

    def build(self, input_shape: Shape) -> None:
        shape = (self.units, math.prod(input_shape[1:]))
        self.centers = self.add_weight(shape, "zeros", trainable=False, name="centers")
        self.widths = self.add_weight((self.units,), "ones", trainable=False, name="widths")
        if self.whiten:
            square = (self.units, self.units)
            self.whitening = self.add_weight(square, "identity", trainable=False, name="whitening")

    def adapt(self, x: ArrayLike) -> None:
        """Draw the centres from the distinct rows of the array `x`, and set the widths."""
        x = to_numpy(x)
        if not self.built:
            self.build(x.shape)
        seed = random.getrandbits(64) if self.seed is None else self.seed
        count = self.units if self.centers_are_rows else max(_LEAST_GROUPED_ROWS, 2 * self.units)
        rows = _distinct_rows(x, count, seed)
        if rows.shape[1:] != self.centers.shape[1:] or not np.isfinite(rows).all():
            raise ValueError(
                f"`adapt` needs rows of {self.centers.shape[1]} finite values. "
                f"Received: shape={x.shape}"
            )
        centers = rows if self.centers_are_rows else _drawn_near(rows, self.units, seed)
        repeated = np.arange(self.units) % len(centers)
        self.centers.assign(centers[repeated])
        if self.whiten:
            width = self.bandwidth * _scale_width(centers)
            self.widths.assign(np.full(self.units, width))
            self.whitening.assign(_whitening(centers[repeated] / width))
        else:
            distances = _neighbor_distances(centers, self.neighbors)
            self.widths.assign(self.bandwidth * distances[repeated])

    def call(self, inputs: Tensor) -> Tensor:
        origin = ops.mean(self.centers, axis=0)  # keeps far-off data from cancelling
        x = ops.reshape(ops.cast(inputs, self.compute_dtype), (-1, self.centers.shape[1])) - origin
        centers = self.centers - origin
        squared = (
            ops.sum(x * x, axis=1, keepdims=True)
            - 2 * self._product(x, ops.transpose(centers))
            + ops.sum(centers * centers, axis=1)
        )
        features = ops.exp(ops.relu(squared) * (-0.5 / ops.square(self.widths)))
        if self.whiten:
            return ops.matmul(features, self.whitening)
        return features

    @staticmethod
    def _product(a: Tensor, b: Tensor) -> Tensor:
        """The product of rows and centres, which a subclass may compute more precisely."""
        return ops.matmul(a, b)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (input_shape[0], self.units)

    def get_config(self) -> Config:
        return {
            **super().get_config(),
            "centers": self.units,
            "bandwidth": self.bandwidth,
            "neighbors": self.neighbors,
            "whiten": self.whiten,
            "centers_are_rows": self.centers_are_rows,
            "seed": self.seed,
        }


def _distinct_rows(x: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Up to `count` different rows, drawn at random and flattened."""
    distinct: dict[bytes, np.ndarray] = {}
    for index in np.random.default_rng(seed).permutation(len(x)):
        distinct.setdefault(x[index].tobytes(), x[index].ravel())
        if len(distinct) == count:
            break
    return np.array(list(distinct.values()), "float64")


def _drawn_near(rows: np.ndarray, count: int, seed: int) -> np.ndarray:
    """`count` points, spread evenly over the groups of these distinct rows."""
    rng = np.random.default_rng(seed)
    groups = summaries.groups(rows)
    group_of_point = np.resize(rng.permutation(groups.max() + 1), count)
    points = np.empty((count, rows.shape[1]))
    for group in np.unique(group_of_point):
        members = rows[groups == group]
        mean = members.mean(0)
        is_own = group_of_point == group
        draws = rng.normal(size=(is_own.sum(), len(members))).clip(-_LARGEST_DRAW, _LARGEST_DRAW)
        points[is_own] = mean + draws @ (members - mean) / math.sqrt(len(members))
    return points


def _scale_width(centers: np.ndarray) -> float:
    """The width that scikit-learn's `gamma="scale"` amounts to, or 1 if all centres are equal."""
    return math.sqrt(centers.var(0).sum() / 2) or 1


def _whitening(centers: np.ndarray) -> np.ndarray:
    """(K + ridge · I)^(-1/2), for centres in units of the width."""
    centers = centers - centers.mean(0)
    halves = np.square(centers).sum(1) / 2
    values, axes = np.linalg.eigh(np.exp(centers @ centers.T - halves - halves[:, None]))
    return (axes / np.sqrt(values + _RIDGE)) @ axes.T


def _neighbor_distances(centers: np.ndarray, neighbors: int) -> np.ndarray:
    """From each centre to its `neighbors`-th nearest other one."""
    centers = centers - centers.mean(0)
    spread = np.sqrt(np.square(centers).sum(1).mean())
    if not spread:
        return np.ones(len(centers))
    distances = nearest_others(centers, neighbors).distances[:, -1]
    return np.maximum(distances, _LEAST_WIDTH * spread)
