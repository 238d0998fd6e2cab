"""Labels for the unlabeled rows of a wide table, such as a pretrained encoder's vectors.

Labels first spread along a neighbour graph, as in Zhou et al. (2003). Then each round fits a
linear discriminant to the result, which learns the directions that tell the classes apart, and
smooths its predictions along the graph again.

Neighbours may share a topic and not a class, and then every round would only find topics. So the
graph is tested on the labels. The worse it does, the more a ridge classifier takes its place.

The constants were chosen together, on held-out training rows of Banking77, CLINC150 and CIFAR-10.
Those for a poor graph were chosen on training rows of TREC and SST-2, and on synthetic topics.
"""

from typing import NamedTuple

import numpy as np
from sklearn.linear_model import Ridge

from keras_sae._numerics import folds, graph
from keras_sae._numerics.calibration import softmax
from keras_sae._numerics.geometry import principal_directions, unit_length, within_class_whitening


class _Mix(NamedTuple):
    """The weights of each source of logits, and how far predictions are smoothed."""

    first_graph: float  # in the first guess
    graph: float  # in the rounds
    mean: float  # the nearness to each class's mean, in the rounds
    ridge: float
    smoothing_alpha: float


# By the graph's skill: its accuracy on held-out labels, from 0 for chance to 1.
_MIXES = {
    0.1: _Mix(first_graph=1, graph=0, mean=10, ridge=30, smoothing_alpha=0),
    0.35: _Mix(first_graph=1, graph=0, mean=10, ridge=3, smoothing_alpha=0.7),
    0.55: _Mix(first_graph=2, graph=1, mean=6, ridge=0, smoothing_alpha=0.7),
    0.7: _Mix(first_graph=3, graph=2, mean=2, ridge=0, smoothing_alpha=0.7),
}
_PRIOR_SKILL = 0.7
_PRIOR_SKILL_LABELS = 10  # it counts as much as so many labels

_ROWS_A_NEIGHBOR = 10  # a small table gets fewer neighbours, or all its rows would be linked
_SPREADING_ALPHA = 0.95
_SPREADING_STEPS = 30
_FIRST_MEAN_WEIGHT = 5
_RIDGE_STRENGTH = 0.3

_ROUNDS = 3
_SHRINKAGE = 0.8
_DISCRIMINANT_WEIGHT = 20
_LABEL_WEIGHT = 3  # of a labeled row in the smoothing, beside 1 for any other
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

    def agreement_of_neighbors(self, ids: np.ndarray) -> float:
        """The share of the graph's weight that joins rows of one class."""
        links = self._graph.tocoo()
        return float(np.average(ids[links.row] == ids[links.col], weights=links.data))

    def _propagate(
        self, rows: np.ndarray, one_hot: np.ndarray, class_shares: np.ndarray
    ) -> np.ndarray:
        class_shares = class_shares.astype("float32")
        by_graph, skill = self._spread(rows, one_hot)
        mix = _mix_at(skill)
        by_mean = self._x @ unit_length(one_hot.T @ self._x[rows]).T
        by_ridge = mix.ridge * self._ridge(rows, one_hot) if mix.ridge else 0

        logits = mix.first_graph * by_graph + _FIRST_MEAN_WEIGHT * by_mean + by_ridge
        p = balanced(softmax(logits), class_shares)

        by_labels = mix.graph * by_graph + mix.mean * by_mean + by_ridge
        for _ in range(_ROUNDS):
            p[rows] = one_hot
            logits = by_labels + _DISCRIMINANT_WEIGHT * self._discriminant(p)
            p = softmax(logits)
            p[rows] = _LABEL_WEIGHT * one_hot
            smoothed = graph.diffuse(self._graph, p, mix.smoothing_alpha, _SMOOTHING_STEPS)
            p = balanced(np.square(smoothed), class_shares)
        return p

    def _spread(self, rows: np.ndarray, one_hot: np.ndarray) -> tuple[np.ndarray, float]:
        """Each row's logits by the graph, and the graph's skill.

        The labels spread in two halves, each of which is a test for the other.
        """
        ids = one_hot.argmax(1)
        is_second = folds.is_in_second_half(ids)
        first = self._arrivals(rows[~is_second], one_hot[~is_second])
        second = self._arrivals(rows[is_second], one_hot[is_second])
        by_other = np.where(is_second[:, None], _per_class(first)[rows], _per_class(second)[rows])
        return np.log(_per_class(first + second)), _skill(by_other, ids)

    def _arrivals(self, rows: np.ndarray, one_hot: np.ndarray) -> np.ndarray:
        """How much of each class's labels reaches each row."""
        seeds = np.zeros((len(self._x), one_hot.shape[1]), "float32")
        seeds[rows] = one_hot
        return graph.diffuse(self._graph, seeds, _SPREADING_ALPHA, _SPREADING_STEPS) + 1e-12

    def _ridge(self, rows: np.ndarray, one_hot: np.ndarray) -> np.ndarray:
        """Every row's scores by the labeled rows alone, with a deviation of 1."""
        ridge = Ridge(_RIDGE_STRENGTH).fit(self._x[rows], one_hot > 0, one_hot.sum(1))
        scores = ridge.predict(self._x).reshape(len(self._x), -1)
        scores -= scores.mean(1, keepdims=True)
        return scores / (scores.std() or 1)

    def _discriminant(self, p: np.ndarray) -> np.ndarray:
        """The cosine of each row with each class's mean, once the classes are whitened."""
        means, whitening = within_class_whitening(self._x, p, _SHRINKAGE)
        return unit_length(self._x @ whitening) @ unit_length(means @ whitening).T


def _per_class(arrivals: np.ndarray) -> np.ndarray:
    """So that a class gains nothing from having more labels, or better linked ones."""
    return arrivals / arrivals.sum(0)


def _skill(held_out_scores: np.ndarray, ids: np.ndarray) -> float:
    """Among the classes that have a label in each half."""
    has_two = np.bincount(ids) > 1
    if has_two.sum() < 2:
        return _PRIOR_SKILL
    predicted = (held_out_scores * has_two).argmax(1)
    is_right = (predicted == ids)[has_two[ids]]
    chance = 1 / has_two.sum()
    skill = (is_right.mean() - chance) / (1 - chance)
    return float(np.average([skill, _PRIOR_SKILL], weights=[len(is_right), _PRIOR_SKILL_LABELS]))


def _mix_at(skill: float) -> _Mix:
    by_field = zip(*_MIXES.values(), strict=True)
    return _Mix(*(float(np.interp(skill, list(_MIXES), values)) for values in by_field))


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
