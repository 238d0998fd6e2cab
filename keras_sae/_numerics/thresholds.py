"""The thresholds on tags' scores that make micro-F1 high."""

import numpy as np

# A tag's own best threshold counts as much as the common one from so many of its labels on.
# A rule of thumb: from a few labels it is mostly noise.
_LABELS_TO_TRUST = 20


def expected_f1(predicted: np.ndarray, y: np.ndarray) -> float:
    """To choose by, and never stated: `y` may hold the chance of each tag."""
    return float(2 * (predicted * y).sum() / max(predicted.sum() + y.sum(), 1))


def best_common(scores: np.ndarray, y: np.ndarray) -> float:
    """The one threshold for all tags with the highest micro-F1."""
    order = np.argsort(-scores, axis=None)
    hits = np.cumsum(y.ravel()[order])
    f1 = 2 * hits / (np.arange(1, len(order) + 1) + y.sum())
    return _below(scores.ravel()[order], int(f1.argmax()))


def for_each_tag(scores: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Between the common threshold and each tag's own best, by how many labels the tag has."""
    common = best_common(scores, y)
    # At the optimum, a prediction pays if it is right more often than half the F1 (Lipton 2014).
    cost = expected_f1(scores >= common, y) / 2
    thresholds = np.full(y.shape[1], common)
    for tag in np.flatnonzero(y.any(0)):
        order = np.argsort(-scores[:, tag])
        gains = np.cumsum(y[order, tag] - cost)
        if gains.max() > 0:
            own = _below(scores[order, tag], int(gains.argmax()))
            labels = y[:, tag].sum()
            thresholds[tag] += labels / (labels + _LABELS_TO_TRUST) * (own - common)
    return thresholds


def _below(falling: np.ndarray, last: int) -> float:
    """Halfway from the last score that passes to the next."""
    return float(falling[last : last + 2].mean())
