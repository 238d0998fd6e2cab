"""Gaussian-kernel ridge regression, under three ways to measure the distance between rows.

A metric is a factor for each column, or a matrix to multiply rows by.
"""

from collections.abc import Sequence

import numpy as np

from keras_sae._numerics.geometry import within_class_whitening
from keras_sae.estimators._members import relevance, ridge
from keras_sae.estimators._members.base import Scorer, ShallowMember

_BANDWIDTHS = (0.35, 0.7, 1.4, 2.8)  # octaves about the usual distance between two rows
_MOST_CENTERS = 1000  # bounds the time of a fit
_SEARCH_ROWS = 400  # with more labels, only the best bandwidth on these and its half are tried
_SHRINKAGE = 0.3  # a rule of thumb, for a covariance from few labels


class KernelMember(ShallowMember):
    """All columns count alike."""

    _bandwidths: Sequence[float] = _BANDWIDTHS

    def _metric(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        return self._rescaled(np.ones(x.shape[1]))

    def _solve(self, x: np.ndarray, y: np.ndarray, row_weights: np.ndarray | None) -> Scorer:
        metric = self._metric(x, y)
        z = _under(metric, x)
        if row_weights is None:
            row_weights = np.ones(len(x))
        first = slice(_SEARCH_ROWS)
        bandwidth, fit = _best_fit(z[first], y[first], row_weights[first], self._bandwidths)
        if len(x) > _SEARCH_ROWS:
            finalists = [bandwidth]
            if len(self._bandwidths) > 1:
                finalists.append(bandwidth / 2)
            bandwidth, fit = _best_fit(z, y, row_weights, finalists)
        centers = z[:_MOST_CENTERS] / bandwidth
        return lambda rows: fit.scores(ridge.gaussian(_under(metric, rows) / bandwidth, centers))

    def _rescaled(self, metric: np.ndarray) -> np.ndarray:
        """So that two rows are, on average, 1 apart."""
        usual_distance = np.sqrt(2 * _under(metric, self._sample).var(0).sum())
        return metric / (usual_distance or 1)


class RelevanceMember(KernelMember):
    """Each column counts as much as the labels depend on it."""

    _bandwidths = (1.0,)  # the relevances set it too

    def _metric(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        even = super()._metric(x, y)
        return even * relevance.column_scales(x * even, y)


class WhitenedMember(KernelMember):
    """The directions in which rows of one class differ count less."""

    MOST_COLUMNS = 1000  # the metric has the square of this many values

    def _metric(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        return self._rescaled(within_class_whitening(x, y.astype(float), _SHRINKAGE).matrix)


def _under(metric: np.ndarray, x: np.ndarray) -> np.ndarray:
    return x * metric if metric.ndim == 1 else x @ metric


def _best_fit(
    z: np.ndarray, y: np.ndarray, row_weights: np.ndarray, bandwidths: Sequence[float]
) -> tuple[float, ridge.Ridge]:
    """The bandwidth with the least leave-one-out error, and its fit."""
    fits = {
        width: ridge.on_centers(z / width, y, _MOST_CENTERS, row_weights) for width in bandwidths
    }
    best = min(fits, key=lambda width: fits[width].error)
    return best, fits[best]
