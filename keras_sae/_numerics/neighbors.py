"""Exact nearest neighbours by Euclidean distance, in memory that is linear in the rows."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.neighbors import NearestNeighbors

# In more dimensions a tree prunes too little to beat matrix products.
_MOST_TREE_DIMENSIONS = 4
_FEW_QUERIES = 8  # which take less time than setting up a search


class Neighbors(NamedTuple):
    """A row for each query, with its nearest neighbour first."""

    indices: np.ndarray
    distances: np.ndarray


def nearest(queries: np.ndarray, rows: np.ndarray, count: int) -> Neighbors:
    """For each query, the `count` nearest of `rows`, or all of them if they are fewer."""
    if count == 1 and 0 < len(queries) <= _FEW_QUERIES:
        distances = cdist(queries, rows)
        return Neighbors(distances.argmin(1, keepdims=True), distances.min(1, keepdims=True))
    queries = queries.astype(rows.dtype, copy=False)  # the fast search needs one type
    distances, indices = _search(rows).kneighbors(queries, min(count, len(rows)))
    return Neighbors(indices, distances)


def nearest_others(rows: np.ndarray, count: int) -> Neighbors:
    """Like `nearest` among the rows themselves, where none is its own neighbour."""
    distances, indices = _search(rows).kneighbors(n_neighbors=min(count, len(rows) - 1))
    return Neighbors(indices, distances)


def _search(rows: np.ndarray) -> NearestNeighbors:
    algorithm = "kd_tree" if rows.shape[1] <= _MOST_TREE_DIMENSIONS else "brute"
    return NearestNeighbors(algorithm=algorithm).fit(rows)
