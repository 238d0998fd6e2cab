"""Finding the rows of one rare class, from a description, some known rows or nothing.

A kernel logistic regression learns from the labels, and from random rows that it presumes to be
of other classes (as in Cormack and Grossman 2015). Its chances are then smoothed along the graph of
the likeliest rows. While few rows turn out to be of the class, the next ones are spread further.

The constants were chosen on other classes and tables than `tuning.experiments.finding` scores.
"""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import NamedTuple

import numpy as np
import scipy

from keras_sae import _tables
from keras_sae._numerics import graph
from keras_sae._numerics.neighbors import SquaredDistances, nearest, roughly_nearest_others
from keras_sae._tables.labels import names
from keras_sae._utils.arguments import positive_int
from keras_sae._utils.warnings import option, warn
from keras_sae.labeling._space import Space

# Bounds on time and memory.
_MOST_FOUND = 400  # labels of the class that are learned from
_MOST_OTHERS = 800
_MOST_SMOOTHED = 3000  # of the likeliest rows
_CANDIDATES = 360  # of the likeliest rows, and two more for each that is chosen among them
_MOST_COUNT = 2000  # rows that one call suggests
_MOST_PHOTOS_LOOKED_AT = 2500  # for a class that is not searched for

_MOST_NAMED = 12  # classes, in a message
_TYPO_SIMILARITY = 0.8

_PRESUMED_ROWS = 300
_PRESUMED_WEIGHT = 0.1  # beside 1 for a label

# The kernel's parts: the variance that each allows the logits.
_OF_DIRECTION = 5.0
_OF_NEARNESS = 15.0
_OF_WORDS = 15.0
_OF_LIKENESS = 0.1
_OF_BIAS = 4.0
_LIKENESS_SLOPE = 0.5  # logits for each deviation of the description's likeness, before any label
_NEWTON_STEPS = 6

_NEIGHBORS_SHARE = 0.4  # of a row's chance
_SMOOTHING_ALPHA = 0.5
_SMOOTHING_STEPS = 4
_SPREADING = 3.0  # the most that a row loses for being near a miss, in deviations of the scores


class Sought(NamedTuple):
    """A class, and what is known of it. The masks have an entry for each row.

    Attributes:
        description: "" if it has none.
        is_asked_for: Whether the user gave that, as against the bare name of some labels.
    """

    description: str
    is_asked_for: bool
    is_labeled: np.ndarray
    is_found: np.ndarray


class _Rows(NamedTuple):
    """Some rows, as the kernel compares them."""

    points: np.ndarray
    words: "scipy.sparse.csr_array"
    likeness: np.ndarray

    def kernel(self, others: "_Rows") -> np.ndarray:
        kernel = _OF_NEARNESS * np.exp(-SquaredDistances(others.points).of(self.points))
        kernel += _OF_DIRECTION * (self.points @ others.points.T)
        kernel += _OF_WORDS * (self.words @ others.words.T).toarray()
        kernel += _OF_LIKENESS * np.outer(self.likeness, others.likeness)
        return kernel + _OF_BIAS


class Finder:
    """It scores every row when it is made.

    Attributes:
        scores: For each row, the log of a rough chance that it is of the class.
    """

    def __init__(self, space: Space, sought: Sought, rng: np.random.Generator) -> None:
        self._space = space
        self._sought = sought
        self._likeness = _likeness(space, sought)
        found = rng.permutation(np.flatnonzero(sought.is_found))[:_MOST_FOUND]
        others = np.flatnonzero(sought.is_labeled & ~sought.is_found)
        self._labeled = np.r_[found, rng.permutation(others)[:_MOST_OTHERS]]
        presumed = rng.permutation(np.flatnonzero(~sought.is_labeled))[:_PRESUMED_ROWS]
        taught = np.r_[self._labeled, presumed]
        self._adds_columns = space.do_columns_count(taught, sought.is_found[taught, None])
        self.scores = self._smoothed(self._chances(taught))

    def ranked(self, is_open: np.ndarray) -> np.ndarray:
        """The positions of these rows, the likeliest first, and blank ones last."""
        rows = np.flatnonzero(is_open)
        return rows[np.lexsort((-self.scores[rows], self._space.is_blank[rows]))]

    def chosen(self, is_open: np.ndarray, count: int) -> np.ndarray:
        """Likely rows. As far as those are apt to be misses, they keep away from other misses."""
        candidates = self.ranked(is_open & ~self._space.is_blank)[: _CANDIDATES + 2 * count]
        if not len(candidates):
            return candidates
        points = self._points(candidates)
        missed = self._points(self._labeled[~self._sought.is_found[self._labeled]])
        nearness = np.exp(-SquaredDistances(points).of(missed)).max(0, initial=0)
        scores = self.scores[candidates] / (self.scores.std() or 1)
        miss_rate = 1 - np.exp(self.scores[candidates[:count]]).mean()
        turns = [scores] * min(count, len(candidates))
        return candidates[_spread(points, turns, nearness, _SPREADING * miss_rate)]

    def _chances(self, taught: np.ndarray) -> np.ndarray:
        examples = self._rows(taught)
        weights = np.where(self._sought.is_labeled[taught], 1, _PRESUMED_WEIGHT)
        offsets = _LIKENESS_SLOPE * self._likeness
        dual = _logistic_dual(
            examples.kernel(examples), self._sought.is_found[taught], weights, offsets[taught]
        )
        blocks = self._space.blocks(np.arange(len(self._space)))
        logits = np.concatenate([self._rows(block).kernel(examples) @ dual for block in blocks])
        return scipy.special.expit(logits + offsets)

    def _smoothed(self, chances: np.ndarray) -> np.ndarray:
        """The logs of the chances, each moved towards its neighbours' chances and labels."""
        rows = np.union1d(np.argsort(-chances)[:_MOST_SMOOTHED], self._labeled)
        smoothed = (1 - _NEIGHBORS_SHARE) * chances
        if len(rows) > 2 * graph.NEIGHBORS:
            known = np.where(self._sought.is_labeled, self._sought.is_found, chances)[rows]
            smoothed[rows] += _NEIGHBORS_SHARE * _mean_around(self._points(rows), known)
        return np.log(smoothed + 1e-12)

    def _rows(self, rows: np.ndarray) -> _Rows:
        return _Rows(self._points(rows), self._space.words(rows), self._likeness[rows])

    def _points(self, rows: np.ndarray) -> np.ndarray:
        points = self._space.points(rows)
        if not self._adds_columns:
            return points
        return np.c_[points, self._space.plain_points(rows)] / np.float32(2**0.5)


def checked_count(count: int) -> int:
    if positive_int("count", count) > _MOST_COUNT:
        raise ValueError(f"`count` can be {_MOST_COUNT:,} at most. Received: count={count}")
    return count


def sought(
    name: object,
    classes: _tables.ClassNames | None,
    labels: list[object],
    is_labeled: np.ndarray,
    is_found: np.ndarray,
    takes_other_classes: bool = False,
) -> Sought:
    """`labels` are the distinct ones. If it is none of the `classes`, its name describes it."""
    key = _tables.spelling_key(name)
    if not key or isinstance(name, list | tuple | set):
        raise ValueError(f"{option('find')} takes the name of one class. Received: {name!r}")
    described = {
        _tables.spelling_key(own): text for own, text in names.class_descriptions(classes).items()
    }
    if key in described:
        return Sought(described[key], True, is_labeled, is_found)
    if described and not takes_other_classes and key not in map(_tables.spelling_key, labels):
        listed = _tables.listed([str(own) for own in names.class_names(classes)], _MOST_NAMED)
        raise ValueError(f"{option('find', name)} is none of the classes: {listed}")
    _warn_of_typo(name, labels)
    return Sought(names.in_words(name), False, is_labeled, is_found)


def _warn_of_typo(name: object, labels: list[object]) -> None:
    """If none of these distinct labels is the name, but one is much like it."""
    key = _tables.spelling_key(name)
    known = {_tables.spelling_key(own): own for own in labels}
    if key not in known and (near := get_close_matches(key, known, 1, _TYPO_SIMILARITY)):
        warn(f"No row is labeled {name!r} yet. Did you mean {known[near[0]]!r}?")


def of_each(space: Space, texts: list[str], is_labeled: np.ndarray, count: int) -> np.ndarray:
    """Unlabeled rows that these texts describe, which take turns. They avoid the labeled ones."""
    open_rows = np.flatnonzero(~is_labeled & ~space.has_no_point)
    if not len(open_rows):
        return open_rows
    if not space.preparation.has_text:
        open_rows = open_rows[:: 1 + len(open_rows) // _MOST_PHOTOS_LOOKED_AT]
    likeness = standardized_likeness(space, texts, open_rows)
    if not likeness.any():
        return np.zeros(0, int)
    points = space.points(open_rows)
    nearness = np.zeros(len(points))
    if is_labeled.any():
        labeled = space.points(np.flatnonzero(is_labeled)[:_MOST_OTHERS])
        nearness = np.exp(-np.square(nearest(points, labeled, 1).distances[:, 0]))
    turns = (likeness[:, turn % len(texts)] for turn in range(min(count, len(open_rows))))
    return open_rows[_spread(points, turns, nearness, _SPREADING)]


def _spread(
    points: np.ndarray, turns: Iterable[np.ndarray], nearness: np.ndarray, spreading: float
) -> list[int]:
    """For each turn's scores the best point, less its nearness to a miss or an earlier choice."""
    distances = SquaredDistances(points)
    chosen: list[int] = []
    for scores in turns:
        worth = scores - spreading * nearness
        worth[chosen] = -np.inf
        chosen.append(int(worth.argmax()))
        nearness = np.maximum(nearness, np.exp(-distances.of(points[chosen[-1:]])[0]))
    return chosen


def _likeness(space: Space, sought: Sought) -> np.ndarray:
    """Of each row to the description, in deviations. Zeros where there is nothing to go by."""
    nothing = np.zeros(len(space))
    if not (sought.description and space.takes_words):
        return nothing
    # Comparing photos with words takes a second, slower encoder.
    if not space.preparation.has_text and sought.is_found.any() and not sought.is_asked_for:
        return nothing
    return standardized_likeness(space, [sought.description], np.arange(len(space)))[:, 0]


def standardized_likeness(space: Space, texts: list[str], rows: np.ndarray) -> np.ndarray:
    """`Space.likeness` in deviations of each text's, or zeros if its encoder cannot be had."""
    try:
        likeness = space.likeness(texts, rows)
    except (OSError, ValueError) as error:
        warn(f"Going on without the words that describe a class. {error}")
        return np.zeros((len(rows), len(texts)))
    return (likeness - likeness.mean(0)) / np.maximum(likeness.std(0), 1e-6)


def _logistic_dual(
    kernel: np.ndarray, y: np.ndarray, weights: np.ndarray, offsets: np.ndarray
) -> np.ndarray:
    """By Newton's method, the a for which the logits `offsets + kernel @ a` are most probable."""
    kernel = kernel.astype(float)
    logits = np.zeros(len(y))
    for _ in range(_NEWTON_STEPS):
        chances = scipy.special.expit(offsets + logits)
        slopes = np.maximum(chances * (1 - chances), 1e-2)
        wanted = logits + (y - chances) / slopes
        cholesky = scipy.linalg.cho_factor(kernel + np.diag(1 / (weights * slopes)))
        dual = scipy.linalg.cho_solve(cholesky, wanted)
        logits = kernel @ dual
    return dual


def _mean_around(points: np.ndarray, values: np.ndarray) -> np.ndarray:
    links = graph.of_neighbors(roughly_nearest_others(points - points.mean(0), graph.NEIGHBORS))
    seeds = np.c_[values, np.ones(len(values))]
    sums, weights = (links @ graph.diffuse(links, seeds, _SMOOTHING_ALPHA, _SMOOTHING_STEPS)).T
    return sums / weights
