"""The kernel model's head, solved exactly, and the distances that it can be given."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy import linalg, optimize
from sklearn.metrics.pairwise import euclidean_distances

_RIDGES = np.logspace(-4, 1, 11)
_RELEVANCE_ROWS = 300
_RELEVANCE_SPREAD = 0.5  # of the prior on each column's log scale


class Ridge(NamedTuple):
    error: float  # leave-one-out
    weights: np.ndarray
    bias: np.ndarray


def gaussian(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.exp(-euclidean_distances(a, b, squared=True))


def ridge(basis: np.ndarray, spectrum: np.ndarray, y: np.ndarray) -> Ridge:
    """Dual weights for the Gram matrix basis · diag(spectrum) · basisᵀ, at the best strength."""
    mean = y.mean(0)
    projected, squares = basis.T @ (y - mean), np.square(basis)

    def residuals(strength: float) -> Ridge:
        shrink = spectrum / (spectrum + strength)
        missed = y - mean - basis @ (shrink[:, None] * projected)
        left_out = missed / np.maximum(1 - squares @ shrink - 1e-12, 1e-12)[:, None]
        return Ridge(float(np.square(left_out).mean()), missed / strength, mean)

    return best(map(residuals, _RIDGES))


def best(candidates: Iterable[Ridge]) -> Ridge:
    return min(candidates, key=lambda candidate: candidate.error)


def on_gram(gram: np.ndarray, y: np.ndarray) -> Ridge:
    """Weights on the Gram matrix's columns. Adding 1 to it lets the bias move too."""
    spectrum, basis = linalg.eigh(gram + 1, driver="evd")
    fit = ridge(basis, np.maximum(spectrum, 0), y)
    return fit._replace(bias=fit.bias + fit.weights.sum(0))


def on_features(features: np.ndarray, y: np.ndarray) -> Ridge:
    """Weights on the features' columns."""
    center = features.mean(0)
    features = features - center
    if len(features) <= features.shape[1]:
        fit = on_gram(features @ features.T, y)
    else:
        spectrum, axes = linalg.eigh(features.T @ features, driver="evd")
        kept = spectrum > 1e-10 * max(spectrum[-1], 1e-10)
        fit = ridge(features @ (axes[:, kept] / np.sqrt(spectrum[kept])), spectrum[kept], y)
    weights = features.T @ fit.weights
    return Ridge(fit.error, weights, fit.bias - center @ weights)


def on_centers(z: np.ndarray, y: np.ndarray, count: int) -> Ridge:
    """Weights on the similarities to the first `count` rows (Nyström's method, if not all)."""
    similarity = gaussian(z, z[:count])
    if len(z) <= count:
        return on_gram(similarity, y)
    spectrum, axes = linalg.eigh(similarity[:count], driver="evd")
    kept = spectrum > 1e-6 * spectrum[-1]
    whitening = axes[:, kept] / np.sqrt(spectrum[kept])
    fit = on_features(similarity @ whitening, y)
    return fit._replace(weights=whitening @ fit.weights)


def relevance(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """A scale for each column: the most probable under a Gaussian process on these labels."""
    x, y = x[:_RELEVANCE_ROWS], y[:_RELEVANCE_ROWS]
    start = np.r_[np.zeros(x.shape[1]), 0.0, -1.5]
    y = (y - y.mean(0)) / (y.std(0).mean() or 1)
    found = optimize.minimize(
        negative_log_posterior,
        start,
        (x, y),
        "L-BFGS-B",
        jac=True,
        bounds=[(-9, 7)] * len(start),
        options={"maxiter": 25},
    )
    return np.exp(found.x[:-2])


def negative_log_posterior(
    logs: np.ndarray, x: np.ndarray, y: np.ndarray
) -> tuple[float, np.ndarray]:
    """Its value and gradient, in the logs of the columns' scales, the signal and the noise."""
    scales, (signal, noise) = logs[:-2], np.exp(logs[-2:])
    z = x * np.exp(scales)
    gram = signal * gaussian(z, z)
    factor = linalg.cho_factor(gram + (noise + 1e-5) * np.eye(len(z)))
    inverse = linalg.cho_solve(factor, np.eye(len(z)))
    dual = inverse @ y
    # One-hot columns add up to 1, so they hold one column less of evidence.
    outputs = max(y.shape[1] - 1, 1)
    value = outputs * ((dual * y).sum() / y.shape[1] / 2 + np.log(np.diag(factor[0])).sum())
    slope = outputs / 2 * (inverse - dual @ dual.T / y.shape[1])
    by_pair = slope * gram
    by_scale = 4 * (((by_pair @ z) * z).sum(0) - np.square(z).T @ by_pair.sum(1))
    common, apart = scales.mean(), (scales - scales.mean()) / _RELEVANCE_SPREAD
    value += (apart @ apart + common**2 + logs[-2] ** 2 / 9) / 2
    by_scale += apart / _RELEVANCE_SPREAD + common / len(scales)
    return value, np.r_[by_scale, by_pair.sum() + logs[-2] / 9, np.trace(slope) * noise]
