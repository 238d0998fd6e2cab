"""The report's tables of figures. Shares are of all rows, and scores of the evidence."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.metrics import precision_recall_fscore_support

from keras_sae._numerics.scores import Interval
from keras_sae._prediction import Classifier, TagPredictor
from keras_sae._tables import FileTable
from keras_sae._utils.warnings import option
from keras_sae.labeling import _bars, _decisions
from keras_sae.labeling._accepting import as_confidence
from keras_sae.labeling._decisions import Decisions, Wanted
from keras_sae.labeling._evidence import Evidence
from keras_sae.labeling._fitting import Estimator
from keras_sae.labeling._showing import shown
from keras_sae.labeling._state import State

# Round figures.
_CONFIDENCES = (0.99, 0.95, 0.9, 0.8, 0.7, 0.5, 0.0)
_ACCURACIES = (0.99, 0.95, 0.9, 0.8)
_THRESHOLDS = (0.9, 0.7, 0.5, 0.4, 0.3, 0.2, 0.1, 0.05, 0.02, 0.01)
_ERROR_SHARES = (0.5, 0.8, 0.95)  # of the rows, for which the largest error is given
_MOST_CONFUSIONS = 3  # listed for each class


class Census(NamedTuple):
    """What a classifier says of all the rows. The arrays have an entry for each."""

    confidence: np.ndarray
    likeliest: np.ndarray  # the place of a class
    counts: dict[str, int]  # of the rows for which each class or tag is predicted
    probabilities: dict[int, np.ndarray]  # of some classes, by their places


class ClassScore(NamedTuple):
    """How one class or tag fares. It has no precision if it is never predicted."""

    name: str
    labels: int
    recall: float
    precision: float | None
    confusions: list[tuple[str, int]]  # the classes that it is most often taken for, and how often


class ErrorBound(NamedTuple):
    """This share of the rows is off by at most `errors`, which has a number for each target."""

    share: float
    errors: np.ndarray


class Level(NamedTuple):
    """The rows with at least this confidence, and how the labeled ones among them fared."""

    confidence: float
    share: float
    labels: int = 0
    accuracy: float | None = None
    interval: Interval | None = None


class Offer(NamedTuple):
    """What `predict` accepts at this accuracy, of the rows that have no label.

    Attributes:
        confidence: None if each of several audits has its own.
        by_class: As `Acceptance` gives it.
    """

    accuracy: float
    confidence: str | None
    share: float
    by_class: dict[str, dict[str, float]]


class Cut(NamedTuple):
    """What a threshold gives. It has no precision if no labeled row reaches it."""

    threshold: float
    share: float
    recall: float
    precision: float | None


class Cuts(NamedTuple):
    name: str
    option: str  # that names the class
    by_threshold: list[Cut]


class ClassRow(NamedTuple):
    """It has no score without labels, nor in cross-validation with only one."""

    name: str
    predicted: int
    labels: int
    score: ClassScore | None


def census(estimator: Classifier, x: FileTable, watched: list[int]) -> Census:
    """In blocks, since all rows by all classes may not fit in memory."""
    confidence = []
    likeliest = []
    kept = []
    counts = np.zeros(len(estimator.classes_), int)
    for predicted in estimator.predict_frames([x]):
        probabilities = _decisions.probabilities_in(predicted, estimator)
        confidence.append(estimator.confidence_in(probabilities))
        likeliest.append(probabilities.argmax(1))
        kept.append(probabilities[:, watched])
        if isinstance(estimator, TagPredictor):
            counts += (probabilities >= estimator.thresholds_).sum(0)
        else:
            counts += np.bincount(likeliest[-1], minlength=len(counts))
    return Census(
        confidence=np.concatenate(confidence).astype(float),
        likeliest=np.concatenate(likeliest),
        counts=dict(zip(map(shown, estimator.classes_), counts.tolist(), strict=True)),
        probabilities=dict(zip(watched, np.concatenate(kept).T, strict=True)),
    )


def error_bounds(labels: np.ndarray, predictions: np.ndarray) -> list[ErrorBound]:
    errors = np.abs(labels - predictions).reshape(len(labels), -1)
    return [ErrorBound(share, np.quantile(errors, share, axis=0)) for share in _ERROR_SHARES]


def class_scores(evidence: Evidence) -> list[ClassScore]:
    """Of the classes or tags that have a label."""
    labels = evidence.labels
    predictions = evidence.predictions
    if evidence.task == "classification":
        labels = labels[:, None] == evidence.classes
        predictions = predictions[:, None] == evidence.classes
    found = []
    for place in np.flatnonzero(labels.any(0)):
        has_it = labels[:, place] > 0
        precision, recall, _, _ = precision_recall_fscore_support(
            has_it, predictions[:, place] > 0, average="binary", zero_division=np.nan
        )
        confusions = []
        if evidence.task == "classification":
            mistakes = pd.Series(evidence.predictions[has_it & ~evidence.is_right]).value_counts()
            confusions = [
                (shown(name), count) for name, count in mistakes.head(_MOST_CONFUSIONS).items()
            ]
        name = shown(evidence.classes[place])
        precision = None if np.isnan(precision) else precision
        found.append(ClassScore(name, int(has_it.sum()), recall, precision, confusions))
    return found


def is_like_a_guess(estimator: Estimator, evidence: Evidence) -> bool:
    """Whether the evidence fails to show that the model beats a constant answer."""
    if evidence.interval is None:
        return False
    if evidence.rankings:
        return all(ranking.interval.low <= 0.5 for ranking in evidence.rankings.values())
    constant = 0.0
    if evidence.source == "cross-validation":
        constant = estimator.held_out_scores_["constant"]
    elif evidence.task == "classification":
        constant = pd.Series(evidence.labels).value_counts(normalize=True).max()
    return evidence.interval.low <= constant


def levels(estimator: Classifier, census: Census, evidence: Evidence | None) -> list[Level]:
    """One for each round confidence that some row reaches."""
    shares = {least: _share(census.confidence, least) for least in _CONFIDENCES}
    reached = [Level(least, share) for least, share in shares.items() if share]
    if evidence is None or evidence.are_chosen:
        return reached
    confidence = estimator.confidence_in(evidence.probabilities)
    return [_scored(level, confidence >= level.confidence, evidence) for level in reached]


def offers(estimator: Classifier, x: FileTable, state: State, evidence: Evidence) -> list[Offer]:
    """Where every row has a label, they are of all rows."""
    try:
        bars = [_bars.of_project(estimator, evidence, state, accuracy) for accuracy in _ACCURACIES]
    except ValueError:  # it has no held-out results
        return []
    deciders = [
        Decisions(estimator, Wanted(accept=accuracy), None, bar)
        for accuracy, bar in zip(_ACCURACIES, bars, strict=True)
    ]
    rows = np.flatnonzero(~state.is_labeled | state.is_labeled.all())
    for predicted in estimator.predict_frames([x.take(rows)], is_unfamiliar=True):
        is_unfamiliar = predicted.pop("is_unfamiliar").to_numpy()
        for decider in deciders:
            decider.made(predicted, is_unfamiliar)

    found = []
    for accuracy, bar, decider in zip(_ACCURACIES, bars, deciders, strict=True):
        assert decider.acceptance
        share = decider.acceptance.accepted / len(rows)
        confidence = None if bar.confidence is None else as_confidence(bar.confidence)
        found.append(Offer(accuracy, confidence, share, decider.acceptance.by_class()))
    return found


def cuts(census: Census, evidence: Evidence) -> list[Cuts]:
    """For each rare class that is ranked, at the thresholds that divide the rows."""
    found = []
    for place, probabilities in census.probabilities.items():
        shares = {least: _share(probabilities, least) for least in _THRESHOLDS}
        dividing = [
            _cut(evidence, place, least, shares[least]) for least in shares if 0 < shares[least] < 1
        ]
        name = evidence.classes[place]
        found.append(Cuts(shown(name), option("positive", str(name)).strip("`"), dividing))
    return found


def classes(census: Census, evidence: Evidence | None) -> list[ClassRow]:
    """Lowest recall first, and then those with no score, the most often predicted first."""
    scores = {score.name: score for score in class_scores(evidence)} if evidence else {}
    least_labels = 2 if evidence and evidence.source == "cross-validation" else 1
    rows = []
    for name in census.counts | scores:
        labels = scores[name].labels if name in scores else 0
        score = scores[name] if labels >= least_labels else None
        rows.append(ClassRow(name, census.counts.get(name, 0), labels, score))
    return sorted(rows, key=lambda row: (row.score.recall if row.score else np.inf, -row.predicted))


def _share(values: np.ndarray, least: float) -> float:
    return float(np.mean(values >= least))


def _scored(level: Level, is_among: np.ndarray, evidence: Evidence) -> Level:
    if not is_among.any():
        return level
    return level._replace(
        labels=int(is_among.sum()),
        accuracy=np.average(evidence.is_right[is_among], weights=evidence.weights[is_among]),
        interval=evidence.accuracy_interval(is_among),
    )


def _cut(evidence: Evidence, place: int, threshold: float, share: float) -> Cut:
    is_positive = evidence.labels == evidence.classes[place]
    is_flagged = evidence.probabilities[:, place] >= threshold
    hits = (is_positive & is_flagged).sum()
    precision = hits / is_flagged.sum() if is_flagged.any() else None
    return Cut(threshold, share, hits / is_positive.sum(), precision)
