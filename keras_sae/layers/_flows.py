"""Fitting the flows of `NeighborNoise`.

For neighbours u and v, each flow is evaluated at their midpoint, and v - u is regressed on the
results. Adam lowers what that leaves unexplained. The gradient is one product, so NumPy will do.
"""

import numpy as np

_NEIGHBORS, _PAIRS, _MOST_STEPS, _RATE = 7, 256, 1500, 5e-3
_ROW_LENGTH, _CONSTANT = 7.0, 3.0  # the scale that the rate suits


def fit(z: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Slopes and drifts for centred rows, scaled so that their amounts are independent N(0, 1)."""
    from keras_sae._numerics.geometry import unit_length  # these need scikit-learn
    from keras_sae._numerics.neighbors import nearest_others

    z, width = np.unique(z, axis=0), z.shape[1]
    if len(z) <= _NEIGHBORS:
        return np.zeros((width, count * width)), np.zeros(count * width)
    unit = np.sqrt(np.square(z, dtype=float).sum(1).mean()) / _ROW_LENGTH
    z, rng = (z / unit).astype("float32"), np.random.default_rng(0)
    # By angle on the leading axes, which lets a faint row neighbour a bold one.
    directions = unit_length(z[:, : max(width // 2, 8)])
    neighbors = nearest_others(directions, _NEIGHBORS).indices
    weights = 0.01 * rng.standard_normal((width + 1, count * width), "float32")

    def explain(pairs: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        rows = rng.integers(len(z), size=pairs)
        u, v = z[rows], z[neighbors[rows, rng.integers(_NEIGHBORS, size=pairs)]]
        middle = np.pad((u + v) / 2, [(0, 0), (0, 1)], constant_values=_CONSTANT)
        flows = (middle @ weights).reshape(pairs, count, width)
        gram = flows @ flows.transpose(0, 2, 1) + 1e-3 * np.eye(count, dtype="float32")
        amounts = np.linalg.solve(gram, flows @ (v - u)[..., None])
        return middle, amounts, v - u - (amounts.transpose(0, 2, 1) @ flows)[:, 0]

    steps, mean, square = min(_MOST_STEPS, len(z)), np.zeros_like(weights), np.zeros_like(weights)
    for step in range(1, steps + 1):
        middle, amounts, left = explain(_PAIRS)
        downhill = middle.T @ (amounts * left[:, None]).reshape(_PAIRS, -1)
        mean += (downhill - mean) * (0.1 / (1 - 0.9**step))
        square += (downhill**2 - square) * (0.001 / (1 - 0.999**step))
        weights += _RATE * min(1, 2 * (1 - step / steps)) * mean / (np.sqrt(square) + 1e-8)
    amounts = explain(4096)[1][..., 0].astype(float)
    variances, axes = np.linalg.eigh(amounts.T @ amounts / len(amounts))
    mixing = (axes * np.sqrt(np.maximum(variances, 0))).T
    mixed = (mixing @ weights.reshape(width + 1, count, width)).reshape(width + 1, -1)
    return mixed[:-1], mixed[-1] * _CONSTANT * unit
