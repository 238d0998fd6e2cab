"""Temperature scaling (Guo et al. 2017), from predictions for rows that a model did not see."""

from typing import Any

import numpy as np
from scipy import optimize, special


def weights_of_rows(ids: np.ndarray, is_right: np.ndarray) -> np.ndarray:
    """How much each held-out row counts towards the accuracy of the model that saw every label.

    A held-out row's class was learnt from fewer labels, from half as many if it has two. So some of
    the errors would not be that model's: on texts, about a quarter with two labels a class, and a
    ninth with three. A class's only label says nothing.
    """
    counts = np.bincount(ids)[ids]
    kept = 1 - 1 / counts**2
    wrong = np.where(is_right, 0, kept)
    says = counts > 1
    right = is_right & says
    return wrong + right * (says.sum() - wrong.sum()) / max(1, right.sum())


def expected_accuracy(ids: np.ndarray, is_right: np.ndarray) -> float:
    weights = weights_of_rows(ids, is_right)
    return float((weights[is_right].sum() + 0.5) / (weights.sum() + 1))


def likeliest_temperature(
    probabilities: np.ndarray, ids: np.ndarray, by_folds: bool = True
) -> float:
    logits = np.log(probabilities + 1e-37)
    weights = weights_of_rows(ids, logits.argmax(1) == ids) if by_folds else np.ones(len(ids))

    def loss(log: Any) -> float:
        given = special.log_softmax(logits / np.exp(log), axis=1)[np.arange(len(ids)), ids]
        return float(2 * log**2 - weights @ given)  # a pull towards 1, for when labels are few

    return float(np.exp(optimize.minimize_scalar(loss, bounds=(-3, 4), method="bounded").x))


def matching_temperature(logits: np.ndarray, accuracy: float) -> float:
    """The one at which the mean confidence on these unseen rows is `accuracy`."""

    def gap(log: Any) -> float:
        return abs(special.softmax(logits / np.exp(log), axis=1).max(1).mean() - accuracy)

    return float(np.exp(optimize.minimize_scalar(gap, bounds=(-2, 5), method="bounded").x))
