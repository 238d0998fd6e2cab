"""Dividing rows into groups of like ones, by Ward's method."""

import numpy as np
import scipy

from keras_sae._numerics import graph
from keras_sae._numerics.neighbors import roughly_nearest_others

MOST_ROWS = 3000  # the method's memory grows with their square
_COUNTS = (*range(2, 11), 12, 15, 20, 25, 30, 40)
_LEAST_MEAN_SIZE = 5
_ROWS_A_NEIGHBOR = 20  # a small table gets fewer neighbours, or its groups would blur
_SMOOTHING_STEPS = 2
_NEARLY = 0.95  # of the best silhouette; the finest division that reaches it is taken


def of(points: np.ndarray, count: int | None = None) -> np.ndarray:
    """For each row its group, numbered from 0. Without a `count`, the silhouette chooses one."""
    from sklearn.metrics import euclidean_distances, silhouette_score

    if len(points) < 2:
        return np.zeros(len(points), int)
    tree = scipy.cluster.hierarchy.ward(_smoothed(points - points.mean(0)))

    def cut(groups: int) -> np.ndarray:
        ids = scipy.cluster.hierarchy.fcluster(tree, groups, "maxclust")
        return np.unique(ids, return_inverse=True)[1]

    if count:
        return cut(count)
    cuts = [cut(groups) for groups in _COUNTS if groups * _LEAST_MEAN_SIZE <= len(points)]
    cuts = [ids for ids in cuts if ids.any()]  # copies of one row cannot be divided
    distances = euclidean_distances(points)  # smoothed, every chance clump would score well
    scores = np.array([silhouette_score(distances, ids, metric="precomputed") for ids in cuts])
    if not (scores > 0).any():
        return np.zeros(len(points), int)
    return cuts[np.flatnonzero(scores >= _NEARLY * scores.max())[-1]]


def _smoothed(points: np.ndarray) -> np.ndarray:
    """Each moved towards its neighbours, which takes away what is peculiar to it."""
    neighbors = min(graph.NEIGHBORS, len(points) // _ROWS_A_NEIGHBOR)
    if not neighbors:
        return points
    links = graph.of_neighbors(roughly_nearest_others(points, neighbors))
    for _ in range(_SMOOTHING_STEPS):
        points = links @ points / links.sum(1)[:, None]
    return points
