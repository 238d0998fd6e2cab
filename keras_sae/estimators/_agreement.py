"""What the unlabeled rows tell of the accuracy, where the labels are too few to tell it.

Cross-validation on a dozen labels is off by ten points. Two agreements do better: that of the
pseudo-labels from one half of the labels with those from the other, and that of neighbouring rows.
They set how confident the model is, and never a score that is stated.

The rule was chosen on training rows of the five text sets, and of two further sets of topics.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import stats

from keras_sae._numerics import calibration, folds
from keras_sae.estimators._members.pseudo_labels import PseudoLabeler, PseudoLabelMember
from keras_sae.estimators._training_set import TrainingSet

_EQUAL_LABELS = 50  # so many held-out labels count as much as the agreement; more soon rule it out
_MOST_LABELS = 250
_LEAST_ROWS = 50  # unlabeled ones
_HALVINGS = 4
_PLAUSIBLE = 0.9  # the level of the held-out labels' interval, which the guess may not leave


class Guess(NamedTuple):
    """An accuracy, and how far it counts against one that rests on the held-out labels.

    Attributes:
        new_rows: Rows on which the members are as confident as on new ones.
    """

    accuracy: float
    weight: float
    new_rows: np.ndarray

    def beside(self, accuracy: float) -> float:
        return self.weight * self.accuracy + (1 - self.weight) * accuracy

    def temperature(self, probabilities: np.ndarray) -> float:
        """The one that moves these rows' mean confidence towards it."""
        wanted = self.beside(float(probabilities.max(1).mean()))
        return calibration.matching_temperature(calibration.logits_of(probabilities), wanted)


def guess(training: TrainingSet, member: PseudoLabelMember, held_out: float | None) -> Guess | None:
    """None where the labels need none, or cannot be halved. `held_out` is their own accuracy."""
    rows, y = training.examples()
    ids = y.argmax(1)
    labels = len(training.labeled)
    can_halve = folds.has_second_label(ids).mean() > 0.5
    if labels > _MOST_LABELS or len(training.unlabeled) < _LEAST_ROWS or not can_halve:
        return None

    labeler = member.labeler
    rng = np.random.default_rng(0)
    of_halves = np.mean([_agreement_of_halves(training, labeler, rng) for _ in range(_HALVINGS)])
    of_neighbors = labeler.agreement_of_neighbors(labeler.probabilities(rows, y).argmax(1))
    chance = 1 / len(set(ids))
    gains = np.maximum([of_halves - chance, of_neighbors - chance], 0)
    accuracy = chance + math.sqrt(gains.prod())
    if held_out is None:
        return Guess(accuracy, 1.0, member.new_rows())
    test = stats.binomtest(round(held_out * labels), labels)
    plausible = np.clip(accuracy, *test.proportion_ci(_PLAUSIBLE, "wilson"))
    weight = 1 / (1 + (labels / _EQUAL_LABELS) ** 2)
    return Guess(float(plausible), weight, member.new_rows())


def _agreement_of_halves(
    training: TrainingSet, labeler: PseudoLabeler, rng: np.random.Generator
) -> float:
    rows, y = training.examples()
    order = rng.permutation(len(rows))
    is_second = folds.is_in_second_half(y[order].argmax(1))
    halves = (order[~is_second], order[is_second])
    first, second = (labeler.probabilities(rows[half], y[half]).argmax(1) for half in halves)
    return float(np.mean(first[training.unlabeled] == second[training.unlabeled]))
