"""Thresholds from rows that a model did not see: on its confidence, its errors and its tags."""

import math

import numpy as np
import scipy

# A tag's own best threshold counts as much as the common one from so many of its labels on.
# A rule of thumb: from a few labels it is mostly noise.
_LABELS_TO_TRUST = 20

# The errors that the confidences announce are scaled by what was seen, at this quantile.
_CAUTION = 0.9
# Until the rows show otherwise, there are twice as many errors as announced.
_PRIOR_SEEN = 1.0
_PRIOR_ANNOUNCED = 0.5


def expected_f1(predicted: np.ndarray, y: np.ndarray) -> float:
    """To choose by, and never stated: `y` may hold the chance of each tag."""
    return float(2 * (predicted * y).sum() / max(predicted.sum() + y.sum(), 1))


def best_common(scores: np.ndarray, y: np.ndarray) -> float:
    """The one threshold for all tags with the highest micro-F1."""
    order = np.argsort(-scores, axis=None)
    hits = np.cumsum(y.ravel()[order])
    f1 = 2 * hits / (np.arange(1, len(order) + 1) + y.sum())
    return _below(scores.ravel()[order], int(f1.argmax()))


def for_each_tag(scores: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Between the common threshold and each tag's own best, by how many labels the tag has."""
    common = best_common(scores, y)
    # At the optimum, a prediction pays if it is right more often than half the F1 (Lipton 2014).
    cost = expected_f1(scores >= common, y) / 2
    thresholds = np.full(y.shape[1], common)
    for tag in np.flatnonzero(y.any(0)):
        order = np.argsort(-scores[:, tag])
        gains = np.cumsum(y[order, tag] - cost)
        if gains.max() > 0:
            own = _below(scores[order, tag], int(gains.argmax()))
            labels = y[:, tag].sum()
            thresholds[tag] += labels / (labels + _LABELS_TO_TRUST) * (own - common)
    return thresholds


def _below(falling: np.ndarray, last: int) -> float:
    """Halfway from the last score that passes to the next."""
    return float(falling[last : last + 2].mean())


def least_confidence(
    confidence: np.ndarray, is_right: np.ndarray, weights: np.ndarray, accuracy: float
) -> float:
    """The lowest confidence from which predictions are, together, right at least this often.

    Counting errors alone would take hundreds of rows. So the confidences say how many to expect,
    and the rows only by what factor that is off: a Poisson rate, with a gamma posterior.
    """
    order = np.argsort(-confidence, kind="stable")
    confidence = confidence[order]
    weights = weights[order]
    announced = np.cumsum(weights * (1 - confidence))
    seen = np.cumsum(weights * ~is_right[order])
    cautious = scipy.special.gammaincinv(seen + _PRIOR_SEEN, _CAUTION)  # the posterior's quantile
    factors = cautious / (announced + _PRIOR_ANNOUNCED)
    error_rates = np.maximum(factors * announced, seen) / np.cumsum(weights)
    ends_a_tie = np.r_[np.diff(confidence) < 0, True]
    is_enough = (error_rates <= 1 - accuracy) & ends_a_tie
    if is_enough.any():
        return float(confidence[is_enough].min())
    # Only a row that is surer than all of these may do.
    on_its_own = 1 - (1 - accuracy) / max(1, factors[-1])
    return float(max(on_its_own, np.nextafter(confidence[0], np.inf)))


def confidence_in_tags(probabilities: np.ndarray, is_predicted: np.ndarray) -> np.ndarray:
    """The chance that a row has exactly the predicted tags, if they are independent."""
    return np.where(is_predicted, probabilities, 1 - probabilities).prod(1)


def error_bound(errors: np.ndarray, coverage: float) -> np.ndarray:
    """For each column, the conformal quantile: a new error stays within it this often."""
    rank = math.ceil(round((len(errors) + 1) * coverage, 9))
    if rank > len(errors):
        needed = math.ceil(round(coverage / (1 - coverage), 9))
        raise ValueError(
            f"An interval of {coverage:g} takes {needed:,} held-out errors, but the model has "
            f"{len(errors):,}. Label more rows, or ask for less."
        )
    return np.sort(errors, axis=0)[rank - 1]
