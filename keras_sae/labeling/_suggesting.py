"""Which rows to label next."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy  # which imports `sparse` on first use, so that a prediction is spared it
from numpy.typing import ArrayLike

from keras_sae import _tables
from keras_sae._embedding import memoized
from keras_sae._numerics import geometry, graph
from keras_sae._numerics.neighbors import Neighbors, SquaredDistances, roughly_nearest_others
from keras_sae._tables import LearnedTable
from keras_sae.labeling import _finding
from keras_sae.labeling._finding import Finder, Sought
from keras_sae.labeling._space import Space, are_blank

# Bounds on time and memory.
MOST_ROWS = 15_000  # unlabeled rows that are looked at
MOST_CELLS = 2**24  # in those rows
_MOST_CANDIDATES = 4000  # among those rows; each is compared with all of them
_ROWS_AT_ONCE = 500

# Rules of thumb.
_CONFIDENT_WEIGHT = 0.1  # of a row whose class is clear, beside 1 for one between two classes
_DIFFUSION_ALPHA = 0.9  # how much of a label passes over each edge of the graph
_DIFFUSION_STEPS = 20
_K_MEANS_STEPS = 6
# Of the rows, for the named classes that have no label: at least the first, and at most the second.
_SHARES_FOR_MISSING = (0.25, 0.5)


class _Labels(NamedTuple):
    """For each row, whether it has a label, and its class's id or -1."""

    known: np.ndarray
    class_ids: np.ndarray
    class_texts: dict[int, str]  # the names that count as labeled rows, by class id
    missing: list[int]  # the ids of the named classes that have no label

    def of_rows(self, rows: np.ndarray) -> "_Labels":
        return self._replace(known=self.known[rows], class_ids=self.class_ids[rows])


class _Points(NamedTuple):
    """Coordinates in which near rows are alike: of the table's rows, and then of class names."""

    x: np.ndarray
    named: np.ndarray  # the names' class ids
    neighbors: Neighbors | None = None  # if they are known already


def suggest(
    rows: ArrayLike | _tables.FileTable,
    labels: ArrayLike | None = None,
    count: int = 20,
    *,
    find: object = None,
    classes: _tables.ClassNames | None = None,
    skip: ArrayLike = (),
    seed: int = 0,
    unlabeled: object = "auto",
    column_types: _tables.ColumnTypes | None = None,
    reading: _tables.Reading | None = None,
    encoders: _tables.Encoders | None = None,
    verbose: bool = False,
) -> np.ndarray:
    """Return the positions of `count` unlabeled rows, the most useful to label first.

    Each is the row that brings most others near a labeled row (MaxHerding, Bae et al. 2024), and
    then moves to the middle of those that it stands for. Once there are classes, rows count the
    more, the less clear theirs is. Up to half of them look for named classes that have no label
    yet. Of a large table, a random 15,000 unlabeled rows are looked at.

    Args:
        rows: An array with a row of any shape for each, or anything that `SAEClassifier` takes.
        labels: One for each row, or None before there are any. Fractions are regression targets.
        count: At most 2,000. If fewer rows lack a label, all of those are returned.
        find: A class or a tag. Then the rows are instead those that are likeliest to have it, of
            the whole table. It starts from any labels, and from its description or its name.
        classes: As in `SAEClassifier`: in a table with text, each name counts as a labeled row.
        skip: The positions of rows not to suggest, such as those that nobody could label.
        seed: Seeds the sampling.
        unlabeled: As in `SAEClassifier`.
        column_types: As in `SAEClassifier`.
        reading: As in `SAEClassifier`.
        encoders: As in `SAEClassifier`.
        verbose: Whether to show the progress of embedding.
    """
    count = _finding.checked_count(count)
    is_shaped = getattr(rows, "ndim", 0) > 2  # images or windows, whose values have one unit
    if is_shaped:
        values = np.asanyarray(rows)
        rows = values.reshape(len(values), -1)
    table = _tables.as_table(rows, least_rows=2)
    rng = np.random.default_rng(seed)
    x = _tables.FileTable(table, _tables.origin_of(rows))
    if find is not None:
        sought = _sought(find, labels, unlabeled, classes, len(table))
        is_open = _open_rows(sought.is_labeled, skip)
        space = Space.of(x, column_types, reading, encoders, verbose)
        return Finder(space, sought, rng).chosen(is_open, count)

    given = _read_labels(labels, unlabeled, classes, len(table))
    sample = _sample(given.known, _open_rows(given.known, skip), count, table.shape[1], rng)
    given = given.of_rows(sample)
    for_missing = np.zeros(0, int)
    if is_shaped:
        points = _points_of_values(table.to_numpy()[sample].astype("float32"))
    else:
        learned = _tables.learn_unlabeled(x.take(sample), column_types, reading, encoders, verbose)
        learned = _with_columns_that_count(learned, given, encoders or {}, verbose)
        points = _points_of_table(learned, given)
        for_missing = _for_missing(Space(learned, encoders, verbose), given, count, rng)

    known = given.known.copy()
    known[for_missing] = True
    is_blank = are_blank(table.iloc[sample])
    taken = given._replace(known=known)
    others = _teaching_most(points, taken, is_blank, count - len(for_missing), rng)
    return sample[np.r_[for_missing, others]]


def _teaching_most(
    points: _Points, labels: _Labels, is_blank: np.ndarray, count: int, rng: np.random.Generator
) -> np.ndarray:
    are_names = np.ones(len(points.named), bool)
    known = np.r_[labels.known, are_names]
    weights = _weights(points, np.r_[labels.class_ids, points.named])
    is_void = np.r_[is_blank, are_names]  # a name stands for no row
    return choose(points.x, known, is_void, weights, count, rng)


def _open_rows(known: np.ndarray, skip: ArrayLike) -> np.ndarray:
    is_open = ~known
    is_open[np.asarray(skip, int)] = False
    if not is_open.any():
        raise ValueError("Every row has a label already, or was skipped.")
    return is_open


def _sought(
    name: object,
    labels: ArrayLike | None,
    unlabeled: object,
    classes: _tables.ClassNames | None,
    rows: int,
) -> Sought:
    known = np.zeros(rows, bool)
    items = pd.Series([], dtype=object)
    if labels is not None:
        known, items = _tables.items_by_row(labels, unlabeled, classes)
    _require_entries(known, rows)
    is_found = _tables.rows_of_class(items, name, rows, keeps_case=False)
    return _finding.sought(name, classes, items.unique().tolist(), known, is_found)


def _require_entries(known: np.ndarray, rows: int) -> None:
    if len(known) != rows:
        raise ValueError(
            f"`labels` needs an entry for each of the {rows:,} rows, but has {len(known):,}."
        )


def _for_missing(space: Space, labels: _Labels, count: int, rng: np.random.Generator) -> np.ndarray:
    """Rows that may be of the named classes that have no label: by their words, or as odd ones."""
    least, most = (int(share * count) for share in _SHARES_FOR_MISSING)
    wanted = min(max(least, len(labels.missing)), most)
    # The first rows find most of many classes by themselves, and teach more than their names' do.
    is_first_of_many = len(labels.missing) > least and not labels.known.any()
    if is_first_of_many or not (labels.missing and wanted):
        return np.zeros(0, int)
    described = [labels.class_texts[own] for own in labels.missing if own in labels.class_texts]
    if described and space.takes_words:
        texts = [described[place] for place in rng.permutation(len(described))[:wanted]]
        return _finding.of_each(space, texts, labels.known, wanted)
    if not labels.known.any():  # the first rows cover the table anyway
        return np.zeros(0, int)
    sought = Sought("", False, labels.known, np.zeros(len(space), bool))
    return Finder(space, sought, rng).chosen(~labels.known, max(least, 1))


def _read_labels(
    labels: ArrayLike | None, unlabeled: object, classes: _tables.ClassNames | None, rows: int
) -> _Labels:
    class_ids = np.full(rows, -1)
    if labels is None and classes is None:
        return _Labels(np.zeros(rows, bool), class_ids, {}, [])
    labeled = _tables.labeled_rows(
        np.full(rows, None) if labels is None else labels, unlabeled, classes
    )
    _require_entries(labeled.known, rows)
    if labeled.class_ids is not None:
        class_ids[labeled.known] = labeled.class_ids
    texts = _tables.class_names.texts_of(labeled.classes, classes)
    missing = np.setdiff1d(np.arange(len(labeled.classes)), class_ids).tolist()
    return _Labels(labeled.known, class_ids, texts, missing)


def _sample(
    known: np.ndarray, is_open: np.ndarray, count: int, width: int, rng: np.random.Generator
) -> np.ndarray:
    """The sorted positions of the rows to look at, with up to a third as many labeled ones."""
    most = max(2 * count, min(MOST_ROWS, MOST_CELLS // width))
    labeled = rng.permutation(np.flatnonzero(known))[: most // 3]
    unlabeled = rng.permutation(np.flatnonzero(is_open))[:most]
    return np.sort(np.r_[labeled, unlabeled])


def _points_of_values(x: np.ndarray) -> _Points:
    if not np.isfinite(x).all():
        raise ValueError("`rows` holds NaN or infinite values. Fill or drop them first.")
    if np.square(x, dtype=float).sum() > np.finfo(x.dtype).max:
        raise ValueError(
            f"`rows` holds values as large as {np.abs(x).max():.2g}, whose squares overflow. If "
            "they mark missing data, fill them first."
        )
    return _Points(geometry.principal_directions(x), np.zeros(0, int))


def _with_columns_that_count(
    learned: LearnedTable, labels: _Labels, encoders: _tables.Encoders, verbose: bool
) -> LearnedTable:
    class_ids = labels.class_ids
    has_class = class_ids >= 0
    if len(np.unique(class_ids[has_class])) < 2:  # labels of one class depend on no column
        has_class = np.zeros_like(has_class)
    one_hot = class_ids[has_class, None] == np.unique(class_ids[has_class])
    return _tables.with_columns_that_count(learned, has_class, one_hot, encoders, verbose)


def _points_of_table(learned: LearnedTable, labels: _Labels) -> _Points:
    preparation = learned.preparation
    names = _tables.class_names.as_rows(preparation, labels.class_texts)
    x = np.r_[preparation.matrix(learned.typed, slice(None)), names.x]
    x = geometry.in_metric(x, preparation.metric())
    if preparation.has_vectors:  # the next round often has the same rows
        x, *neighbors = memoized("suggest 1", _directions_and_neighbors, x)
        return _Points(x, names.class_ids, Neighbors(*neighbors))
    x = geometry.principal_directions(x) if preparation.is_wide else x - x.mean(0)
    return _Points(x, names.class_ids)


def _directions_and_neighbors(x: np.ndarray) -> list[np.ndarray]:
    directions = geometry.principal_directions(x)
    return [directions, *roughly_nearest_others(directions, graph.NEIGHBORS)]


def _weights(points: _Points, class_ids: np.ndarray) -> np.ndarray:
    x = points.x
    classes = np.unique(class_ids[class_ids >= 0])
    if len(classes) < 2 or len(x) <= 2 * graph.NEIGHBORS:
        return np.ones(len(x), "float32")
    seeds = (class_ids[:, None] == classes).astype("float32")
    links = graph.of_neighbors(points.neighbors or roughly_nearest_others(x, graph.NEIGHBORS))
    scores = graph.diffuse(links, seeds, _DIFFUSION_ALPHA, _DIFFUSION_STEPS)
    scores += 1e-9  # a row that no label reaches must not divide by zero
    return weights_of_ties(scores / scores.sum(0))


def weights_of_ties(scores: np.ndarray) -> np.ndarray:
    """How much each row counts: the more, the nearer its two likeliest classes are to a tie."""
    second, first = np.partition(scores, -2, axis=1)[:, -2:].T
    return _CONFIDENT_WEIGHT + second / first


def choose(
    x: np.ndarray,
    known: np.ndarray,
    is_blank: np.ndarray,
    weights: np.ndarray,
    count: int,
    rng: np.random.Generator,
    most_candidates: int = _MOST_CANDIDATES,
) -> np.ndarray:
    """The positions in `x` of `count` rows that are neither labeled nor blank."""
    open_rows = np.flatnonzero(~known & ~is_blank)
    candidates = rng.permutation(open_rows)[:most_candidates]
    if len(candidates) == 0:
        return candidates
    herded = _herd(x, known, candidates, np.where(is_blank, 0, weights), count)
    pool = x[open_rows]
    centers = _k_means(pool, weights[open_rows], x[herded], fixed=x[known])
    return open_rows[_nearest_distinct(pool, centers)]


def _herd(
    x: np.ndarray, known: np.ndarray, candidates: np.ndarray, weights: np.ndarray, count: int
) -> np.ndarray:
    """Greedily, the candidates that add most to the rows' weighted similarity to a labeled row."""
    scale = 2 * max(x.var(0).sum(), 1e-12)  # the mean squared distance of two rows
    distances = SquaredDistances(x)
    covered = _covered(_to_nearest(x, x[known]), scale, weights)
    coverage = distances.of(x[candidates])  # becomes what each candidate would give each row
    gains = np.empty(len(candidates))
    for place, squared in enumerate(coverage):
        coverage[place] = _covered(squared, scale, weights)
        gains[place] = _gain(coverage[place], covered)

    chosen: list[int] = []
    while len(chosen) < min(count, len(candidates)):
        # Gains only fall, so an old one is a bound, and only the largest needs an update.
        best = gains.argmax()
        gains[best] = _gain(coverage[best], covered)
        if gains[best] >= gains.max():
            chosen.append(candidates[best])
            covered = np.maximum(covered, coverage[best])
            gains[best] = -1
    return np.array(chosen, int)


def _gain(offered: np.ndarray, covered: np.ndarray) -> float:
    return (np.maximum(offered, covered) - covered).sum()


def _to_nearest(x: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Each row's squared distance to the nearest of `others`, or infinity if there are none."""
    distances = SquaredDistances(others)
    blocks = np.array_split(x, 1 + len(x) // _ROWS_AT_ONCE)
    return np.concatenate([distances.of(block).min(1, initial=np.inf) for block in blocks])


def _covered(squared: np.ndarray, scale: float, weights: np.ndarray) -> np.ndarray:
    """Each weight times a similarity: 1 for equal rows, falling to 0 at a `squared` of `scale`.

    In place, since there are tens of millions.
    """
    squared /= -scale
    squared += 1
    np.maximum(squared, 0, out=squared)
    squared *= squared
    squared *= weights
    return squared


def _k_means(
    x: np.ndarray, weights: np.ndarray, start: np.ndarray, fixed: np.ndarray
) -> np.ndarray:
    """Weighted k-means from `start`. The `fixed` centres take rows too, but do not move."""
    centers = start.copy()
    to_fixed = _to_nearest(x, fixed)
    for _ in range(_K_MEANS_STEPS):
        squared = SquaredDistances(centers).of(x)
        owned = np.flatnonzero(squared.min(1) <= to_fixed)
        owners = squared.argmin(1)[owned]
        shares = scipy.sparse.csr_array((weights[owned], (owners, owned)), (len(centers), len(x)))
        totals = shares.sum(1)[:, None]
        np.divide(shares @ x, totals, out=centers, where=totals > 0)
    return centers


def _nearest_distinct(x: np.ndarray, centers: np.ndarray) -> list[int]:
    """For each centre in turn, the nearest row that no earlier one took."""
    is_free = np.ones(len(x), bool)
    found = []
    for squared in SquaredDistances(x).of(centers):
        best = int(np.where(is_free, squared, np.inf).argmin())
        is_free[best] = False
        found.append(best)
    return found
