"""Labels for the unlabeled rows of a wide table, such as a pretrained encoder's vectors.

Labels first spread along a neighbour graph, as in Zhou et al. (2003). Then each round fits a
discriminant to the result, which learns the directions that tell the classes apart, and smooths
its verdicts along the graph again.
"""

import numpy as np
from scipy import linalg, special

from keras_sae import _graph

_ROUNDS = 3
_EVENNESS = 0.85  # 1 would force classes of one size, and 0 lets one class swallow another


class Propagation:
    def __init__(self, x: np.ndarray) -> None:
        self._x = _graph.on_sphere(_graph.leading(x))
        self.graph = _graph.links(self._x, min(_graph.NEIGHBORS, max(2, len(x) // 10)))

    def probabilities(self, rows: np.ndarray, one_hot: np.ndarray) -> np.ndarray:
        """For every row, given the labels of `rows`."""
        x, present = self._x, one_hot.any(0)
        seeds = np.zeros((len(x), present.sum()), "float32")
        seeds[rows] = one_hot[:, present]
        flow = _graph.spread(self.graph, seeds, 0.95, 30) + 1e-12
        by_graph = np.log(flow / flow.sum(0))
        by_mean = x @ _graph.on_sphere(seeds.T @ x).T
        # Labels drawn at random tell of the classes' shares; as many for each class say nothing.
        shares = (seeds.sum(0) + 5) / (seeds.sum(0) + 5).sum()
        p = _evened(special.softmax(3 * by_graph + 5 * by_mean, axis=1), shares)
        for _ in range(_ROUNDS):
            p[rows] = seeds[rows]
            means, whitening = discriminant(x, p, shrinkage=0.8)
            cosines = _graph.on_sphere(x @ whitening) @ _graph.on_sphere(means @ whitening).T
            p = special.softmax(2 * by_graph + 2 * by_mean + 20 * cosines, axis=1)
            p[rows] = 3 * seeds[rows]
            p = _evened(np.square(_graph.spread(self.graph, p, 0.7, 5)), shares)
        everything = np.zeros((len(x), one_hot.shape[1]), "float32")
        everything[:, present] = p
        return everything


def discriminant(x: np.ndarray, p: np.ndarray, shrinkage: float) -> tuple[np.ndarray, np.ndarray]:
    """The classes' means under soft labels, and a matrix that whitens the scatter within them."""
    sizes = p.sum(0) + 1e-6
    means = p.T @ x / sizes[:, None]
    variances, axes = linalg.eigh((x.T @ x - (means.T * sizes) @ means) / len(x))
    variances = np.maximum(variances, 0)
    shrunk = (1 - shrinkage) * variances + shrinkage * max(variances.mean(), 1e-8)
    return means, (axes / np.sqrt(shrunk)).astype("float32")


def _evened(p: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Rescale the classes part of the way to their shares, by unbalanced Sinkhorn iterations."""
    p, factors = p + 1e-15, np.ones(p.shape[1], "float32")
    for _ in range(20):
        factors = (p.T @ (1 / (p @ factors)) / (len(p) * shares)) ** -_EVENNESS
    p = p * factors
    return p / p.sum(1, keepdims=True)
