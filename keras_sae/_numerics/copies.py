"""Which rows are copies of each other. A copy in another fold would give its label away."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from keras_sae._numerics.geometry import unit_length
from keras_sae._utils import arrays

# Equal rows are copies if chance would put fewer than this many of them among the distinct rows.
_MOST_EXPECTED = 0.1
_MOST_COLUMNS = 1000  # whose values are counted
_SAME_DIRECTION = 0.05  # the distance of unit vectors whose texts differ in case or spaces at most


def groups(columns: Sequence[np.ndarray], is_identified: np.ndarray | None = None) -> np.ndarray:
    """An id for each row, which only its copies have too. Ids count up in order of appearance.

    Rows of a few categories are often equal by chance. New rows will be so too, so those are no
    copies.

    Args:
        columns: Each has a value for each row.
        is_identified: A mask of the rows that cannot be equal by chance, as those with a text.
    """
    codes = [pd.factorize(column, use_na_sentinel=False)[0] for column in columns]
    patterns = np.zeros(len(codes[0]), int)
    for column in codes:
        patterns = pd.factorize(patterns * (column.max() + 1) + column)[0]
    firsts = first_rows(patterns)

    log_expected = np.full(len(firsts), np.log(len(firsts)))
    for column in codes:
        values = column[firsts]
        log_expected += np.log(np.bincount(values)[values] / len(firsts))
    is_copy = log_expected[patterns] < np.log(_MOST_EXPECTED)
    if is_identified is not None:
        is_copy |= is_identified
    own_ids = len(firsts) + np.arange(len(patterns))
    return pd.factorize(np.where(is_copy, patterns, own_ids))[0]


def of_rows(x: arrays.PerInput, rows: np.ndarray) -> np.ndarray:
    """`groups`, for these rows of a model's input. Very wide rows are never equal by chance."""
    if not len(rows):
        return np.zeros(0, int)
    slices = np.array_split(rows, math.ceil(len(rows) / arrays.rows_per_slice(x)))
    hashes = [_row_hashes(_flat(x, part)) for part in slices]
    ids = pd.factorize(np.concatenate(hashes))[0]
    if ids.max() + 1 == len(rows) or arrays.row_size(x) > _MOST_COLUMNS:
        return ids
    return groups(list(_flat(x, rows).T))


def of_vectors(vectors: np.ndarray) -> np.ndarray:
    """An id for each of a pretrained encoder's vectors, equal for those that all but coincide."""
    from scipy.sparse import csgraph
    from sklearn.neighbors import radius_neighbors_graph

    exact = pd.factorize(_row_hashes(vectors))[0]
    distinct = unit_length(vectors[first_rows(exact)])
    links = radius_neighbors_graph(distinct, _SAME_DIRECTION)
    return csgraph.connected_components(links, directed=False)[1][exact]


def first_rows(ids: np.ndarray) -> np.ndarray:
    """For each id in turn, the first row that has it."""
    return np.unique(ids, return_index=True)[1]


def _flat(x: arrays.PerInput, rows: np.ndarray) -> np.ndarray:
    parts = arrays.parts(arrays.take(x, rows))
    return np.hstack([np.reshape(part, (len(rows), -1)) for part in parts])


def _row_hashes(x: np.ndarray) -> np.ndarray:
    return np.array([hash(row.tobytes()) for row in x])
