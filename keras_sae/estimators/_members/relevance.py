"""Automatic relevance determination: the scale of each column under a Gaussian process.

The parameters are the logs of the columns' scales, then of the signal's and the noise's variances.
"""

from typing import TypeAlias

import numpy as np
from scipy import linalg, optimize, sparse

Rows: TypeAlias = np.ndarray | sparse.csr_array

# These bound the time, which grows with the cube of the rows.
_MOST_ROWS = 300
_MOST_ITERATIONS = 25
_SPARSE_SHARE = 0.05  # of cells that are not 0, as with many categories; then products skip zeros
# Deviations of the normal priors. They are rules of thumb, for rows about 1 apart.
_COLUMN_DEVIATION = 0.5  # of a column's log scale from the mean one, whose own deviation is 1
_SIGNAL_DEVIATION = 3.0
_FIRST_LOG_NOISE = -1.5
_BOUNDS = (-9, 7)  # of every log
_JITTER = 1e-5  # keeps the Gram matrix positive definite


def column_scales(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The most probable ones, given these labels."""
    x = x[:_MOST_ROWS].astype(float)
    y = y[:_MOST_ROWS]
    y = (y - y.mean(0)) / (y.std(0).mean() or 1)
    is_sparse = np.count_nonzero(x) < _SPARSE_SHARE * x.size
    start = np.r_[np.zeros(x.shape[1]), 0.0, _FIRST_LOG_NOISE]
    best = optimize.minimize(
        negative_log_posterior,
        start,
        args=(sparse.csr_array(x) if is_sparse else x, y),
        method="L-BFGS-B",
        jac=True,
        bounds=[_BOUNDS] * len(start),
        options={"maxiter": _MOST_ITERATIONS},
    )
    return np.exp(best.x[:-2])


def negative_log_posterior(logs: np.ndarray, x: Rows, y: np.ndarray) -> tuple[float, np.ndarray]:
    """Its value and its gradient."""
    likelihood, likelihood_gradient = _negative_log_likelihood(logs, x, y)
    prior, prior_gradient = _negative_log_prior(logs)
    return likelihood + prior, likelihood_gradient + prior_gradient


def _negative_log_likelihood(logs: np.ndarray, x: Rows, y: np.ndarray) -> tuple[float, np.ndarray]:
    signal, noise = np.exp(logs[-2:])
    squared_scales = np.exp(2 * logs[:-2])
    columns = (x if isinstance(x, np.ndarray) else x.toarray()).T
    products = x @ (columns * squared_scales[:, None])
    norms = products.diagonal()
    gram = signal * np.exp(2 * products - norms - norms[:, None])
    identity = np.eye(len(gram))
    cholesky = linalg.cho_factor(gram + (noise + _JITTER) * identity)
    inverse = linalg.cho_solve(cholesky, identity)
    dual = inverse @ y

    # One-hot columns add up to 1, so they hold one column less of evidence.
    outputs = max(y.shape[1] - 1, 1)
    misfit = (dual * y).sum() / y.shape[1] / 2
    half_log_determinant = np.log(np.diag(cholesky[0])).sum()

    by_covariance = outputs / 2 * (inverse - dual @ dual.T / y.shape[1])
    by_log_gram = by_covariance * gram
    by_products = by_log_gram - np.diag(by_log_gram.sum(1))
    by_scales = 4 * squared_scales * np.einsum("ij,ij->i", x.T @ by_products, columns)
    gradient = np.r_[by_scales, by_log_gram.sum(), np.trace(by_covariance) * noise]
    return outputs * (misfit + half_log_determinant), gradient


def _negative_log_prior(logs: np.ndarray) -> tuple[float, np.ndarray]:
    log_scales = logs[:-2]
    mean = log_scales.mean()
    offsets = (log_scales - mean) / _COLUMN_DEVIATION
    signal = logs[-2] / _SIGNAL_DEVIATION
    value = (offsets @ offsets + mean**2 + signal**2) / 2
    by_scales = offsets / _COLUMN_DEVIATION + mean / len(log_scales)
    return value, np.r_[by_scales, signal / _SIGNAL_DEVIATION, 0.0]
