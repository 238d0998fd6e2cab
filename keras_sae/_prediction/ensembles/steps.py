"""The steps of a stored `Formula`. The classes' names and fields are stored format."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Protocol, TypeAlias

import numpy as np
import scipy

from keras_sae._numerics.calibration import logits_of, softmax

_FEW_VALUES = 4096  # which are not worth importing `scipy.special` for
_erfc_of_few = np.vectorize(math.erfc, [float])


class Step(Protocol):
    def apply(self, x: np.ndarray) -> np.ndarray: ...


Chain: TypeAlias = Sequence[Step]


def apply(chain: Chain, x: np.ndarray) -> np.ndarray:
    for step in chain:
        x = step.apply(x)
    return x


class FirstColumns(NamedTuple):
    width: int

    def apply(self, x: np.ndarray) -> np.ndarray:
        return x[:, : int(self.width)]


class Affine(NamedTuple):
    weights: np.ndarray
    bias: np.ndarray

    def apply(self, x: np.ndarray) -> np.ndarray:
        return x @ self.weights + self.bias


class Rescaling(NamedTuple):
    """Each has one number, or one for each column."""

    scale: np.ndarray
    offset: np.ndarray

    def apply(self, x: np.ndarray) -> np.ndarray:
        return x * self.scale + self.offset


class Softmax(NamedTuple):
    def apply(self, x: np.ndarray) -> np.ndarray:
        return softmax(x)


class Similarities(NamedTuple):
    """exp(-‖x - center‖²) for each centre."""

    centers: np.ndarray

    def apply(self, x: np.ndarray) -> np.ndarray:
        exponents = x @ (2 * self.centers.T)
        exponents -= np.einsum("ij,ij->i", x, x)[:, None]
        exponents -= np.einsum("ij,ij->i", self.centers, self.centers)
        return np.exp(np.minimum(exponents, 0, out=exponents), out=exponents)


class Trees(NamedTuple):
    """The mean of a forest's leaves. A leaf is its own child, so all rows take `depth` steps.

    Attributes:
        roots: Each tree's first node.
        splits: For each node: its column, its threshold, its left child and its right child.
        leaves: Each node's value.
    """

    roots: np.ndarray
    splits: np.ndarray
    leaves: np.ndarray
    depth: int

    def apply(self, x: np.ndarray) -> np.ndarray:
        columns, thresholds, left, right = self.splits.T
        nodes = np.tile(self.roots.astype(int), (len(x), 1))
        for _ in range(int(self.depth)):
            values = np.take_along_axis(x, columns[nodes].astype(int), axis=1)
            nodes = np.where(values <= thresholds[nodes], left[nodes], right[nodes]).astype(int)
        trees = len(self.roots)
        parts = (np.full(nodes.size, 1 / trees), nodes.ravel(), np.arange(len(x) + 1) * trees)
        return scipy.sparse.csr_array(parts, (len(x), len(self.leaves))) @ self.leaves


class LayerNormalization(NamedTuple):
    gamma: np.ndarray
    beta: np.ndarray
    epsilon: float

    def apply(self, x: np.ndarray) -> np.ndarray:
        centered = x - x.mean(1, keepdims=True)
        return centered / np.sqrt(x.var(1, keepdims=True) + self.epsilon) * self.gamma + self.beta


class Gelu(NamedTuple):
    def apply(self, x: np.ndarray) -> np.ndarray:
        erfc = _erfc_of_few if x.size <= _FEW_VALUES else scipy.special.erfc
        return x * erfc(-x / math.sqrt(2)) / 2


class Tempered(NamedTuple):
    """Temperature scaling of the classes' probabilities, and then an offset for each logit."""

    temperature: float
    offsets: np.ndarray

    def apply(self, x: np.ndarray) -> np.ndarray:
        logits = logits_of(x) / self.temperature
        return softmax(logits + self.offsets.astype(logits.dtype))


class Logistic(NamedTuple):
    """Platt's scaling, from scores of about 0 or 1 to the tags' probabilities."""

    slope: float
    intercept: float

    def apply(self, x: np.ndarray) -> np.ndarray:
        return scipy.special.expit(self.slope * x + self.intercept)


_CLASSES = (
    *(FirstColumns, Affine, Rescaling, Softmax, Similarities, Trees),
    *(LayerNormalization, Gelu, Tempered, Logistic),
)
BY_NAME = {cls.__name__: cls for cls in _CLASSES}
