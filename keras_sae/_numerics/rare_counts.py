"""How many rows of a rare class are left, from samples that favour its likely rows.

Weighting each sampled row by its chance of being drawn would give a wider interval than a random
sample does, since the unlikely rows are hardly drawn. So this is Bayesian, and assumes that the
class gets no commoner further down the ranking. How quickly it thins out is not assumed: from
within a few rows to not at all, and with any share scattered evenly, is averaged over.
"""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import scipy

# The class is about evenly dense down to some rank, its reach, and then thins out.
_LEAST_REACH = 5
_REACH_RATIO = 2  # between one that is tried and the next
_SHARPNESSES = (1, 4)
_SCATTERED_SHARES = (0.02, 0.1, 0.25, 0.5, 1.0)
_PRIOR_POWER = 0.75  # a count's prior falls as this power of it
_COUNTS = 2000  # that are tried; from a few hundred on, not every one
_TAIL = 0.025  # of the posterior, beyond each end of the interval


class Sample(NamedTuple):
    """The labeled rows of one audit.

    Attributes:
        pool: How many rows it was drawn from.
        is_hit: Whether each is of the class.
        ranks: Each one's place in the pool, from 0 for the likeliest. None if all had one chance.
        found: How many rows of the pool have been labeled as the class by now, with the hits.
    """

    pool: int
    is_hit: np.ndarray
    ranks: np.ndarray | None
    found: int


class Estimate(NamedTuple):
    """The posterior's median, and its central 95%."""

    median: int
    low: int
    high: int


def left(samples: Sequence[Sample], most: int, is_ranking_proven: bool = True) -> Estimate:
    """Among the `most` rows that are in every sample's pool, and still have no label.

    Until the ranking is proven to beat chance, the interval also covers that of a worthless one.
    """
    ranked = _posterior(samples, most)
    if is_ranking_proven:
        return ranked
    even = _posterior([sample._replace(ranks=None) for sample in samples], most)
    return Estimate(ranked.median, min(ranked.low, even.low), max(ranked.high, even.high))


def _posterior(samples: Sequence[Sample], most: int) -> Estimate:
    counts = np.unique(np.geomspace(1, most + 1, _COUNTS).round().astype(int)) - 1
    logs = np.log(np.diff(counts, prepend=-1)) - _PRIOR_POWER * np.log1p(counts)
    for sample in samples:
        logs += _log_likelihood(sample, counts + sample.found)
    below = np.cumsum(scipy.special.softmax(logs))
    return Estimate(*counts[np.searchsorted(below, [0.5, _TAIL, 1 - _TAIL])].tolist())


def _log_likelihood(sample: Sample, totals: np.ndarray) -> np.ndarray:
    """For each number of the class's rows in the pool, each of which lands on a rank by itself."""
    hits = sample.is_hit.sum()
    misses = totals - hits
    logs = np.full(len(totals), -np.inf)
    for shares in _shares_of_rows(sample):
        unsampled = max(1 - shares.sum(), 1e-12)
        logs = np.logaddexp(logs, np.log(shares[sample.is_hit]).sum() + misses * np.log(unsampled))
    return logs + scipy.special.gammaln(totals + 1) - scipy.special.gammaln(misses + 1)


def _shares_of_rows(sample: Sample) -> Iterator[np.ndarray]:
    """For each way in which the class may be spread, its expected share in each sampled row."""
    even = np.full(len(sample.is_hit), 1 / sample.pool)
    if sample.ranks is None:
        yield even
        return
    steps = np.log(max(sample.pool / _LEAST_REACH, 1)) / np.log(_REACH_RATIO)
    reaches = _LEAST_REACH * _REACH_RATIO ** np.arange(steps + 1)
    for reach, sharpness, scattered in itertools.product(reaches, _SHARPNESSES, _SCATTERED_SHARES):
        edges = (sample.ranks, sample.ranks + 1, np.array(sample.pool))
        before, through, total = (_share_within(own / reach, sharpness) for own in edges)
        yield (1 - scattered) * (through - before) / total + scattered * even


def _share_within(reaches: np.ndarray, sharpness: float) -> np.ndarray:
    return reaches / (1 + reaches**sharpness) ** (1 / sharpness)
