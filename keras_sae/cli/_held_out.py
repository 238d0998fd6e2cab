"""How well a fitted estimator does on the labels that it held out, as `fit` and its report say."""

import math
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.metrics import r2_score

from keras_sae.estimators import SAEClassifier, SAEMultiLabelClassifier, SAERegressor

Estimator: TypeAlias = SAEClassifier | SAEMultiLabelClassifier | SAERegressor

_CONFIDENCE_THRESHOLDS = (0.99, 0.95, 0.9, 0.8, 0.7, 0.5, 0.0)  # round figures, and all rows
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


class Acceptance(NamedTuple):
    """The rows whose confidence is at least `threshold`: how many they are, and how often right."""

    threshold: float
    share: float
    rows: int
    accuracy: float
    interval: Interval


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


def accuracy_interval(is_right: np.ndarray, weights: np.ndarray) -> Interval:
    """Wilson's interval, for as many equal rows as these weighted ones are worth."""
    accuracy = np.average(is_right, weights=weights)
    by_kish = weights.sum() ** 2 / np.square(weights).sum()
    rows = max(1, round(min(by_kish, weights.sum())))  # a row's copies share one row's weight
    test = stats.binomtest(round(accuracy * rows), rows)
    return Interval(*test.proportion_ci(method="wilson"))


def acceptances(
    is_right: np.ndarray, confidence: np.ndarray, weights: np.ndarray
) -> list[Acceptance]:
    """One for each threshold that some row reaches."""
    found = []
    for threshold in _CONFIDENCE_THRESHOLDS:
        is_accepted = (confidence >= threshold) & (weights > 0)
        if not is_accepted.any():
            continue
        hits = is_right[is_accepted]
        acceptance = Acceptance(
            threshold=threshold,
            share=np.average(is_accepted, weights=weights),
            rows=len(hits),
            accuracy=np.average(hits, weights=weights[is_accepted]),
            interval=accuracy_interval(hits, weights[is_accepted]),
        )
        found.append(acceptance)
    return found


def class_scores(
    classes: np.ndarray, labels: np.ndarray, predictions: np.ndarray
) -> list[ClassScore]:
    """Lowest recall first, and among equals the class with the most labels.

    A class that was only named, and has no label, has no score.
    """
    is_right = labels == predictions
    scores = []
    for name in classes:
        is_labeled = labels == name
        if not is_labeled.any():
            continue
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
    return sorted(scores, key=lambda score: (score.recall, -score.labels))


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


def micro_f1_interval(labels: np.ndarray, predictions: np.ndarray) -> Interval:
    """By the bootstrap, over the rows of 0/1 matrices."""
    hits = np.logical_and(labels, predictions).sum(1)
    tags = labels.sum(1) + predictions.sum(1)
    samples = _bootstrap_samples(len(labels))
    scores = 2 * hits[samples].sum(1) / np.maximum(tags[samples].sum(1), 1)
    return Interval(*np.quantile(scores, [0.025, 0.975]))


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
