"""A graph of nearest neighbours, and diffusion along it (Zhou et al. 2003)."""

import numpy as np
import scipy  # which imports `sparse` on first use, so that a prediction is spared it

from keras_sae._numerics.neighbors import Neighbors, nearest_others

# These were chosen on held-out training rows of Banking77, CLINC150 and CIFAR-10.
NEIGHBORS = 15
_DECAY = 3.0
_LEAST_SQUARED_RADIUS = 1e-6  # for a row whose neighbours are all copies of it


def neighbor_graph(x: np.ndarray, neighbors: int = NEIGHBORS) -> "scipy.sparse.csr_array":
    return of_neighbors(nearest_others(x, neighbors))


def of_neighbors(found: Neighbors) -> "scipy.sparse.csr_array":
    """Links each row to its nearest others. The radius of a row is the distance to the last."""
    squared = np.square(found.distances)
    squared_radii = np.maximum(squared[:, -1:], _LEAST_SQUARED_RADIUS)
    sources = np.repeat(np.arange(len(squared)), squared.shape[1])
    lengths = (squared / squared_radii).ravel()
    graph = gaussian_graph(len(squared), sources, found.indices.ravel(), lengths, _DECAY)
    return graph.astype("float32")


def gaussian_graph(
    nodes: int, sources: np.ndarray, ends: np.ndarray, lengths: np.ndarray, decay: float
) -> "scipy.sparse.csr_array":
    """D^(-1/2) (W + Wᵀ) D^(-1/2), where D has the degrees and W = exp(-decay · length).

    Args:
        nodes: How many.
        sources: For each link, the node where it starts.
        ends: The node where it ends.
        lengths: Its squared length, over the squared radius of its source.
        decay: How quickly a link weakens with its length.
    """
    weights = scipy.sparse.csr_array((np.exp(-decay * lengths), (sources, ends)), (nodes, nodes))
    weights = weights + weights.T
    scale = scipy.sparse.diags_array(weights.sum(1) ** -0.5)
    return (scale @ weights @ scale).tocsr()


def diffuse(
    graph: "scipy.sparse.csr_array", seeds: np.ndarray, alpha: float, steps: int
) -> np.ndarray:
    """Σₜ alphaᵗ · graphᵗ · seeds, for t from 0 to `steps`. Each column of `seeds` spreads alone."""
    scores = seeds
    for _ in range(steps):
        scores = alpha * (graph @ scores) + seeds
    return scores
