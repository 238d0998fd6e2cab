"""The classes' shares of the unlabeled rows, which need not be those of the labels.

People label as many rows of a rare class as of a common one. So a classifier counts the unlabeled
rows, and its counts are corrected for its own errors (Lipton et al. 2018). They move the labels'
shares only as far as the classifier has shown skill on held-out labels, and as far as those labels
are unlike a random sample.

The constants were chosen on training rows of SST-2, TREC, Banking77 and CIFAR-10.
"""

import warnings
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy import special, stats
from sklearn.linear_model import RidgeClassifier

from keras_sae._numerics import folds, graph
from keras_sae._numerics.geometry import principal_coordinates

# From the positions of some rows and their classes, to a class for every row.
Classifier: TypeAlias = Callable[[np.ndarray, np.ndarray], np.ndarray]

MOST_ROWS = 5000  # unlabeled ones are enough to count
_PSEUDO_LABELS = 5  # added to each class's count, so that a few labels say little of its share
_LEAST_ROWS_A_CLASS = 5  # fewer unlabeled rows show no shares
_MOST_FOLDS = 5
_SPREADING_ALPHA = 0.9
_SPREADING_STEPS = 20

# Of each of these pairs, the first drops the estimate and the second takes it whole.
_SKILL_DEVIATIONS = (0.0, 1.0)  # by which the held-out labels beat chance
_SKILLS = (0.1, 0.25)  # their mean recall, from 0 for chance to 1
_BY_CHANCE = (1e-2, 1e-3)  # how often random labels would be so unlike the other rows
# The share of all rows that is moved. Classes that look alike put the counts off by so much.
_MOVED_SHARES = (0.07, 0.14)

_UNSHRUNK_FREEDOM = 4  # James and Stein have 2; a missed tail costs more than an imagined one
_PRIOR_LABELS = 30  # a class's own errors count as much as the mean class's from so many labels
_PRIOR_SKILL = 0.5  # with the weight of a few labels
_PRIOR_SKILL_LABELS = 4
_LEAST_SKILL = 0.3  # dividing by less would magnify the noise too much
# The correction leaves at least this part of a class's counted share. With fewer labels it leaves
# more, and half with `_HALVING_LABELS`: there lopsided counts are as often luck as a tail.
_LEAST_PART = 0.25
_HALVING_LABELS = 15
# Fewer labels cannot show skill in cross-validation, so a pretrained encoder's is taken on trust.
_HANDFUL = 10
_LEAST_PART_OF_HANDFUL = 0.55


class _Trial(NamedTuple):
    """What cross-validation shows of a classifier.

    Attributes:
        predicted: For each class, how many of its held-out labels went to each.
        expected: How many would go to each, were they like the unlabeled rows.
        noise: The squared error of its counts of those, by the jackknife.
    """

    predicted: np.ndarray
    expected: np.ndarray
    noise: float


def of_labels(one_hot: np.ndarray) -> np.ndarray:
    counts = one_hot.sum(0) + _PSEUDO_LABELS
    return counts / counts.sum()


def of_ids(ids: np.ndarray, classes: int) -> np.ndarray:
    """With one row added to each class, so that no share is 0."""
    return (np.bincount(ids, minlength=classes) + 1) / (len(ids) + classes)


def by_ridge(x: np.ndarray) -> Classifier:
    """For an encoder's vectors at length 1, whose clusters need not be the classes."""

    def classify(rows: np.ndarray, ids: np.ndarray) -> np.ndarray:
        with warnings.catch_warnings(action="ignore"):  # of more classes than half the labels
            return RidgeClassifier(class_weight="balanced").fit(x[rows], ids).predict(x)

    return classify


def by_graph(x: np.ndarray) -> Classifier:
    """For raw rows, in which no line need part the classes."""
    neighbors = graph.neighbor_graph(principal_coordinates(x.astype("float32")))

    def classify(rows: np.ndarray, ids: np.ndarray) -> np.ndarray:
        seeds = np.zeros((len(x), ids.max() + 1), "float32")
        seeds[rows, ids] = 1
        return graph.diffuse(neighbors, seeds, _SPREADING_ALPHA, _SPREADING_STEPS).argmax(1)

    return classify


def estimate(
    classify: Classifier, ids: np.ndarray, prior: np.ndarray, *, needs_proof: bool = False
) -> np.ndarray | None:
    """None where `prior`, which has the labels' shares, stands.

    Args:
        ids: Each row's class, or -1. The labeled rows come first.
        needs_proof: Whether labels that are as many in each class must be shown to be unlike the
            other rows, as any others must. If not, that they were chosen so is proof enough.
    """
    classes, labels = np.unique(ids[ids >= 0], return_inverse=True)
    has_rows = len(ids) - len(labels) >= _LEAST_ROWS_A_CLASS * len(prior)
    if len(classes) < 2 or not has_rows or folds.has_second_label(labels).mean() <= 0.5:
        return None
    trial = _cross_validate(classify, labels)
    are_even = bool(np.ptp(np.bincount(labels)) <= 1)
    is_handful = len(labels) < _HANDFUL and not needs_proof
    trust = 1.0 if is_handful else _skill_shown(trial.predicted)
    if needs_proof or not are_even:
        trust *= _unlikeness_shown(trial)
    if not trust:
        return None

    own = prior[classes] / prior[classes].sum()
    counted = of_ids(classify(np.arange(len(labels)), labels)[len(labels) :], len(classes))
    least_part = max(_LEAST_PART, _HALVING_LABELS / (_HALVING_LABELS + trial.predicted.sum()))
    if is_handful:
        least_part = _LEAST_PART_OF_HANDFUL
    change = _corrected(counted, own, trial, are_even, least_part) - own
    trust *= np.interp(np.abs(change).sum() / 2, _MOVED_SHARES, (0, 1))
    if not trust:
        return None
    shares = prior.copy()
    shares[classes] += trust * change * prior[classes].sum()
    return shares


def _cross_validate(classify: Classifier, ids: np.ndarray) -> _Trial:
    classes = ids.max() + 1
    is_scorable = folds.has_second_label(ids)
    count = folds.even_count(ids, _MOST_FOLDS)
    predicted = np.zeros((classes, classes))
    expected = np.zeros(classes)
    counted = []
    for train, held_out in folds.over_labeled_rows(is_scorable, ids[is_scorable], count, seed=0):
        found = classify(train, ids[train])
        np.add.at(predicted, (ids[held_out], found[held_out]), 1)
        counted.append(of_ids(found[len(ids) :], classes))
        expected += len(held_out) * counted[-1]
    noise = (count - 1) * np.var(counted, axis=0).sum() + 1 / (len(found) - len(ids))
    return _Trial(predicted, expected, float(noise))


def _skill_shown(predicted: np.ndarray) -> float:
    """From 0 to 1. Always answering the commonest class shows none."""
    labels = predicted.sum(1)
    recalls = predicted.diagonal()[labels > 0] / labels[labels > 0]
    chance = 1 / len(recalls)
    if chance == 1:
        return 0.0
    # How many labels, as many in each class, would tell the mean recall as well.
    count = len(recalls) ** 2 / np.sum(1 / labels[labels > 0])
    skill = _with_prior((recalls.mean() - chance) / (1 - chance), count)
    deviation = np.sqrt(chance / (1 - chance) / (count + _PRIOR_SKILL_LABELS))
    beyond_luck = np.interp(skill / deviation, _SKILL_DEVIATIONS, (0, 1))
    return float(min(beyond_luck, np.interp(skill, _SKILLS, (0, 1))))


def _with_prior(skill: float, labels: float) -> float:
    """A handful of labels can neither show skill nor rule it out."""
    return (skill * labels + _PRIOR_SKILL * _PRIOR_SKILL_LABELS) / (labels + _PRIOR_SKILL_LABELS)


def _unlikeness_shown(trial: _Trial) -> float:
    """From 0 to 1. Random labels fall into the classes as other rows do, whatever the errors."""
    g_statistic = 2 * special.rel_entr(trial.predicted.sum(0), trial.expected).sum()
    surprise = -stats.chi2.logsf(g_statistic, len(trial.expected) - 1)
    return float(np.interp(surprise, -np.log(_BY_CHANCE), (0, 1)))


def _corrected(
    counted: np.ndarray, prior: np.ndarray, trial: _Trial, are_even: bool, least_part: float
) -> np.ndarray:
    """The shares under which the classifier would count as it did."""
    confusion = _confusion(trial.predicted, are_even)
    surprise = counted - prior @ confusion
    # James and Stein's shrinkage, which with few classes trusts the counts whole.
    freedom = len(prior) - 1
    expected_by_noise = trial.noise * max(freedom - _UNSHRUNK_FREEDOM, 0) / freedom
    trust = max(0.0, 1 - expected_by_noise / max(surprise @ surprise, 1e-12))

    shares = prior + trust * np.linalg.solve(confusion.T, surprise)
    least = least_part * np.minimum(counted, prior)
    above_least = np.maximum(shares - least, 0)
    return least + (1 - least.sum()) * above_least / above_least.sum()


def _confusion(predicted: np.ndarray, are_even: bool) -> np.ndarray:
    """For each class, how its rows are predicted. A few labels show only the mean class's skill."""
    classes = len(predicted)
    labels = predicted.sum()
    # In doubt, a classifier leans towards the classes with more labels.
    leaning = (
        np.full(classes, 1 / classes) if are_even else (predicted.sum(0) + 1) / (labels + classes)
    )
    by_chance = predicted.sum(1) @ leaning / labels
    skill = _with_prior((np.trace(predicted) / labels - by_chance) / (1 - by_chance), labels)
    skill = max(skill, _LEAST_SKILL)
    of_mean_class = skill * np.eye(classes) + (1 - skill) * leaning
    counts = predicted + _PRIOR_LABELS * of_mean_class
    return counts / counts.sum(1, keepdims=True)
