"""Nearest neighbours by Euclidean distance, in memory that is linear in the rows."""

import math
from typing import Any, NamedTuple

import numpy as np

# In more dimensions a tree prunes too little to beat matrix products.
_MOST_TREE_DIMENSIONS = 4
_FEW_DIFFERENCES = 2**22  # which take less time than importing and setting up a search
_QUERIES_AT_ONCE = 256
_GROUP_SIZE = 16


class Neighbors(NamedTuple):
    """A row for each query, with its nearest neighbour first."""

    indices: np.ndarray
    distances: np.ndarray


def nearest(queries: np.ndarray, rows: np.ndarray, count: int) -> Neighbors:
    """For each query, the `count` nearest of `rows`, or all of them if they are fewer."""
    if count == 1 and len(queries) * rows.size <= _FEW_DIFFERENCES:
        differences = queries.astype(float)[:, None] - rows
        squared = np.einsum("ijk,ijk->ij", differences, differences)
        return Neighbors(squared.argmin(1, keepdims=True), squared.min(1, keepdims=True) ** 0.5)
    queries = queries.astype(rows.dtype, copy=False)  # the fast search needs one type
    distances, indices = _search(rows).kneighbors(queries, min(count, len(rows)))
    return Neighbors(indices, distances)


def nearest_others(rows: np.ndarray, count: int) -> Neighbors:
    """Like `nearest` among the rows themselves, where none is its own neighbour."""
    distances, indices = _search(rows).kneighbors(n_neighbors=min(count, len(rows) - 1))
    return Neighbors(indices, distances)


def roughly_nearest_others(rows: np.ndarray, count: int) -> Neighbors:
    """The same for centred rows, by products in their own precision and without scikit-learn."""
    count = min(count, len(rows) - 1)
    distances = SquaredDistances(rows)
    indices = []
    squares = []
    for start in range(0, len(rows), _QUERIES_AT_ONCE):
        squared = distances.of(rows[start : start + _QUERIES_AT_ONCE])
        np.fill_diagonal(squared[:, start:], np.inf)
        indices.append(_places_of_least(squared, count))
        squares.append(np.take_along_axis(squared, indices[-1], axis=1))
    return Neighbors(np.concatenate(indices), np.concatenate(squares).clip(0) ** 0.5)


class SquaredDistances:
    """To fixed rows. ‖q‖² - 2 q·r + ‖r‖² is one product, so rounding may leave it just below 0."""

    def __init__(self, rows: np.ndarray) -> None:
        norms = np.einsum("ij,ij->i", rows, rows)
        self._extended = np.c_[-2 * rows, np.ones_like(norms), norms]

    def of(self, queries: np.ndarray) -> np.ndarray:
        """A row for each query."""
        norms = np.einsum("ij,ij->i", queries, queries)
        return np.c_[queries, norms, np.ones_like(norms)] @ self._extended.T


def _places_of_least(values: np.ndarray, count: int) -> np.ndarray:
    """Of each row's `count` least, in order. They lie in the `count` groups with the least minima.

    Taking minima is far quicker than sorting, so only those groups are sorted.
    """
    rows, width = values.shape
    size = min(_GROUP_SIZE, math.isqrt(width // count))
    groups = width // size
    minima = values[:, : size * groups].reshape(rows, size, groups).min(1)
    best_groups = minima.argpartition(count - 1)[:, :count]
    members = (best_groups[..., None] + groups * np.arange(size)).reshape(rows, -1)
    ungrouped = np.tile(np.arange(size * groups, width), (rows, 1))
    places = np.c_[members, ungrouped]
    order = np.take_along_axis(values, places, axis=1).argsort()[:, :count]
    return np.take_along_axis(places, order, axis=1)


def _search(rows: np.ndarray) -> Any:
    from sklearn.neighbors import NearestNeighbors

    algorithm = "kd_tree" if rows.shape[1] <= _MOST_TREE_DIMENSIONS else "brute"
    return NearestNeighbors(algorithm=algorithm).fit(rows)
