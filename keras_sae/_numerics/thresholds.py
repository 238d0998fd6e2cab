"""Thresholds from rows that a model did not see: on its confidence, its errors and its tags."""

import bisect
import math
from typing import NamedTuple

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
# The surest share s of all rows is taken to hold s to this power of a rare class's unseen rows.
# That is a model with an AUC of 0.75.
_UNSEEN_POWER = 3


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


def highest_share(count: int, rows: int) -> float:
    """The highest that is plausible, where `count` of so many random rows have something."""
    if count == rows:
        return 1.0
    return float(scipy.special.betaincinv(count + 1, rows - count, _CAUTION))


class Uneven(NamedTuple):
    """Held-out rows of which nearly all are of the `commonest` class. Classes are places."""

    confidence: np.ndarray
    labels: np.ndarray
    predictions: np.ndarray
    commonest: int
    classes: int

    def least_confidence(self, most_lost: float, kept: np.ndarray | None = None) -> float:
        """The lowest from which each other class is expected to lose this share at most.

        A row is lost if it is accepted as another class. That is estimated twice, and both must
        pass: by the confidences, and by counting, with one more row of the class than was seen.
        `kept` has each class's further rows, which cannot be lost.
        """
        kept = np.zeros(self.classes) if kept is None else kept
        rare = np.arange(self.classes) != self.commonest
        is_common = self.predictions == self.commonest
        doubts = np.where(is_common, 1 - self.confidence, 0)
        expected = doubts.sum() + self.confidence[~is_common].sum() + kept[rare].sum()
        counted = np.bincount(self.labels, minlength=self.classes) + 1 + kept

        def is_too_low(least: float) -> bool:
            if doubts[self.confidence >= least].sum() > most_lost * expected:
                return True
            return bool((self.lost(least) > most_lost * counted).any())

        choices = np.r_[
            np.nextafter(self.confidence.max(), np.inf), np.unique(self.confidence)[::-1]
        ]
        return float(choices[bisect.bisect_left(choices, True, key=is_too_low) - 1])

    def lost(self, least: float) -> np.ndarray:
        """Of each rare class, how many of so many rows are lost from this confidence on."""
        is_accepted = self.confidence >= least
        is_lost = is_accepted & (self.labels != self.predictions)
        lost = np.bincount(self.labels[is_lost], minlength=self.classes)
        lost = lost + is_accepted.mean() ** _UNSEEN_POWER
        return np.where(np.arange(self.classes) == self.commonest, 0, lost)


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
