"""Groups of ten rows or more, whose means can be stored where the rows themselves must not be.

This is microaggregation (Domingo-Ferrer and Mateo-Sanz 2002). No row is in two groups, so no
difference of two means gives one away.
"""

import numpy as np

from keras_sae._numerics.neighbors import nearest

LEAST_ROWS = 10
_DECIMALS = 4  # of scaled values; an encoder's vectors of one text may differ past these


def distinct(x: np.ndarray) -> np.ndarray:
    """The position of each row's first copy. Ten copies of a row would average to that row."""
    firsts: dict[bytes, int] = {}
    for position, row in enumerate(x.round(_DECIMALS) + 0.0):  # which makes -0.0 zero
        firsts.setdefault(row.tobytes(), position)
    return np.array(list(firsts.values()), int)


def groups(x: np.ndarray) -> np.ndarray:
    """For each of these distinct rows its group, numbered from 0. Under twenty rows are one.

    From the outside in, each free row takes its nearest free ones. The last few join near groups.
    """
    count = len(x) // LEAST_ROWS
    if count < 2:
        return np.zeros(len(x), int)
    x = x - x.mean(0)
    squares = np.einsum("ij,ij->i", x, x)
    ids = np.full(len(x), -1)
    outermost_first = iter(np.argsort(-squares, kind="stable"))
    for group in range(count):
        row = next(row for row in outermost_first if ids[row] < 0)
        distances = np.where(ids < 0, squares - 2 * (x @ x[row]), np.inf)
        distances[row] = -np.inf
        ids[np.argpartition(distances, LEAST_ROWS - 1)[:LEAST_ROWS]] = group
    is_left = ids < 0
    centers = means(x[~is_left], ids[~is_left])
    ids[is_left] = nearest(x[is_left], centers, 1).indices[:, 0]
    return ids


def means(values: np.ndarray, ids: np.ndarray) -> np.ndarray:
    """For each group, the mean of its rows of `values`."""
    totals = np.zeros((ids.max() + 1, *values.shape[1:]), values.dtype)
    np.add.at(totals, ids, values)
    return (totals.T / np.bincount(ids)).T.astype(values.dtype)
