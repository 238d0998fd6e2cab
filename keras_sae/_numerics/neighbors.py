"""Nearest neighbours by Euclidean distance, in memory that is linear in the rows."""

import math
from typing import Any, NamedTuple

import numpy as np

# In more dimensions a tree prunes too little to beat matrix products.
_MOST_TREE_DIMENSIONS = 4
_QUERIES_AT_ONCE = 256
_GROUP_SIZE = 16


class Neighbors(NamedTuple):
    """A row for each query, with its nearest neighbour first."""

    indices: np.ndarray
    distances: np.ndarray


def nearest(queries: np.ndarray, rows: np.ndarray, count: int) -> Neighbors:
    """For each query, the `count` nearest of `rows`, or all of them if they are fewer."""
    count = min(count, len(rows))
    center = rows.mean(0, dtype=float)
    distances = SquaredDistances(rows - center)  # in float64, as their difference is small
    return _least(distances, queries - center, count, skips_own=False)


def nearest_others(rows: np.ndarray, count: int) -> Neighbors:
    """Like `nearest` among the rows themselves, where none is its own neighbour."""
    distances, indices = _search(rows).kneighbors(n_neighbors=min(count, len(rows) - 1))
    return Neighbors(indices, distances)


def roughly_nearest_others(rows: np.ndarray, count: int) -> Neighbors:
    """The same for centred rows, by products in their own precision and without scikit-learn."""
    return _least(SquaredDistances(rows), rows, min(count, len(rows) - 1), skips_own=True)


class SquaredDistances:
    """To fixed rows. ‖q‖² - 2 q·r + ‖r‖² is one product, so rounding may leave it just below 0."""

    def __init__(self, rows: np.ndarray) -> None:
        norms = np.einsum("ij,ij->i", rows, rows)
        self._extended = np.c_[-2 * rows, np.ones_like(norms), norms]

    def of(self, queries: np.ndarray) -> np.ndarray:
        """A row for each query."""
        norms = np.einsum("ij,ij->i", queries, queries)
        return np.c_[queries, norms, np.ones_like(norms)] @ self._extended.T


def _least(
    distances: SquaredDistances, queries: np.ndarray, count: int, skips_own: bool
) -> Neighbors:
    indices = [np.zeros((0, count), int)]
    squares = [np.zeros((0, count), queries.dtype)]
    for start in range(0, len(queries), _QUERIES_AT_ONCE):
        squared = distances.of(queries[start : start + _QUERIES_AT_ONCE])
        if skips_own:
            np.fill_diagonal(squared[:, start:], np.inf)
        indices.append(_places_of_least(squared, count))
        squares.append(np.take_along_axis(squared, indices[-1], axis=1))
    return Neighbors(np.concatenate(indices), np.concatenate(squares).clip(0) ** 0.5)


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
