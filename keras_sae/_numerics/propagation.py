"""Labels for the unlabeled rows of a wide table, such as a pretrained encoder's vectors.

Labels first spread along a neighbour graph, as in Zhou et al. (2003). Then each round fits a
linear discriminant to the result, which learns the directions that tell the classes apart, and
smooths its predictions along the graph again.

The constants were chosen together, on held-out training rows of Banking77, CLINC150 and CIFAR-10.
"""

import numpy as np
from scipy import special

from keras_sae._numerics import graph
from keras_sae._numerics.geometry import principal_directions, unit_length, within_class_whitening

_ROWS_A_NEIGHBOR = 10  # a small table gets fewer neighbours, or all its rows would be linked

# The first guess: labels spread far, and are joined with the nearness to each class's mean.
_SPREADING_ALPHA = 0.95
_SPREADING_STEPS = 30
_FIRST_GRAPH_WEIGHT = 3
_FIRST_MEAN_WEIGHT = 5

# Each round: the discriminant outweighs both, and is smoothed over close neighbours only.
_ROUNDS = 3
_SHRINKAGE = 0.8
_GRAPH_WEIGHT = 2
_MEAN_WEIGHT = 2
_DISCRIMINANT_WEIGHT = 20
_LABEL_WEIGHT = 3  # of a labeled row in the smoothing, beside 1 for any other
_SMOOTHING_ALPHA = 0.7
_SMOOTHING_STEPS = 5

_BALANCE = 0.85  # 1 would force the classes to their shares, and 0 lets one swallow another
_SINKHORN_STEPS = 20


class Propagation:
    """Builds the graph of these rows once, for any number of choices of labeled rows."""

    def __init__(self, x: np.ndarray) -> None:
        self._x = principal_directions(x)
        neighbors = int(np.clip(len(x) // _ROWS_A_NEIGHBOR, 2, graph.NEIGHBORS))
        self._graph = graph.neighbor_graph(self._x, neighbors)

    def probabilities(
        self, rows: np.ndarray, one_hot: np.ndarray, class_shares: np.ndarray
    ) -> np.ndarray:
        """For every row, given the labels of `rows`. A class with no label gets 0.

        A label that is to count more has more than 1 in `one_hot`.
        """
        has_label = one_hot.any(0)
        shares = class_shares[has_label] / class_shares[has_label].sum()
        probabilities = np.zeros((len(self._x), one_hot.shape[1]), "float32")
        probabilities[:, has_label] = self._propagate(rows, one_hot[:, has_label], shares)
        return probabilities

    def _propagate(
        self, rows: np.ndarray, one_hot: np.ndarray, class_shares: np.ndarray
    ) -> np.ndarray:
        seeds = np.zeros((len(self._x), one_hot.shape[1]), "float32")
        seeds[rows] = one_hot
        class_shares = class_shares.astype("float32")

        arrived = graph.diffuse(self._graph, seeds, _SPREADING_ALPHA, _SPREADING_STEPS) + 1e-12
        by_graph = np.log(arrived / arrived.sum(0))
        by_mean = self._x @ unit_length(seeds.T @ self._x).T
        logits = _FIRST_GRAPH_WEIGHT * by_graph + _FIRST_MEAN_WEIGHT * by_mean
        p = balanced(special.softmax(logits, axis=1), class_shares)

        by_labels = _GRAPH_WEIGHT * by_graph + _MEAN_WEIGHT * by_mean
        for _ in range(_ROUNDS):
            p[rows] = one_hot
            logits = by_labels + _DISCRIMINANT_WEIGHT * self._discriminant(p)
            p = special.softmax(logits, axis=1)
            p[rows] = _LABEL_WEIGHT * one_hot
            smoothed = graph.diffuse(self._graph, p, _SMOOTHING_ALPHA, _SMOOTHING_STEPS)
            p = balanced(np.square(smoothed), class_shares)
        return p

    def _discriminant(self, p: np.ndarray) -> np.ndarray:
        """The cosine of each row with each class's mean, once the classes are whitened."""
        means, whitening = within_class_whitening(self._x, p, _SHRINKAGE)
        return unit_length(self._x @ whitening) @ unit_length(means @ whitening).T


def balanced(
    scores: np.ndarray, class_shares: np.ndarray, strength: float = _BALANCE
) -> np.ndarray:
    """Probabilities whose classes are moved towards their shares, by unbalanced Sinkhorn steps."""
    scores = scores + 1e-15
    factors = np.ones(scores.shape[1], "float32")
    for _ in range(_SINKHORN_STEPS):
        masses = scores.T @ (1 / (scores @ factors))
        factors = (masses / (len(scores) * class_shares)) ** -strength
    scores = scores * factors
    return scores / scores.sum(1, keepdims=True)
