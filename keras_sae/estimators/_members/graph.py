"""A member for which rows are alike if short paths join them, through unlabeled rows too."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import linalg
from sklearn.metrics.pairwise import euclidean_distances

from keras_sae._numerics.calibration import softmax
from keras_sae._numerics.geometry import unit_length
from keras_sae._numerics.graph import gaussian_graph
from keras_sae.estimators._members import ridge
from keras_sae.estimators._members.base import Scorer, ShallowMember

_MOST_NODES = 1500  # their matrix is inverted
# Rules of thumb. The member as a whole was measured on the tables' development splits.
_NEIGHBORS = 7
_DECAY = 4.0
_LEAK = 0.05  # what a walk loses at each step
_ASSIGNMENT_DECAY = 8.0  # of a row's weight on a node, over one usual squared radius
_LEAST_SQUARED_RADIUS = 1e-3  # of the mean squared distance, for a row with many copies


class _Nodes(NamedTuple):
    """How a row is placed among the nodes, and what each node stands for."""

    rows: np.ndarray
    sharpness: float
    embedding: np.ndarray  # for each node, where walks from it arrive

    def assignment(self, x: np.ndarray) -> np.ndarray:
        """A softmax over -‖x - node‖², which does not depend on ‖x‖²."""
        closeness = x @ (2 * self.sharpness * self.rows.T)
        closeness -= self.sharpness * np.square(self.rows).sum(1)
        return softmax(closeness)


class GraphMember(ShallowMember):
    """Ridge regression on the embeddings of the nodes around a row."""

    LEAST_ROWS = 2 * _NEIGHBORS + 1

    def _solve(self, x: np.ndarray, y: np.ndarray, row_weights: np.ndarray | None) -> Scorer:
        nodes = self._nodes
        fit = ridge.on_features(nodes.assignment(x) @ nodes.embedding, y, row_weights)
        by_node = fit.scores(nodes.embedding)
        return lambda rows: nodes.assignment(rows) @ by_node

    @cached_property
    def _nodes(self) -> _Nodes:
        """They need no label, so every fold uses the same."""
        nodes = self._sample[:_MOST_NODES]
        squared = euclidean_distances(nodes, squared=True)
        squared_radii = np.partition(squared, _NEIGHBORS, axis=1)[:, _NEIGHBORS]
        squared_radii = np.maximum(squared_radii, _LEAST_SQUARED_RADIUS * squared.mean() + 1e-9)
        sharpness = _ASSIGNMENT_DECAY / float(np.median(squared_radii))
        return _Nodes(nodes, sharpness, _walks(squared, squared_radii))


def _walks(squared: np.ndarray, squared_radii: np.ndarray) -> np.ndarray:
    """Diffusion from every node, to the end, given the squared distances between the nodes."""
    # All nodes within the radius, not a number of them: rows of categories often tie.
    is_link = squared <= squared_radii[:, None]
    np.fill_diagonal(is_link, False)
    sources, ends = np.nonzero(is_link)
    lengths = squared[sources, ends] / squared_radii[sources]
    graph = gaussian_graph(len(squared), sources, ends, lengths, _DECAY)
    return unit_length(linalg.inv((1 + _LEAK) * np.eye(len(squared)) - graph.toarray()))
