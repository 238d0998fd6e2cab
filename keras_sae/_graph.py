"""A graph of nearest neighbours, and what flows along it."""

import numpy as np
from scipy import linalg, sparse

NEIGHBORS = 15
_KEPT_VARIANCE = 0.9  # the rest is mostly noise, which would blur who is nearest
_BLOCK_VALUES = 2**23


def on_sphere(x: np.ndarray) -> np.ndarray:
    return x / np.maximum(np.linalg.norm(x, axis=1, keepdims=True), 1e-12)


def leading(x: np.ndarray) -> np.ndarray:
    """Centred rows on their leading principal axes."""
    x = x - x.mean(0)
    if x.shape[1] > 1000:
        from sklearn.utils.extmath import randomized_svd

        return x @ randomized_svd(x, min(256, len(x)), n_iter=2, random_state=0)[2].T
    variances, axes = linalg.eigh(x.T @ x)
    dropped = np.searchsorted(np.cumsum(variances), (1 - _KEPT_VARIANCE) * variances.sum())
    return x @ axes[:, min(dropped, max(0, x.shape[1] - 32)) :]


def nearest(rows: np.ndarray, nodes: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's nearest nodes and their squared distances, in order. Memory is linear."""
    count, halves = min(count, len(nodes)), np.square(nodes).sum(1) / 2
    places, distances = [], []
    for start in range(0, len(rows), size := max(1, _BLOCK_VALUES // len(nodes))):
        part = rows[start : start + size]
        gaps = halves - part @ nodes.T
        found = np.argpartition(gaps, count - 1, axis=1)[:, :count]
        gaps = np.take_along_axis(gaps, found, 1)
        places.append(np.take_along_axis(found, gaps.argsort(1), 1))
        distances.append(np.maximum(2 * np.sort(gaps, 1) + np.square(part).sum(1)[:, None], 0))
    return np.concatenate(places), np.concatenate(distances)


def links(x: np.ndarray, neighbors: int = NEIGHBORS) -> sparse.csr_matrix:
    """Symmetric, and normalised by the degrees (Zhou et al. 2003)."""
    places, distances = (found[:, 1:] for found in nearest(x, x, neighbors + 1))
    weights = np.exp(-3 * distances / np.maximum(distances[:, -1:], 1e-6))
    starts = np.arange(len(x) + 1) * places.shape[1]
    matrix = sparse.csr_matrix((weights.ravel(), places.ravel(), starts), (len(x), len(x)))
    matrix = matrix + matrix.T
    scale = sparse.diags(np.asarray(matrix.sum(1)).ravel() ** -0.5)
    return (scale @ matrix @ scale).astype("float32").tocsr()


def spread(graph: sparse.csr_matrix, sources: np.ndarray, reach: float, steps: int) -> np.ndarray:
    """Σₜ reachᵗ · graphᵗ · sources."""
    flow = sources
    for _ in range(steps):
        flow = reach * (graph @ flow) + sources
    return flow
