"""Whether, and how much, labels depend on some features."""

import numpy as np

from keras_sae._numerics.neighbors import SquaredDistances

_LEAST_ROWS = 8  # fewer show nothing
_NOISES = (0.01, 0.1, 0.3, 1, 3)  # variances, beside about 1 for a row under the kernel


def distance_correlation_score(x: np.ndarray, y: np.ndarray) -> float:
    """For dependence of any form (Székely and Rizzo 2013), in deviations of what chance shows.

    It takes memory for rows² values.
    """
    rows = len(x)
    if rows < _LEAST_ROWS:
        return 0.0
    first = _centered_distances(x)
    second = _centered_distances(y)
    scale = np.sqrt(np.square(first).sum() * np.square(second).sum())
    if scale < 1e-9:  # one is constant, or has a class for each row
        return 0.0
    return float((first * second).sum() / scale * np.sqrt(rows * (rows - 3) / 2))


def matching_score(similarities: np.ndarray, y: np.ndarray) -> float:
    """Whether rows are more like their own classes than like others, in deviations of chance.

    Both have a row for each row and a column for each class. `y` holds ones and zeros.
    """
    if len(y) < 2:
        return 0.0
    centered = similarities - similarities.mean(0)
    centered -= centered.mean(1, keepdims=True)
    by_chance = np.sqrt((y.sum(1) * centered.var(1)).sum())
    return float((centered * y).sum() / max(by_chance, 1e-12))


def log_evidence(kernel: np.ndarray, y: np.ndarray) -> float:
    """Of `y`'s columns under a Gaussian process, at its best scale and noise, less a constant."""
    centered = kernel - kernel.mean(0) - kernel.mean(1, keepdims=True) + kernel.mean()
    variances, axes = np.linalg.eigh(centered.astype(float))
    y = y - y.mean(0)
    squares = np.square(axes.T @ y).sum(1)[1:]  # the first axis is the mean's
    outputs = np.linalg.matrix_rank(y)
    costs = []
    for noise in _NOISES:
        totals = variances[1:] + noise
        costs.append(np.log(totals).sum() + len(totals) * np.log((squares / totals).sum() + 1e-30))
    return float(-outputs / 2 * min(costs))


def _centered_distances(x: np.ndarray) -> np.ndarray:
    """U-centred, which leaves the correlation without bias."""
    rows = len(x)
    x = x.astype(float)
    distances = SquaredDistances(x).of(x).clip(0) ** 0.5
    np.fill_diagonal(distances, 0)
    means = distances.sum(0) / (rows - 2)
    centered = distances - means - means[:, None] + means.sum() / (rows - 1)
    np.fill_diagonal(centered, 0)
    return centered
