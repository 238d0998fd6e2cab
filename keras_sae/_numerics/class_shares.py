"""The classes' shares of the unlabeled rows, which need not be those of the labels.

People label as many rows of a rare class as of a common one. So a linear classifier counts the
unlabeled rows, and its counts are corrected for its own errors (Lipton et al. 2018). They move the
labels' shares only as far as they stand out from the noise of so few labels.

The classifier uses no graph: one that fits the rows' clusters would find those clusters' sizes.
The constants were chosen on training rows of SST-2, TREC, Banking77 and CIFAR-10.
"""

import warnings

import numpy as np
from sklearn.linear_model import RidgeClassifier

from keras_sae._numerics import folds

_PSEUDO_LABELS = 5  # added to each class's count, so that a few labels say little of its share
_LEAST_ROWS_A_CLASS = 5  # fewer unlabeled rows show no shares
_MOST_ROWS = 5000  # unlabeled ones that are counted
_MOST_FOLDS = 5
_UNSHRUNK_FREEDOM = 4  # James and Stein have 2; a missed tail costs more than an imagined one
_PRIOR_LABELS = 30  # a class's own errors count as much as the mean class's from so many labels
_PRIOR_SKILL = 0.5  # the accuracy above chance that is assumed, with the weight of a few labels
_PRIOR_SKILL_LABELS = 4
_LEAST_SKILL = 0.3  # dividing by less would magnify the noise too much
# The correction leaves at least this part of a class's counted share. With fewer labels it leaves
# more, and half with `_HALVING_LABELS`: there lopsided counts are as often luck as a tail.
_LEAST_PART = 0.25
_HALVING_LABELS = 15
# An estimate that moves less than the first share of all rows is dropped, and from the second on it
# is taken whole. Classes that look alike, as cats and dogs do, put the counts off by that much.
_MOVED_SHARES = (0.07, 0.14)


def of_labels(one_hot: np.ndarray) -> np.ndarray:
    counts = one_hot.sum(0) + _PSEUDO_LABELS
    return counts / counts.sum()


def estimate(
    labeled: np.ndarray, one_hot: np.ndarray, unlabeled: np.ndarray, prior: np.ndarray
) -> np.ndarray:
    """Starting from `prior`. The rows have length 1, and the unlabeled ones a random order."""
    ids = one_hot.argmax(1)
    classes = one_hot.shape[1]
    can_hold_out = one_hot.any(0).all() and folds.has_second_label(ids).mean() > 0.5
    if len(unlabeled) < _LEAST_ROWS_A_CLASS * classes or not can_hold_out:
        return prior
    unlabeled = unlabeled[:_MOST_ROWS]

    counted = _shares(_fit(labeled, ids).predict(unlabeled), classes)
    confusion, noise = _cross_validate(labeled, ids, unlabeled)
    surprise = counted - prior @ confusion
    # James and Stein's shrinkage, which with few classes trusts the counts whole.
    freedom = classes - 1
    expected_by_noise = noise * max(freedom - _UNSHRUNK_FREEDOM, 0) / freedom
    trust = max(0.0, 1 - expected_by_noise / max(surprise @ surprise, 1e-12))

    shares = prior + trust * np.linalg.solve(confusion.T, surprise)
    least_part = max(_LEAST_PART, _HALVING_LABELS / (_HALVING_LABELS + len(ids)))
    least = least_part * np.minimum(counted, prior)
    above_least = np.maximum(shares - least, 0)
    shares = least + (1 - least.sum()) * above_least / above_least.sum()
    return _unless_slight(shares, prior)


def _unless_slight(shares: np.ndarray, prior: np.ndarray) -> np.ndarray:
    moved = np.abs(shares - prior).sum() / 2
    return prior + np.interp(moved, _MOVED_SHARES, (0, 1)) * (shares - prior)


def _fit(x: np.ndarray, ids: np.ndarray) -> RidgeClassifier:
    """With all classes weighted alike, so that its errors favour none."""
    with warnings.catch_warnings(action="ignore"):  # of more classes than half the labels
        return RidgeClassifier(class_weight="balanced").fit(x, ids)


def _shares(ids: np.ndarray, classes: int) -> np.ndarray:
    return (np.bincount(ids, minlength=classes) + 1) / (len(ids) + classes)


def _cross_validate(
    x: np.ndarray, ids: np.ndarray, unlabeled: np.ndarray
) -> tuple[np.ndarray, float]:
    """The classifier's confusion matrix, and the squared error of its counts by the jackknife."""
    classes = ids.max() + 1
    is_scorable = folds.has_second_label(ids)
    count = folds.even_count(ids, _MOST_FOLDS)
    predicted = np.zeros((classes, classes))
    counted = []
    for train, held_out in folds.over_labeled_rows(is_scorable, ids[is_scorable], count, seed=0):
        classifier = _fit(x[train], ids[train])
        np.add.at(predicted, (ids[held_out], classifier.predict(x[held_out])), 1)
        counted.append(_shares(classifier.predict(unlabeled), classes))
    noise = (count - 1) * np.var(counted, axis=0).sum() + 1 / len(unlabeled)
    return _confusion(predicted), float(noise)


def _confusion(predicted: np.ndarray) -> np.ndarray:
    """For each class, how its rows are predicted. A few labels show only the mean class's skill."""
    classes = len(predicted)
    labels = predicted.sum()
    above_chance = (np.trace(predicted) - labels / classes) / (1 - 1 / classes)
    skill = (above_chance + _PRIOR_SKILL * _PRIOR_SKILL_LABELS) / (labels + _PRIOR_SKILL_LABELS)
    skill = max(skill, _LEAST_SKILL)
    of_mean_class = skill * np.eye(classes) + (1 - skill) / classes
    counts = predicted + _PRIOR_LABELS * of_mean_class
    return counts / counts.sum(1, keepdims=True)
