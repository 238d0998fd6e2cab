"""What a model's results on rows that it did not see promise for its other predictions."""

import math

import numpy as np
import scipy

# The errors that the confidences announce are scaled by what was seen, at this quantile.
_CAUTION = 0.9
# Until the rows show otherwise, there are twice as many errors as announced.
_PRIOR_SEEN = 1.0
_PRIOR_ANNOUNCED = 0.5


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
