"""Temperature scaling (Guo et al. 2017), from predictions for rows that a model did not see.

A temperature is found in one of two ways: it makes the labels likeliest, or it gives a wanted
confidence. A row's confidence is the probability of its likeliest class.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy


class TemperaturePrior(NamedTuple):
    """The range of the log of a temperature, and the weight of its square in the loss."""

    low: float
    high: float
    pull: float


# For a model's probabilities, which few labels should not move far from where they are.
NEAR_ONE = TemperaturePrior(-3, 4, pull=2.0)
# For scores on any scale, such as a ridge regression's.
VAGUE = TemperaturePrior(-4, 3, pull=0.1)

_MATCHING_RANGE = (np.exp(-5), np.exp(2))  # of the inverse temperature
_MATCHING_STEPS = 30
_OFFSET_PULL = 0.5  # the weight of the offsets' squares, beside 1 for each row's loss
_LEAST_SCALE = 0.1
_CAPPING_STEPS = 8  # a stored model's probabilities depend on this number


def logits_of(probabilities: np.ndarray) -> np.ndarray:
    """Logarithms that are finite in float32."""
    return np.log(probabilities + 1e-37)


def softmax(logits: np.ndarray) -> np.ndarray:
    """SciPy's takes longer to import than a command takes to predict."""
    exponentials = logits - logits.max(-1, keepdims=True)
    np.exp(exponentials, out=exponentials)
    exponentials /= exponentials.sum(-1, keepdims=True)
    return exponentials


def tempered(probabilities: np.ndarray, temperature: float) -> np.ndarray:
    if temperature == 1:
        return probabilities
    return softmax(logits_of(probabilities) / temperature)


def confidence(logits: np.ndarray) -> np.ndarray:
    return softmax(logits).max(1)


def held_out_weights(labels_in_class: np.ndarray, is_right: np.ndarray) -> np.ndarray:
    """How much each held-out row counts towards the accuracy of the model that saw every label.

    A held-out row's class was learned from fewer labels, from half as many if it has two. So some
    of the errors would not be that model's: on texts, about a quarter with two labels a class, and
    a ninth with three. Their weight goes to the right rows. A class's only label has none.
    """
    error_weights = np.where(is_right, 0, 1 - 1 / labels_in_class**2)
    is_scorable = labels_in_class > 1
    is_hit = is_right & is_scorable
    hit_weight = (is_scorable.sum() - error_weights.sum()) / max(1, is_hit.sum())
    return np.where(is_hit, hit_weight, error_weights)


def expected_accuracy(is_right: np.ndarray, weights: np.ndarray) -> float:
    """Under `held_out_weights`. Half a right row and half a wrong one are added."""
    return float((weights[is_right].sum() + 0.5) / (weights.sum() + 1))


def likeliest_temperature(
    logits: np.ndarray,
    ids: np.ndarray,
    weights: np.ndarray | None = None,
    prior: TemperaturePrior = NEAR_ONE,
    shift: np.ndarray | float = 0.0,
) -> float:
    """The one under which the classes `ids` are most probable. `shift` is added after it."""
    if weights is None:
        weights = np.ones(len(ids))

    def loss(log_temperature: float) -> float:
        tempered = logits / np.exp(log_temperature) + shift
        log_probabilities = scipy.special.log_softmax(tempered, axis=1)
        log_likelihood = weights @ log_probabilities[np.arange(len(ids)), ids]
        return float(prior.pull * log_temperature**2 - log_likelihood)

    best = scipy.optimize.minimize_scalar(loss, bounds=(prior.low, prior.high), method="bounded")
    return float(np.exp(best.x))


def cross_validated_temperature(probabilities: np.ndarray, ids: np.ndarray) -> float:
    """For the model that saw every label, from the predictions of those that saw a fold less."""
    weights = held_out_weights(np.bincount(ids)[ids], probabilities.argmax(1) == ids)
    return likeliest_temperature(logits_of(probabilities), ids, weights)


def matching_temperature(logits: np.ndarray, accuracy: float) -> float:
    """The one at which the mean confidence of these rows is `accuracy`."""

    def is_too_confident(inverse: np.ndarray) -> np.ndarray:
        return confidence(inverse * logits).mean() > accuracy

    return float(1 / _bisect(is_too_confident, *_MATCHING_RANGE, _MATCHING_STEPS))


def matching_offsets(logits: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """What to add to each class's logits to come near the `wanted` probabilities, at any scale."""

    def loss_and_gradient(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        scale = parameters[0]
        offsets = parameters[1:]
        log_probabilities = scipy.special.log_softmax(scale * logits + offsets, axis=1)
        loss = _OFFSET_PULL * offsets @ offsets - (wanted * log_probabilities).sum()
        errors = np.exp(log_probabilities) - wanted
        return loss, np.r_[(errors * logits).sum(), errors.sum(0) + 2 * _OFFSET_PULL * offsets]

    classes = logits.shape[1]
    bounds = [(_LEAST_SCALE, None), *[(None, None)] * classes]
    best = scipy.optimize.minimize(
        loss_and_gradient, np.r_[1, np.zeros(classes)], jac=True, bounds=bounds
    )
    return best.x[1:] / best.x[0]


def with_confidence_capped(probabilities: np.ndarray, caps: np.ndarray) -> np.ndarray:
    """Each row that is more confident than its cap, at the temperature that meets the cap."""
    is_over = probabilities.max(1) > caps
    if not is_over.any():
        return probabilities
    logits = logits_of(probabilities[is_over])

    def is_too_confident(inverse: np.ndarray) -> np.ndarray:
        return (confidence(inverse * logits) > caps[is_over])[:, None]

    inverse = _bisect(is_too_confident, 0.0, 1.0, _CAPPING_STEPS)
    capped = probabilities.copy()
    capped[is_over] = softmax(inverse * logits)
    return capped


def _bisect(
    is_too_high: Callable[[np.ndarray], np.ndarray], low: float, high: float, steps: int
) -> np.ndarray:
    """Where `is_too_high` turns true. It may answer for many rows, each of which gets its own."""
    middle = np.array((low + high) / 2)
    step = (high - low) / 4
    for _ in range(steps):
        middle = middle + np.where(is_too_high(middle), -step, step)
        step /= 2
    return middle
