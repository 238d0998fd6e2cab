"""Scores of predictions for labels that were held out, and their intervals."""

import math
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from scipy import optimize, stats
from sklearn.metrics import average_precision_score, r2_score, roc_auc_score

from keras_sae._numerics import thresholds
from keras_sae.estimators import SAEClassifier, SAEMultiLabelClassifier, SAERegressor

Estimator: TypeAlias = SAEClassifier | SAEMultiLabelClassifier | SAERegressor

_ERROR_SHARES = (0.5, 0.8, 0.95)  # of the rows, for which the largest error is given
_MOST_CONFUSIONS = 3  # listed for each class
# Both bound the time that the interval of R² or of F1 takes.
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

    def titled_scores(self, estimator: Estimator) -> dict[str, float]:
        """The estimator's score, and the simpler models'. Empty if the labels were too few."""
        scores = estimator.held_out_scores_
        if scores["rows"] == 0 or math.isnan(scores["model"]):
            return {}
        return {
            "this model": scores["model"],
            self.linear_title: scores["linear"],
            self.constant_title: scores["constant"],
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


class ClassScore(NamedTuple):
    """How one class fares. It has no precision if it is never predicted."""

    name: str
    labels: int
    recall: float
    precision: float | None
    confusions: list[tuple[str, int]]  # the classes that it is most often taken for, and how often


class TagScore(NamedTuple):
    """How one tag fares. It has no precision if it is never predicted."""

    name: str
    labels: int
    recall: float
    precision: float | None
    f1: float


class ErrorBound(NamedTuple):
    """This share of the rows is off by at most `errors`, which has a number for each target."""

    share: float
    errors: np.ndarray


def shown(value: object) -> str:
    """A label, a prediction or a cell, on one line."""
    if isinstance(value, float):
        return f"{value:.6g}"
    return " ".join(str(value).split())


def shown_label(value: object) -> str:
    """A label or a prediction. Only a list of tags can be empty."""
    return shown(value) or "no tags"


def exact_interval(is_right: np.ndarray, worth: float = 1.0) -> Interval:
    """Clopper and Pearson's, which holds the truth at least 95% of the time at any accuracy.

    `worth` is how much of an independent row each of these is.
    """
    right = worth * is_right.sum()
    wrong = worth * (~is_right).sum()
    low = stats.beta.ppf(0.025, right, wrong + 1) if right else 0.0
    high = stats.beta.ppf(0.975, right + 1, wrong) if wrong else 1.0
    return Interval(float(low), float(high))


def ranking(is_positive: np.ndarray, probabilities: np.ndarray) -> Ranking:
    auc = roc_auc_score(is_positive, probabilities)
    return Ranking(
        auc=auc,
        interval=_auc_interval(auc, int(is_positive.sum()), int((~is_positive).sum())),
        average_precision=average_precision_score(is_positive, probabilities),
        by_chance=is_positive.mean(),
    )


def _auc_interval(auc: float, positives: int, negatives: int) -> Interval:
    """The true AUCs from which this one is within 1.96 deviations, by Hanley and McNeil's variance.

    Unlike the bootstrap's, it is not empty where a few positives all came first.
    """
    others = (positives + negatives) / 2 - 1

    def excess(true: float) -> float:
        spread = 1 + others * ((1 - true) / (2 - true) + true / (1 + true))
        variance = true * (1 - true) * spread / (positives * negatives)
        return abs(auc - true) - 1.96 * math.sqrt(variance)

    inner = min(max(auc, 1e-9), 1 - 1e-9)
    low = optimize.brentq(excess, 0, inner) if auc > 0 else 0.0
    high = optimize.brentq(excess, inner, 1) if auc < 1 else 1.0
    return Interval(low, high)


def class_scores(labels: np.ndarray, predictions: np.ndarray) -> list[ClassScore]:
    """Of the classes that have a label."""
    is_right = labels == predictions
    scores = []
    for name in pd.unique(labels):
        is_labeled = labels == name
        is_predicted = predictions == name
        precision = is_right[is_predicted].mean() if is_predicted.any() else None
        mistakes = pd.Series(predictions[is_labeled & ~is_right])
        commonest = mistakes.value_counts().head(_MOST_CONFUSIONS)
        score = ClassScore(
            name=shown(name),
            labels=int(is_labeled.sum()),
            recall=is_right[is_labeled].mean(),
            precision=precision,
            confusions=[(shown(other), count) for other, count in commonest.items()],
        )
        scores.append(score)
    return scores


def tag_scores(tags: np.ndarray, labels: np.ndarray, predictions: np.ndarray) -> list[TagScore]:
    """Of the tags that some label has, from 0/1 matrices. Lowest F1 first."""
    hits = np.logical_and(labels, predictions).sum(0)
    scores = []
    for name, right, given, predicted in zip(
        tags, hits, labels.sum(0), predictions.sum(0), strict=True
    ):
        if not given:
            continue
        precision = right / predicted if predicted else None
        f1 = 2 * right / (given + predicted)
        scores.append(TagScore(shown(name), int(given), right / given, precision, f1))
    return sorted(scores, key=lambda score: (score.f1, -score.labels))


def micro_f1(labels: np.ndarray, predictions: np.ndarray) -> float:
    """As the tagger's `score`, it is 1 where no row has a tag or gets one."""
    return thresholds.micro_f1(predictions, labels) if labels.any() or predictions.any() else 1.0


def micro_f1_interval(labels: np.ndarray, predictions: np.ndarray) -> Interval:
    """By the bootstrap over the rows of 0/1 matrices, which has no width if all are right.

    So it is at least the exact interval for independent tags.
    """
    hits = np.logical_and(labels, predictions).sum(1)
    tags = labels.sum(1) + predictions.sum(1)
    samples = _bootstrap_samples(len(labels))
    scores = 2 * hits[samples].sum(1) / np.maximum(tags[samples].sum(1), 1)
    low, high = np.quantile(scores, [0.025, 0.975])
    is_hit = (labels == predictions)[np.logical_or(labels, predictions)]
    if not len(is_hit):
        return Interval(0.0, 1.0)
    least, most = (2 * jaccard / (1 + jaccard) for jaccard in exact_interval(is_hit))
    return Interval(min(low, least), max(high, most))


def r2_interval(labels: np.ndarray, predictions: np.ndarray) -> Interval:
    """By the bootstrap."""
    scores = [r2_score(labels[rows], predictions[rows]) for rows in _bootstrap_samples(len(labels))]
    return Interval(*np.quantile(scores, [0.025, 0.975]))


def error_bounds(labels: np.ndarray, predictions: np.ndarray) -> list[ErrorBound]:
    errors = np.abs(labels - predictions).reshape(len(labels), -1)
    return [ErrorBound(share, np.quantile(errors, share, axis=0)) for share in _ERROR_SHARES]


def _bootstrap_samples(rows: int) -> np.ndarray:
    size = (_BOOTSTRAP_SAMPLES, min(rows, _MOST_BOOTSTRAP_ROWS))
    return np.random.default_rng(0).integers(rows, size=size)
