"""The one score that is stated for each task, and its 95% interval.

Labels and predictions are classes, 0/1 matrices of tags, or regression targets. scikit-learn and
SciPy are imported on use, since a prediction needs neither.
"""

from typing import NamedTuple

import numpy as np
import scipy

# Both bound the time that a bootstrap takes.
_BOOTSTRAP_SAMPLES = 200
_MOST_BOOTSTRAP_ROWS = 20_000


class Measure(NamedTuple):
    """A task's score, and what the two simpler models that are scored too are called."""

    name: str
    format_spec: str
    linear_title: str
    constant_title: str

    def format(self, score: float) -> str:
        return f"{score:{self.format_spec}}"

    def titled(self, held_out_scores: dict[str, float]) -> dict[str, float]:
        """An estimator's score, and the simpler models'. Empty if the labels were too few."""
        if held_out_scores["rows"] == 0 or np.isnan(held_out_scores["model"]):
            return {}
        return {
            "this model": held_out_scores["model"],
            self.linear_title: held_out_scores["linear"],
            self.constant_title: held_out_scores["constant"],
        }


MEASURES = {
    "classification": Measure("accuracy", ".1%", "logistic regression", "the commonest class"),
    "multilabel": Measure("micro-F1", ".1%", "ridge regression", "the commonest tags"),
    "regression": Measure("R²", ".3f", "ridge regression", "the mean"),
}


class Interval(NamedTuple):
    """With 95% confidence."""

    low: float
    high: float


class Ranking(NamedTuple):
    """How well a class's probability puts its rows first."""

    auc: float
    interval: Interval
    average_precision: float
    by_chance: float  # the average precision of a random order


def score(
    task: str, labels: np.ndarray, predictions: np.ndarray, weights: np.ndarray | None = None
) -> float:
    """Micro-F1 is 1 where no row has a tag or gets one."""
    from sklearn import metrics

    if task == "regression":
        return float(metrics.r2_score(labels, predictions, sample_weight=weights))
    if task == "classification":
        return float(metrics.accuracy_score(labels, predictions, sample_weight=weights))
    # As one binary task over all cells: scikit-learn takes a single tag's column for two classes.
    by_cell = None if weights is None else np.repeat(weights, labels.shape[1])
    cells = (labels.ravel() > 0, predictions.ravel() > 0)
    return float(metrics.f1_score(*cells, sample_weight=by_cell, zero_division=1.0))


def exact_interval(is_right: np.ndarray, weights: np.ndarray, worth: float = 1.0) -> Interval:
    """Clopper and Pearson's, which holds the truth at least 95% of the time at any accuracy.

    `worth` is how much of an independent row each of these is. Rows of unequal weight count as
    fewer (Korn and Graubard 1998).
    """
    rows = worth * _effective_rows(weights)
    right = rows * np.average(is_right, weights=weights)
    wrong = rows - right
    low = scipy.stats.beta.ppf(0.025, right, wrong + 1) if is_right.any() else 0.0
    high = 1.0 if is_right.all() else scipy.stats.beta.ppf(0.975, right + 1, wrong)
    return Interval(float(low), float(high))


def micro_f1_interval(labels: np.ndarray, predictions: np.ndarray, weights: np.ndarray) -> Interval:
    """By the bootstrap over rows, which has no width if all are right.

    So it is at least the exact interval for independent tags.
    """
    rows, tags = np.nonzero(np.logical_or(labels, predictions))
    if not len(rows):
        return Interval(0.0, 1.0)
    hits = np.logical_and(labels, predictions).sum(1)
    totals = labels.sum(1) + predictions.sum(1)
    samples = _bootstrap_samples(weights)
    scores = 2 * hits[samples].sum(1) / np.maximum(totals[samples].sum(1), 1)
    low, high = np.quantile(scores, [0.025, 0.975])
    jaccards = exact_interval((labels == predictions)[rows, tags], weights[rows])
    least, most = (2 * jaccard / (1 + jaccard) for jaccard in jaccards)
    return Interval(float(min(low, least)), float(max(high, most)))


def r2_interval(labels: np.ndarray, predictions: np.ndarray, weights: np.ndarray) -> Interval:
    """By the bootstrap."""
    samples = _bootstrap_samples(weights)
    scores = [score("regression", labels[rows], predictions[rows]) for rows in samples]
    return Interval(*np.quantile(scores, [0.025, 0.975]).tolist())


def ranking(is_positive: np.ndarray, probabilities: np.ndarray, weights: np.ndarray) -> Ranking:
    from sklearn.metrics import average_precision_score, roc_auc_score

    auc = roc_auc_score(is_positive, probabilities, sample_weight=weights)
    positives = _effective_rows(weights[is_positive])
    negatives = _effective_rows(weights[~is_positive])
    precision = average_precision_score(is_positive, probabilities, sample_weight=weights)
    by_chance = float(np.average(is_positive, weights=weights))
    return Ranking(auc, _auc_interval(auc, positives, negatives), precision, by_chance)


def _auc_interval(auc: float, positives: float, negatives: float) -> Interval:
    """The true AUCs from which this one is within 1.96 deviations, by Hanley and McNeil's variance.

    Unlike the bootstrap's, it is not empty where a few positives all came first.
    """
    others = (positives + negatives) / 2 - 1

    def excess(true: float) -> float:
        spread = 1 + others * ((1 - true) / (2 - true) + true / (1 + true))
        variance = true * (1 - true) * spread / (positives * negatives)
        return abs(auc - true) - 1.96 * variance**0.5

    inner = min(max(auc, 1e-9), 1 - 1e-9)
    low = scipy.optimize.brentq(excess, 0, inner) if auc > 0 else 0.0
    high = scipy.optimize.brentq(excess, inner, 1) if auc < 1 else 1.0
    return Interval(low, high)


def _effective_rows(weights: np.ndarray) -> float:
    """So many rows of equal weight would tell as much."""
    return float(weights.sum() ** 2 / np.square(weights).sum())


def _bootstrap_samples(weights: np.ndarray) -> np.ndarray:
    rng = np.random.default_rng(0)
    size = (_BOOTSTRAP_SAMPLES, min(round(_effective_rows(weights)), _MOST_BOOTSTRAP_ROWS))
    chances = weights / weights.sum() if np.ptp(weights) else None
    return rng.choice(len(weights), size, p=chances)
