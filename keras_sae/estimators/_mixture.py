"""Weighing the members by their predictions for labeled rows that they did not see."""

import numpy as np
from scipy import linalg, optimize

# The pull towards the prior weights, worth about so many labeled rows.
_EVENNESS = 15


def shares(predictions: np.ndarray, y: np.ndarray, prior: np.ndarray | None = None) -> np.ndarray:
    """Weights of at least 0 that add up to 1, for predictions of shape (members, *y.shape)."""
    errors = (predictions - y).reshape(len(predictions), -1)
    products = errors @ errors.T
    floor = 1e-8 * products.diagonal().max() + 1e-12
    products = products / max(products.diagonal().min(), floor)
    # For weights that add up to 1, this product gives their distance from the prior.
    away = np.eye(len(products)) - (1 / len(products) if prior is None else prior[:, None])
    root = linalg.cholesky(products + _EVENNESS / len(y) * away.T @ away + 1e-9 * np.eye(len(away)))
    # Scaled to add up to 1, this least-squares solution is the one on the simplex.
    wanted = np.r_[np.zeros(len(root)), 1.0]
    weights = optimize.nnls(np.vstack([root, np.ones(len(root))]), wanted)[0]
    return weights / weights.sum()
