"""Finding the few values, such as typing slips and marks for "unknown", that would set a scale."""

import numpy as np

# All of these are rules of thumb.
_FACTOR = 5  # an outlier is this many times as far from the median as any other value
_MARK_FACTOR = 10  # a value that fills many rows must be this many times further still
_MOST_SHARE = 0.05  # of the rows
_LEAST_VALUES = 10  # fewer show no range
FEW_OTHERS = 30  # where nearly all rows hold one value, such as 0, so few others show no range
BEYOND_DOUBT = 1000  # the factor that holds even then


def find(values: np.ndarray, factor: float = _FACTOR) -> np.ndarray:
    """A mask of the few values that lie `factor` times as far from the median as any other.

    One of them, such as 999999 for "unknown", may fill up to half the rows if it is further out.
    """
    is_outlier = _far_out(values, factor)
    ends = (np.nanmin(values, initial=np.inf), np.nanmax(values, initial=-np.inf))
    if any(_MOST_SHARE / 2 < np.mean(values == end) < 0.5 for end in ends):
        distinct = np.unique(values)
        is_outlier |= np.isin(values, distinct[_far_out(distinct, _MARK_FACTOR * factor)])
    return is_outlier


def _far_out(values: np.ndarray, factor: float) -> np.ndarray:
    """A mask of the values beyond the innermost jump in their distances from the median."""
    distances = np.abs(values - np.nanmedian(values))
    known = distances[~np.isnan(distances)]
    if len(known) < _LEAST_VALUES:
        return np.zeros(len(values), bool)
    most = max(1, int(_MOST_SHARE * len(known)))
    largest = -np.sort(np.partition(-known, most)[: most + 1])  # in falling order
    outer = largest[:-1]
    inner = largest[1:]
    jumps = np.flatnonzero((outer > _needed_factors(known, most, factor) * inner) & (inner > 0))
    if len(jumps) == 0:
        return np.zeros(len(values), bool)
    return distances >= outer[jumps[-1]]


def _needed_factors(distances: np.ndarray, most: int, factor: float) -> np.ndarray:
    """How large the jump must be below each of the `most` largest distances.

    `factor` is enough only for a few of the values that differ from the median, among many.
    """
    others = np.count_nonzero(distances)
    factors = np.full(most, BEYOND_DOUBT, float)
    if others >= min(FEW_OTHERS, len(distances) / 3):
        factors[: max(1, int(_MOST_SHARE * others))] = factor
    return factors
