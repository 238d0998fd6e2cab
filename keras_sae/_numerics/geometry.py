"""Changes of coordinates after which near rows are more likely to share a class."""

from typing import NamedTuple

import numpy as np
import scipy

# The rest of the variance is mostly noise, which would blur who is nearest. Like the least number
# of axes, this was chosen on held-out training rows of Banking77, CLINC150 and CIFAR-10.
_KEPT_VARIANCE = 0.9
_LEAST_AXES = 32
# Past this width a whole covariance matrix is slow, so a fixed number of axes is estimated.
_MOST_EXACT_COLUMNS = 1000
_ESTIMATED_AXES = 256
_TINY = 1e-8


class Whitening(NamedTuple):
    """What `within_class_whitening` finds."""

    class_means: np.ndarray  # before whitening
    matrix: np.ndarray  # to multiply rows by


def unit_length(x: np.ndarray) -> np.ndarray:
    """Each row scaled to length 1. A row of zeros stays, and so does an array with no rows."""
    lengths = np.sqrt(np.einsum("ij,ij->i", x, x))[:, None]
    return x / np.where(lengths < 10 * np.finfo(lengths.dtype).eps, 1, lengths)


def in_metric(x: np.ndarray, metric: np.ndarray) -> np.ndarray:
    """Each feature times its factor in `metric`, without those whose factor is 0."""
    scaled = x * metric
    return scaled if metric.all() else scaled[:, metric > 0]


def principal_coordinates(x: np.ndarray) -> np.ndarray:
    """The centred rows on their leading principal axes."""
    x = x - x.mean(0)
    if x.shape[1] > _MOST_EXACT_COLUMNS:
        return _on_estimated_axes(x)
    variances, axes = np.linalg.eigh(x.T @ x)  # the least first
    explained = np.cumsum(variances[::-1].clip(0))
    needed = 1 + np.searchsorted(explained, _KEPT_VARIANCE * explained[-1], side="right")
    return x @ axes[:, ::-1][:, : max(needed, _LEAST_AXES)].copy()


def _on_estimated_axes(x: np.ndarray) -> np.ndarray:
    from sklearn.decomposition import PCA

    axes = min(_ESTIMATED_AXES, len(x))
    pca = PCA(axes, svd_solver="randomized", iterated_power=2, random_state=0)
    with np.errstate(invalid="ignore"):  # PCA divides by the total variance, which may be 0
        return pca.fit(x).transform(x)


def principal_directions(x: np.ndarray) -> np.ndarray:
    """The same at length 1, so that neighbours are found by angle, as suits wide rows."""
    return unit_length(principal_coordinates(x))


def within_class_whitening(x: np.ndarray, memberships: np.ndarray, shrinkage: float) -> Whitening:
    """Shrinks the directions in which rows of one class differ, as a linear discriminant does.

    Args:
        x: The rows.
        memberships: For each row, its one-hot class or its classes' probabilities.
        shrinkage: How far the covariance is moved towards a sphere, from 0 to 1.
    """
    from sklearn.covariance import shrunk_covariance

    sizes = np.maximum(memberships.sum(0), _TINY)
    means = memberships.T @ x / sizes[:, None]
    covariance = (x.T @ x - (means.T * sizes) @ means) / len(x)
    variances, axes = scipy.linalg.eigh(shrunk_covariance(covariance, shrinkage), driver="evd")
    matrix = axes / np.sqrt(np.maximum(variances, _TINY))
    return Whitening(means, matrix.astype(x.dtype))
