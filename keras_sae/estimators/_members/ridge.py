"""Ridge regression, solved exactly, at the strength with the least leave-one-out error."""

from typing import NamedTuple

import numpy as np
from scipy import linalg
from sklearn.metrics.pairwise import euclidean_distances

STRENGTHS = np.logspace(-4, 1, 11)
# Eigenvalues below these fractions of the largest are rounding error, or would magnify it.
_LEAST_FEATURE_EIGENVALUE = 1e-10
_LEAST_KERNEL_EIGENVALUE = 1e-6


class Ridge(NamedTuple):
    """A fit at its best strength."""

    error: float  # leave-one-out
    weights: np.ndarray
    bias: np.ndarray


def gaussian(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """exp(-‖aᵢ - bⱼ‖²)."""
    return np.exp(-euclidean_distances(a, b, squared=True))


def on_gram(gram: np.ndarray, y: np.ndarray) -> Ridge:
    """Weights on the Gram matrix's columns. Adding 1 to it lets the bias move too."""
    eigenvalues, basis = linalg.eigh(gram + 1, driver="evd")
    fit = _dual(basis, np.maximum(eigenvalues, 0), y)
    return fit._replace(bias=fit.bias + fit.weights.sum(0))


def on_features(features: np.ndarray, y: np.ndarray) -> Ridge:
    """Weights on the features' columns, through the smaller of the two Gram matrices."""
    center = features.mean(0)
    features = features - center
    if len(features) <= features.shape[1]:
        fit = on_gram(features @ features.T, y)
    else:
        eigenvalues, axes = linalg.eigh(features.T @ features, driver="evd")
        kept = eigenvalues > _LEAST_FEATURE_EIGENVALUE * max(eigenvalues[-1], 1e-10)
        basis = features @ (axes[:, kept] / np.sqrt(eigenvalues[kept]))
        fit = _dual(basis, eigenvalues[kept], y)
    weights = features.T @ fit.weights
    return Ridge(fit.error, weights, fit.bias - center @ weights)


def on_centers(z: np.ndarray, y: np.ndarray, count: int) -> Ridge:
    """Weights on the similarities to the first `count` rows (Nyström's method, if not all)."""
    similarities = gaussian(z, z[:count])
    if len(z) <= count:
        return on_gram(similarities, y)
    eigenvalues, axes = linalg.eigh(similarities[:count], driver="evd")
    kept = eigenvalues > _LEAST_KERNEL_EIGENVALUE * eigenvalues[-1]
    projection = axes[:, kept] / np.sqrt(eigenvalues[kept])
    fit = on_features(similarities @ projection, y)
    return fit._replace(weights=projection @ fit.weights)


def _dual(basis: np.ndarray, eigenvalues: np.ndarray, y: np.ndarray) -> Ridge:
    """A weight for each row, under the Gram matrix basis · diag(eigenvalues) · basisᵀ."""
    mean = y.mean(0)
    projected = basis.T @ (y - mean)
    squared_basis = np.square(basis)

    def fit_at(strength: float) -> Ridge:
        shrinkage = eigenvalues / (eigenvalues + strength)
        residuals = y - mean - basis @ (shrinkage[:, None] * projected)
        leverages = squared_basis @ shrinkage
        left_out = residuals / np.maximum(1 - leverages - 1e-12, 1e-12)[:, None]
        return Ridge(float(np.square(left_out).mean()), residuals / strength, mean)

    return min(map(fit_at, STRENGTHS), key=lambda fit: fit.error)
