"""How well a fitted estimator does on the labels that it held out, as `fit` and its report say."""

import math
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.metrics import r2_score

from keras_sae.estimators import SAEClassifier, SAERegressor

Estimator: TypeAlias = SAEClassifier | SAERegressor

_CONFIDENCE_THRESHOLDS = (0.99, 0.95, 0.9, 0.8, 0.7, 0.5, 0.0)  # round figures, and all rows
_ERROR_SHARES = (0.5, 0.8, 0.95)  # of the rows, for which the largest error is given
_MOST_CONFUSIONS = 3  # listed for each class
# Both bound the time that the interval of R² takes.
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
        if math.isnan(scores["model"]):
            return {}
        return {
            "this model": scores["model"],
            self.linear_title: scores["linear"],
            self.constant_title: scores["constant"],
        }


MEASURES = {
    "classification": Measure("accuracy", ".1%", "logistic regression", "the commonest class"),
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


class ErrorBound(NamedTuple):
    """This share of the rows is off by at most `errors`, which has a number for each target."""

    share: float
    errors: np.ndarray


def shown(value: object) -> str:
    """A label, a prediction or a cell, on one line."""
    if isinstance(value, float):
        return f"{value:.6g}"
    return " ".join(str(value).split())


def accuracy_interval(is_right: np.ndarray) -> Interval:
    """Wilson's interval."""
    test = stats.binomtest(int(is_right.sum()), len(is_right))
    return Interval(*test.proportion_ci(method="wilson"))


def acceptances(is_right: np.ndarray, confidence: np.ndarray) -> list[Acceptance]:
    """One for each threshold that some row reaches."""
    found = []
    for threshold in _CONFIDENCE_THRESHOLDS:
        is_accepted = confidence >= threshold
        if not is_accepted.any():
            continue
        hits = is_right[is_accepted]
        interval = accuracy_interval(hits)
        found.append(Acceptance(threshold, is_accepted.mean(), len(hits), hits.mean(), interval))
    return found


def class_scores(
    classes: np.ndarray, labels: np.ndarray, predictions: np.ndarray
) -> list[ClassScore]:
    """Lowest recall first, and among equals the class with the most labels."""
    is_right = labels == predictions
    scores = []
    for name in classes:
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
    return sorted(scores, key=lambda score: (score.recall, -score.labels))


def r2_interval(labels: np.ndarray, predictions: np.ndarray) -> Interval:
    """By the bootstrap."""
    size = (_BOOTSTRAP_SAMPLES, min(len(labels), _MOST_BOOTSTRAP_ROWS))
    samples = np.random.default_rng(0).integers(len(labels), size=size)
    scores = [r2_score(labels[rows], predictions[rows]) for rows in samples]
    return Interval(*np.quantile(scores, [0.025, 0.975]))


def error_bounds(labels: np.ndarray, predictions: np.ndarray) -> list[ErrorBound]:
    errors = np.abs(labels - predictions).reshape(len(labels), -1)
    return [ErrorBound(share, np.quantile(errors, share, axis=0)) for share in _ERROR_SHARES]
