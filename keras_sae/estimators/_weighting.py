"""Weighing the members by their predictions for labeled rows that they did not see."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import linalg, optimize

from keras_sae._numerics.folds import Fold
from keras_sae.estimators._tasks import MANY_CLASSES, Task

_PRIOR_LABELS = 15  # the pull towards the prior weights is worth about so many labeled rows
_LEAST_WEIGHT = 0.01  # a lighter member is not worth its fit
_MOST_VALUES = 2**21  # of one member's scores, to bound the memory
_MOST_LABELS_OF_MANY = 500  # classes; more would cost far more than they tell of a few weights


class Blend(NamedTuple):
    """Each has an entry for each member."""

    inverse_temperatures: np.ndarray
    weights: np.ndarray


@dataclass(frozen=True)
class HeldOutScores:
    """The members' scores for each label, from fits that did not see it.

    Attributes:
        scores: Of the shape (members, labels, outputs).
        shifts: For each member, what is added to its scores after its temperature.
        prior: The members' weights where the labels tell nothing.
    """

    scores: np.ndarray
    shifts: np.ndarray
    task: Task
    prior: np.ndarray

    def blend(self, rows: np.ndarray) -> Blend:
        """The one that suits the labels at `rows` best."""
        rows = rows[self.task.scorable[rows]]
        outputs = self.task.y.shape[1]
        rows = rows[: _MOST_LABELS_OF_MANY if outputs > MANY_CLASSES else _MOST_VALUES // outputs]
        if len(rows) < 2:
            return Blend(np.ones(len(self.scores)), self.prior)
        scores = self.scores[:, rows].astype(float)
        members = zip(scores, self.shifts, strict=True)
        factors = np.array([self.task.inverse_temperature(*member, rows) for member in members])
        predictions = self._predictions(scores, factors)
        weights = convex_weights(
            predictions, self.task.y[rows], self.prior, self.task.label_weights[rows]
        )
        weights[weights < _LEAST_WEIGHT] = 0
        return Blend(factors, weights / weights.sum())

    def cross_validated_predictions(self, folds: Sequence[Fold]) -> np.ndarray:
        """The ensemble's, each fold under a blend that was chosen on the other folds."""
        joined = np.zeros_like(self.task.y)
        for train, held_out in folds:
            blend = self.blend(train)
            predictions = self._predictions(self.scores[:, held_out], blend.inverse_temperatures)
            joined[held_out] = np.tensordot(blend.weights, predictions, 1)
        return joined

    def _predictions(self, scores: np.ndarray, inverse_temperatures: np.ndarray) -> np.ndarray:
        factors = inverse_temperatures.reshape(-1, 1, 1).astype(scores.dtype)
        return self.task.activate(scores * factors + self.shifts[:, None])


def convex_weights(
    predictions: np.ndarray, y: np.ndarray, prior: np.ndarray, label_weights: np.ndarray
) -> np.ndarray:
    """Weights of at least 0 that add up to 1, with the least squared error, pulled to `prior`.

    `predictions` has the shape (members, *y.shape).
    """
    members = len(predictions)
    errors = ((predictions - y) * np.sqrt(label_weights)[:, None]).reshape(members, -1)
    products = errors @ errors.T
    # In units of the best member's error, unless that is next to none.
    floor = 1e-8 * products.diagonal().max() + 1e-12
    products = products / max(products.diagonal().min(), floor)

    # For weights that add up to 1, this matrix times the weights is their offset from the prior.
    offset = np.eye(members) - prior[:, None]
    effective_labels = label_weights.sum() ** 2 / np.square(label_weights).sum()
    pull = _PRIOR_LABELS / effective_labels * offset.T @ offset
    root = linalg.cholesky(products + pull + 1e-9 * np.eye(members))

    # Scaled to add up to 1, this least-squares solution is the one on the simplex.
    wanted = np.r_[np.zeros(members), 1.0]
    weights, _ = optimize.nnls(np.vstack([root, np.ones(members)]), wanted)
    return weights / weights.sum()
