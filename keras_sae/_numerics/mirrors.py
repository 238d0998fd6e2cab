"""Finding the channels whose signs flip together, as a sensor's do between left and right."""

import itertools

import numpy as np

from keras_sae._numerics.neighbors import nearest, nearest_others

_MOST_CHANNELS = 9  # every pattern of signs is tried
_QUERIES = 200
_FEWEST_ROWS = 200

# Rules of thumb.
_NEAR = 0.01  # a mirrored row must lie as near to the rows as this share of them does to a row
_MOST_LOSS = 0.15  # of the labels that their nearest labeled row agrees with
_MOST_CLASS_LOSS = 0.6  # likewise, in one class
_FEWEST_LABELS = 3  # of each class


def find_signs(x: np.ndarray, is_real: np.ndarray, ids: np.ndarray) -> np.ndarray:
    """-1 or 1 for each channel: the mirror image that is most like the data, if classes survive it.

    Args:
        x: Sequences, of the shape (rows, steps, channels).
        is_real: Which of their steps are not padding, with a last axis of 1.
        ids: Each row's class, or -1.
    """
    channels = x.shape[2]
    unchanged = np.ones(channels)
    counts = np.unique(ids[ids >= 0], return_counts=True)[1]
    has_labels = len(counts) > 1 and counts.min() >= _FEWEST_LABELS
    if channels > _MOST_CHANNELS or len(x) < _FEWEST_ROWS or not has_labels:
        return unchanged
    means, products = _moments(x, is_real)
    points = _points(means, products, unchanged)
    some = slice(None, None, len(x) // _QUERIES)

    def distance(signs: np.ndarray) -> float:
        mirrored = _points(means[some], products[some], signs)
        found = nearest(mirrored, points, 2)
        is_itself = found.indices[:, 0] == np.arange(len(x))[some]
        return float(np.median(np.where(is_itself, found.distances[:, 1], found.distances[:, 0])))

    patterns = np.array(list(itertools.product((1.0, -1.0), repeat=channels)))[1:]
    signs = min(patterns, key=distance)
    usual = np.median(nearest_others(points, max(2, round(_NEAR * len(x)))).distances[:, -1])
    known = ids >= 0
    mirrored = _points(means[known], products[known], signs)
    if distance(signs) <= usual and _keeps_classes(points[known], mirrored, ids[known]):
        return signs
    return unchanged


def _moments(x: np.ndarray, is_real: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's means, and its channels' correlations with each other and with their slopes."""
    steps = np.maximum(is_real.sum(1, keepdims=True), 1)
    means = np.sum(x * is_real, 1, keepdims=True) / steps
    centered = (x - means) * is_real
    lengths = np.linalg.norm(centered, axis=1, keepdims=True)
    unit = centered / np.maximum(lengths, 1e-12)
    together = np.einsum("nti,ntj->nij", unit, unit)
    lagged = np.einsum("nti,ntj->nij", unit[:, 1:], unit[:, :-1])
    leading = lagged - lagged.transpose(0, 2, 1)
    spreads = np.sqrt(np.mean(lengths**2 / steps, 0) + means.var(0))
    return (means / np.maximum(spreads, 1e-12))[:, 0], np.stack([together, leading], 1)


def _points(means: np.ndarray, products: np.ndarray, signs: np.ndarray) -> np.ndarray:
    """Those moments, as they are once the channels have these signs."""
    first, second = np.triu_indices(len(signs), 1)
    pairs = products[:, :, first, second] * signs[first] * signs[second]
    return np.hstack([means * signs, pairs.reshape(len(means), -1)]).astype("float32")


def _keeps_classes(points: np.ndarray, mirrored: np.ndarray, ids: np.ndarray) -> bool:
    """Whether the nearest other labeled row is as often of a row's class after mirroring."""
    agreements = []
    for queries in (points, mirrored):
        first, second = nearest(queries, points, 2).indices.T
        others = np.where(first == np.arange(len(ids)), second, first)
        agreements.append(ids[others] == ids)
    losses = agreements[0].astype(float) - agreements[1]
    by_class = [losses[ids == label].mean() for label in np.unique(ids)]
    return bool(losses.mean() <= _MOST_LOSS and max(by_class) <= _MOST_CLASS_LOSS)
