"""Which rows to label next."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from keras_sae import _tables
from keras_sae._numerics import geometry, graph
from keras_sae._numerics.neighbors import nearest
from keras_sae._utils.arguments import positive_int

__all__ = ["suggest"]
_MOST_ROWS, _MOST_VALUES, _MOST_COUNT = 15_000, 2**24, 2000
_CANDIDATES, _REFINEMENTS = 4000, 6
_SURE_WEIGHT = 0.1  # of a row whose class is clear, beside 1 for one between two classes


def suggest(
    rows: Any,
    labels: Any = None,
    count: int = 20,
    *,
    seed: int = 0,
    unlabeled: Any = "auto",
    column_types: Mapping[Any, str] | None = None,
    reading: Mapping[str, Any] | None = None,
    encoders: Mapping[str, Any] | None = None,
    verbose: bool = False,
) -> np.ndarray:
    """Return the positions of `count` unlabeled rows, the most useful to label first.

    Each is the row that brings most others near a labeled row (MaxHerding, Bae et al. 2024), and
    then moves to the middle of those that it stands for. Once there are classes, rows count the
    more, the less clear theirs is. Of a large table, a random 15,000 unlabeled rows are looked at.

    Args:
        rows: An array with a row of any shape for each, or anything that `SAEClassifier` takes.
        labels: One for each row, or None before there are any. Fractions are regression targets.
        count: At most 2,000. If fewer rows lack a label, all of those are returned.
        seed: Seeds the sampling.
        unlabeled: As in `SAEClassifier`.
        column_types: Likewise.
        reading: Likewise.
        encoders: Likewise.
        verbose: Whether to show the progress of embedding.
    """
    if positive_int("count", count) > _MOST_COUNT:
        raise ValueError(f"`count` can be {_MOST_COUNT:,} at most. Received: count={count}")
    is_shaped = getattr(rows, "ndim", 0) > 2
    table = _tables.as_table(np.reshape(rows, (len(rows), -1)) if is_shaped else rows, least_rows=2)
    known, ids = _labels(labels, unlabeled, len(table))
    if known.all():
        raise ValueError("Every row has a label already.")
    rng, most = (
        np.random.default_rng(seed),
        max(2 * count, min(_MOST_ROWS, _MOST_VALUES // table.shape[1])),
    )
    drawn = [rng.permutation(np.flatnonzero(mask))[:most] for mask in (known, ~known)]
    sample = np.sort(np.r_[drawn[0][: most // 3], drawn[1]])
    if is_shaped:  # images or windows, whose values share a unit
        x, is_wide = table.to_numpy()[sample].astype("float32"), True
        if not np.isfinite(x).all():
            raise ValueError("`rows` holds NaN or infinite values. Fill or drop them first.")
    else:
        options: dict[str, Any] = {
            "kinds": column_types or {},
            "reading": reading,
            "encoders": encoders or {},
        }
        part = table.iloc[sample]
        preparation, typed, kept, _ = _tables.learn(
            part, part.iloc[:, :0], **options, numeric_targets=False, verbose=verbose
        )
        metric, sample, is_wide = preparation.metric(), sample[kept], preparation.is_wide
        x = (preparation.matrix(typed, slice(None)) * metric)[:, metric > 0]
    x = geometry.principal_directions(x) if is_wide else x - x.mean(0)
    known, weights = known[sample], np.ones(len(sample), "float32")
    if ids is not None and len(np.unique(ids[sample][known])) > 1 and len(x) > 2 * graph.NEIGHBORS:
        weights = _SURE_WEIGHT + _doubt(x, ids[sample])
    # A row with nothing in it gives a person nothing to go by.
    is_blank = (
        table.iloc[sample].astype(object).isin(["", None, np.nan]).all(axis=1).to_numpy()
        if table.shape[1] < 50
        else np.zeros(len(x), bool)
    )
    open_rows = np.flatnonzero(~known & ~is_blank)
    candidates = rng.permutation(open_rows)[:_CANDIDATES]
    chosen = _herded(x, known, candidates, weights * ~is_blank, min(count, len(candidates)))
    return sample[_centered(x, known, chosen, open_rows, weights)]


def _labels(labels: Any, unlabeled: Any, rows: int) -> tuple[np.ndarray, np.ndarray | None]:
    """Which rows have a label, and each row's class id or -1, if the labels are classes."""
    if labels is None:
        return np.zeros(rows, bool), None
    columns = _tables.labels.as_columns(labels)
    if len(columns) != rows:
        raise ValueError(
            f"`labels` needs an entry for each of the {rows:,} rows, but has {len(columns):,}."
        )
    numbers = pd.to_numeric(columns.iloc[:, 0], errors="coerce")
    if columns.shape[1] > 1 or (numbers % 1 > 0).any():
        return columns.notna().all(axis=1).to_numpy(), None
    found, known, _ = _tables.labels.class_labels(columns.iloc[:, 0], unlabeled)
    ids = np.full(rows, -1)
    ids[known] = pd.factorize(found)[0]
    return known, ids if ids.max() < _tables.labels.MOST_CLASSES else None


def _doubt(x: np.ndarray, ids: np.ndarray) -> np.ndarray:
    """One less the margin between a row's two likeliest classes, as labels spread to it."""
    seeds = (ids[:, None] == np.unique(ids[ids >= 0])).astype("float32")
    flow = graph.diffuse(graph.neighbor_graph(x), seeds, 0.9, 20) + 1e-9
    second, first = np.partition(flow / flow.sum(0), -2, axis=1)[:, -2:].T
    return second / first


def _herded(
    x: np.ndarray, known: np.ndarray, candidates: np.ndarray, weights: np.ndarray, count: int
) -> np.ndarray:
    """Greedily, the candidates that add most to the weighted sum of each row's best likeness."""
    lengths = np.square(x).sum(1)
    usual = 2 * max(x.var(0).sum(), 1e-12)  # the mean squared distance of two rows

    def likeness(squares: np.ndarray) -> np.ndarray:
        return weights * np.square(np.maximum(1 - squares / usual, 0))

    blocks = np.array_split(candidates, 1 + len(candidates) // 500)
    covers = [row for b in blocks for row in likeness(lengths[b, None] + lengths - 2 * x[b] @ x.T)]
    covered = likeness(nearest(x, x[known], 1).distances[:, 0] ** 2) if known.any() else 0 * weights
    gains = np.full(len(candidates), np.inf)
    chosen: list[int] = []
    while len(chosen) < count:  # gains only fall, so an old one is a bound
        best = gains.argmax()
        gains[best] = np.maximum(covers[best] - covered, 0).sum()
        if gains[best] >= gains.max():
            chosen.append(candidates[best])
            covered, gains[best] = np.maximum(covered, covers[best]), -1
    return np.array(chosen, int)


def _centered(
    x: np.ndarray, known: np.ndarray, chosen: np.ndarray, open_rows: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """k-means from the chosen rows, while the labeled ones stay; then each centre's nearest row."""
    centers, fixed = x[chosen], x[known]
    for _ in range(_REFINEMENTS if len(chosen) else 0):
        owners = nearest(x[open_rows], np.r_[centers, fixed], 1).indices[:, 0]
        for index in np.unique(owners[owners < len(centers)]):
            own = open_rows[owners == index]
            centers[index] = np.average(x[own], 0, weights[own])
    is_free = np.ones(len(open_rows), bool)
    pool, lengths = x[open_rows], np.square(x[open_rows]).sum(1)
    for index, center in enumerate(centers):
        best = np.where(is_free, lengths - 2 * pool @ center, np.inf).argmin()
        chosen[index], is_free[best] = open_rows[best], False
    return chosen
