"""The normal distribution that best explains a table with gaps, by expectation maximisation.

Its expected values for a row's gaps are the best linear guess (Little and Rubin 2019, chapter 11).
"""

from typing import NamedTuple

import numpy as np

_ITERATIONS = 12
# Each stands for so many further rows whose columns are independent. Hidden cells choose one.
_PRIORS = (0.3, 3.0, 30.0)
_HIDDEN_SHARE = 0.1
_MOST_VALUES = 2**22  # of the small matrices that are inverted at once


class Gaussian(NamedTuple):
    mean: np.ndarray
    precision: np.ndarray  # the inverse of the covariance


def fitted(x: np.ndarray) -> Gaussian:
    """`x` has standardised columns, and NaN for its gaps."""
    is_hidden = (np.random.default_rng(0).random(x.shape) < _HIDDEN_SHARE) & ~np.isnan(x)
    reduced = np.where(is_hidden, np.nan, x)
    errors = []
    for prior in _PRIORS:
        guesses, _ = expected(reduced, _most_likely(reduced, prior))
        errors.append(np.square(guesses - x)[is_hidden].sum())
    return _most_likely(x, _PRIORS[np.argmin(errors)])


def _most_likely(x: np.ndarray, prior: float) -> Gaussian:
    identity = np.eye(x.shape[1])
    gaussian = Gaussian(np.zeros(x.shape[1]), identity)
    for _ in range(_ITERATIONS):
        filled, doubt = expected(x, gaussian)
        centered = filled - filled.mean(0)
        covariance = (centered.T @ centered + doubt + prior * identity) / (len(x) + prior)
        gaussian = Gaussian(filled.mean(0), np.linalg.inv(covariance))
    return gaussian


def expected(x: np.ndarray, gaussian: Gaussian) -> tuple[np.ndarray, np.ndarray]:
    """The rows with their gaps' expected values, and the sum of those gaps' covariances."""
    is_gap = np.isnan(x)
    centered = np.where(is_gap, 0, x - gaussian.mean)
    pulls = centered @ gaussian.precision
    doubt = np.zeros_like(gaussian.precision)
    for rows in _with_as_many_gaps(is_gap):
        gaps = np.nonzero(is_gap[rows])[1].reshape(len(rows), -1)
        cells = (rows[:, None], gaps)
        pairs = (gaps[:, :, None], gaps[:, None, :])
        covariances = np.linalg.inv(gaussian.precision[pairs])
        centered[cells] = -np.einsum("rij,rj->ri", covariances, pulls[cells])
        np.add.at(doubt, pairs, covariances)
    return centered + gaussian.mean, doubt


def _with_as_many_gaps(is_gap: np.ndarray) -> list[np.ndarray]:
    """Groups of rows, which can be solved together. Whole rows are in none."""
    counts = is_gap.sum(1)
    groups = []
    for count in np.unique(counts[counts > 0]):
        rows = np.flatnonzero(counts == count)
        groups += np.array_split(rows, 1 + len(rows) * count**2 // _MOST_VALUES)
    return groups
