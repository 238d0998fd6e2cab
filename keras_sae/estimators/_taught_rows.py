"""Honest probabilities for the unlabeled rows that a `TaughtNetwork` trained on.

The network is sure of whatever it was taught, right or wrong, and those rows are often the very
ones that the user wants sorted. So they are recognised, and are no surer than their teacher was.
"""

import numpy as np
from scipy import spatial, special

Stored = dict[str, np.ndarray]
_KEYS, _SAME_ROW = 4, 1e-3  # an encoder's vectors differ a little from machine to machine


def learn(x: np.ndarray, sureness: np.ndarray, rng: np.random.Generator) -> Stored:
    axes = (rng.normal(size=(x.shape[1], _KEYS)) / x.shape[1] ** 0.5).astype("float32")
    return {"taught_axes": axes, "taught_keys": x @ axes, "taught_sureness": sureness}


def tempered(stored: Stored, x: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """Each row's likeliest class stays."""
    if "taught_keys" not in stored:
        return probabilities
    gaps, nearest = spatial.KDTree(stored["taught_keys"]).query(x @ stored["taught_axes"])
    most = stored["taught_sureness"][nearest]
    rows = (gaps < _SAME_ROW) & (probabilities.max(1) > most)
    logs, powers = np.log(probabilities[rows] + 1e-37), np.full((rows.sum(), 1), 0.5, "float32")
    for step in 0.5 ** np.arange(2, 10):  # bisection
        is_too_sure = special.softmax(powers * logs, axis=1).max(1) > most[rows]
        powers[:, 0] += np.where(is_too_sure, -step, step)
    result = probabilities.copy()
    result[rows] = special.softmax(powers * logs, axis=1)
    return result
