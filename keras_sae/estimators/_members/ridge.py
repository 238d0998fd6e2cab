"""Ridge regression, solved exactly, at the strength with the least leave-one-out error.

A row's squared error counts as much as its entry in `row_weights`, if there are any.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import linalg
from sklearn.metrics.pairwise import rbf_kernel

STRENGTHS = np.logspace(-4, 1, 11)
_MOST_TRIED_OUTPUTS = 150  # of more, an even sample chooses the strength
# Eigenvalues below these fractions of the largest are rounding error, or would magnify it.
_LEAST_FEATURE_EIGENVALUE = 1e-10
_LEAST_KERNEL_EIGENVALUE = 1e-6


class Ridge(NamedTuple):
    """A fit at its best strength."""

    error: float  # leave-one-out
    weights: np.ndarray
    bias: np.ndarray

    def scores(self, features: np.ndarray) -> np.ndarray:
        return features @ self.weights + self.bias


def gaussian(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """exp(-‖aᵢ - bⱼ‖²)."""
    return rbf_kernel(a, b, gamma=1)


def on_gram(gram: np.ndarray, y: np.ndarray, row_weights: np.ndarray | None = None) -> Ridge:
    """Weights on the Gram matrix's columns. Adding 1 to it lets the bias move too."""
    roots = _roots(row_weights, len(y))
    eigenvalues, basis = linalg.eigh(roots * (gram + 1) * roots.T, driver="evd")
    fit = _dual(basis, np.maximum(eigenvalues, 0), y, roots)
    return fit._replace(bias=fit.bias + fit.weights.sum(0))


def on_features(
    features: np.ndarray, y: np.ndarray, row_weights: np.ndarray | None = None
) -> Ridge:
    """Weights on the features' columns, through the smaller of the two Gram matrices."""
    center = np.average(features, 0, row_weights)
    features = features - center
    if len(features) <= features.shape[1]:
        fit = on_gram(features @ features.T, y, row_weights)
    else:
        roots = _roots(row_weights, len(y))
        scaled = roots * features
        eigenvalues, axes = linalg.eigh(scaled.T @ scaled, driver="evd")
        kept = eigenvalues > _LEAST_FEATURE_EIGENVALUE * max(eigenvalues[-1], 1e-10)
        basis = scaled @ (axes[:, kept] / np.sqrt(eigenvalues[kept]))
        fit = _dual(basis, eigenvalues[kept], y, roots)
    weights = features.T @ fit.weights
    return Ridge(fit.error, weights, fit.bias - center @ weights)


def on_centers(z: np.ndarray, y: np.ndarray, count: int, row_weights: np.ndarray) -> Ridge:
    """Weights on the similarities to the first `count` rows (Nyström's method, if not all)."""
    similarities = gaussian(z, z[:count])
    if len(z) <= count:
        return on_gram(similarities, y, row_weights)
    eigenvalues, axes = linalg.eigh(similarities[:count], driver="evd")
    kept = eigenvalues > _LEAST_KERNEL_EIGENVALUE * eigenvalues[-1]
    projection = axes[:, kept] / np.sqrt(eigenvalues[kept])
    fit = on_features(similarities @ projection, y, row_weights)
    return fit._replace(weights=projection @ fit.weights)


def _roots(row_weights: np.ndarray | None, rows: int) -> np.ndarray:
    """As a column. Rows that are scaled by these make a weighted fit a plain one."""
    return np.ones((rows, 1)) if row_weights is None else np.sqrt(row_weights)[:, None]


def _dual(basis: np.ndarray, eigenvalues: np.ndarray, y: np.ndarray, roots: np.ndarray) -> Ridge:
    """A weight for each row, where the scaled Gram matrix is basis · diag(eigenvalues) · basisᵀ."""
    mean = np.average(y, 0, np.square(roots[:, 0]))
    centered = roots * (y - mean)
    projected = basis.T @ centered
    squared_basis = np.square(basis)

    def fit_at(strength: float, outputs: slice) -> Ridge:
        shrinkage = eigenvalues / (eigenvalues + strength)
        residuals = centered[:, outputs] - basis @ (shrinkage[:, None] * projected[:, outputs])
        leverages = squared_basis @ shrinkage
        left_out = residuals / np.maximum(1 - leverages - 1e-12, 1e-12)[:, None]
        return Ridge(float(np.square(left_out).mean()), roots * residuals / strength, mean)

    step = math.ceil(y.shape[1] / _MOST_TRIED_OUTPUTS)
    fits = {strength: fit_at(strength, slice(None, None, step)) for strength in STRENGTHS}
    best = min(fits, key=lambda strength: fits[strength].error)
    return fits[best] if step == 1 else fit_at(best, slice(None))
