"""What the network learns from: training rows and made-up ones, with the ensemble's answers.

A few thousand rows show too little of what the ensemble does between them. So more are made, each
from a row and a partner, as in MUNGE (Buciluă et al. 2006).
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from keras_sae._numerics import geometry
from keras_sae._numerics.calibration import with_confidence_capped
from keras_sae._numerics.neighbors import roughly_nearest_others
from keras_sae.estimators._training_set import TrainingSet

# Bounds on time and memory.
_MOST_ROWS = 20_000  # of the training rows
_MOST_VALUES = 2**24  # of the made-up rows and their answers
_ROWS_AT_ONCE = 1024

_MADE_UP_FOR_A_LABEL = 20  # many labels draw finer lines, which take more rows to show
_MOST_MADE_UP = 100_000
_MOST_MADE_UP_FOR_A_ROW = 100
_TEST_ROWS = 500

_NEIGHBORS = 10
_FAR_PARTNERS = 0.35  # the share that are any row, and no neighbour
_SWAPPED_CELLS = 0.4
_JITTERED_ROWS = 0.4
_JITTER = 0.3  # in deviations of each feature
_MOST_MIXED = 0.5  # of the way to the partner's vector
_MOST_NOISE = 0.9  # as a share of a row's variance, from very few rows
_STRAY = 0.5  # of the difference between two other neighbours, which is added to a vector


class Teachers(NamedTuple):
    """The fitted ensemble.

    Attributes:
        answer: From prepared rows to calibrated probabilities, or to standardised targets.
        most_confidence: For each training row, where a member has memorised some of them.
    """

    answer: Callable[[np.ndarray], np.ndarray]
    most_confidence: np.ndarray | None = None


class Lesson(NamedTuple):
    x: np.ndarray
    answers: np.ndarray


class Size(NamedTuple):
    """Of a lesson.

    Attributes:
        made_up: How many rows are made up at least, if the table is neither tiny nor very wide.
        real_share: Training rows for each of those. Few rows are repeated to get there.
    """

    made_up: int
    real_share: float


class Lessons(NamedTuple):
    """One to learn from, and two small ones on which to test the network.

    Attributes:
        unseen: Other made-up rows, which stand for new ones.
        capped: Unlabeled training rows, if their confidence is capped. Otherwise it is empty.
    """

    taught: Lesson
    unseen: Lesson
    capped: Lesson


def prepare(
    training: TrainingSet, teachers: Teachers, size: Size, rng: np.random.Generator
) -> Lessons:
    rows = np.r_[training.names, training.labeled, training.unlabeled][:_MOST_ROWS]
    real = _answered(training.x[rows], teachers, like=rows)
    maker = _RowMaker(real.x, training, rng)

    sources = rng.integers(len(rows), size=_made_up_count(training, size.made_up))
    x = maker.rows(sources, _FAR_PARTNERS, _JITTERED_ROWS)
    # With most of a memorised row's cells, a row is as good as memorised too.
    made_up = _answered(x, teachers, like=None if training.has_vectors else rows[sources])
    repeats = max(1, round(size.real_share * len(sources) / len(rows)))
    parts = [*[real] * repeats, made_up]
    taught = Lesson(*map(np.concatenate, zip(*parts, strict=True)))

    x = maker.rows(rng.integers(len(rows), size=_TEST_ROWS), far_share=0, jittered_share=0)
    is_capped = np.isin(rows, training.unlabeled) & (teachers.most_confidence is not None)
    capped = np.flatnonzero(is_capped)[-_TEST_ROWS:]  # the first were kept from the neural member
    return Lessons(taught, _answered(x, teachers), Lesson(real.x[capped], real.answers[capped]))


def _made_up_count(training: TrainingSet, least: int) -> int:
    wanted = least + _MADE_UP_FOR_A_LABEL * len(training.labeled)
    affordable = _MOST_VALUES // (training.x.shape[1] + training.task.y.shape[1])
    return min(wanted, affordable, _MOST_MADE_UP, _MOST_MADE_UP_FOR_A_ROW * len(training.x))


def _answered(x: np.ndarray, teachers: Teachers, like: np.ndarray | None = None) -> Lesson:
    """No row gets more confidence than the training row that it is `like` deserves."""
    starts = range(0, len(x), _ROWS_AT_ONCE)
    parts = [teachers.answer(x[start : start + _ROWS_AT_ONCE]) for start in starts]
    answers = np.concatenate(parts, dtype="float32")
    if teachers.most_confidence is None or like is None:
        return Lesson(x, answers)
    return Lesson(x, with_confidence_capped(answers, teachers.most_confidence[like]))


class _RowMaker:
    """Makes up rows that are like those of `x`."""

    def __init__(self, x: np.ndarray, training: TrainingSet, rng: np.random.Generator) -> None:
        self._x = x
        self._cells = training.cells
        self._rng = rng
        self._deviations = x.std(0)
        self._unspanned = 1 - len(x) / x.shape[1]  # the share of directions in which no row varies
        points = geometry.in_metric(x, training.metric)
        if training.is_wide:
            points = geometry.principal_directions(points)
        self._neighbors = roughly_nearest_others(points - points.mean(0), _NEIGHBORS).indices

    def rows(self, rows: np.ndarray, far_share: float, jittered_share: float) -> np.ndarray:
        """One from each of the `rows`, which are positions."""
        partners = self._neighbors_of(rows)
        is_far = self._rng.random(len(rows)) < far_share
        partners[is_far] = self._rng.integers(len(self._x), size=is_far.sum())
        cells = self._jittered(self._swapped_cells(rows, partners), jittered_share)
        made_up = np.c_[cells, self._mixed_vectors(rows, partners)]
        return self._with_noise(made_up) if self._unspanned > 0 else made_up

    def _neighbors_of(self, rows: np.ndarray) -> np.ndarray:
        """A random one of each."""
        places = self._rng.integers(self._neighbors.shape[1], size=len(rows))
        return self._neighbors[rows, places]

    def _swapped_cells(self, rows: np.ndarray, partners: np.ndarray) -> np.ndarray:
        """The features of a cell move together, so a category stays one category."""
        features = self._x[:, : len(self._cells)]
        draws = self._rng.random((len(rows), self._cells.max(initial=-1) + 1), "float32")
        is_swapped = (draws < _SWAPPED_CELLS)[:, self._cells]
        return np.where(is_swapped, features[partners], features[rows])

    def _jittered(self, features: np.ndarray, share: float) -> np.ndarray:
        """Without values between the cells' own, the network could learn those by heart."""
        is_jittered = self._rng.random((len(features), 1)) < share
        noise = self._rng.standard_normal(features.shape, "float32")
        return features + _JITTER * self._deviations[: len(self._cells)] * noise * is_jittered

    def _mixed_vectors(self, rows: np.ndarray, partners: np.ndarray) -> np.ndarray:
        """Of texts and photos, at the length of the rows' own."""
        vectors = self._x[:, len(self._cells) :]
        own = vectors[rows]
        shares = _MOST_MIXED * self._rng.random((len(rows), 1), "float32")
        starts = self._rng.permutation(rows)
        ends = self._neighbors_of(starts)
        mixed = own + shares * (vectors[partners] - own)
        mixed += _STRAY * (vectors[ends] - vectors[starts])
        return geometry.unit_length(mixed) * np.linalg.norm(own, axis=1, keepdims=True)

    def _with_noise(self, x: np.ndarray) -> np.ndarray:
        """New rows lie partly outside what fewer rows than features span, and so must these."""
        shares = _MOST_NOISE * self._unspanned * self._rng.random((len(x), 1), "float32")
        noise = self._deviations * self._rng.standard_normal(x.shape, "float32")
        return np.sqrt(1 - shares) * x + np.sqrt(shares) * noise
