"""The report's tables of figures. Shares are of all rows, and scores of the evidence."""

import contextlib
import shlex
from typing import NamedTuple

import numpy as np
import pandas as pd

from keras_sae.cli import _decisions, _held_out
from keras_sae.cli._evidence import Evidence
from keras_sae.cli._held_out import ClassScore, Estimator, Interval, TagScore, shown
from keras_sae.cli._report.census import Census

# Round figures.
_CONFIDENCES = (0.99, 0.95, 0.9, 0.8, 0.7, 0.5, 0.0)
_ACCURACIES = (0.99, 0.95, 0.9, 0.8)
_THRESHOLDS = (0.9, 0.7, 0.5, 0.4, 0.3, 0.2, 0.1, 0.05, 0.02, 0.01)


class Level(NamedTuple):
    """The rows with at least this confidence, and how the labeled ones among them fared."""

    confidence: float
    share: float
    labels: int = 0
    accuracy: float | None = None
    interval: Interval | None = None


class Offer(NamedTuple):
    """What `predict --accept` takes at this accuracy."""

    accuracy: float
    confidence: float
    share: float


class Cut(NamedTuple):
    """What `predict --threshold` gives. It has no precision if no labeled row reaches it."""

    threshold: float
    share: float
    recall: float
    precision: float | None


class Cuts(NamedTuple):
    name: str
    flag: str
    by_threshold: list[Cut]


class ClassRow(NamedTuple):
    """It has no score without labels, nor in cross-validation with only one."""

    name: str
    predicted: int
    labels: int
    score: ClassScore | TagScore | None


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


def levels(estimator: Estimator, census: Census, evidence: Evidence | None) -> list[Level]:
    """One for each round confidence that some row reaches."""
    shares = {least: _share(census.confidence, least) for least in _CONFIDENCES}
    reached = [Level(least, share) for least, share in shares.items() if share]
    if evidence is None or evidence.are_chosen:
        return reached
    confidence = _decisions.confidence(estimator, evidence.probabilities)
    return [_scored(level, confidence >= level.confidence, evidence) for level in reached]


def offers(estimator: Estimator, census: Census) -> list[Offer]:
    found = []
    with contextlib.suppress(ValueError):  # it has no held-out results
        for accuracy in _ACCURACIES:
            least = estimator.confidence_for(accuracy)
            found.append(Offer(accuracy, least, _share(census.confidence, least)))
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
        found.append(Cuts(shown(name), shlex.quote(f"--positive={name}"), dividing))
    return found


def classes(census: Census, evidence: Evidence | None, has_tags: bool) -> list[ClassRow]:
    """Lowest recall first, and then those with no score, the most often predicted first."""
    scores = {score.name: score for score in _scores(evidence, has_tags)}
    least_labels = 2 if evidence and evidence.source == "cross-validation" else 1
    rows = []
    for name in census.counts | scores:
        labels = scores[name].labels if name in scores else 0
        score = scores[name] if labels >= least_labels else None
        rows.append(ClassRow(name, census.counts.get(name, 0), labels, score))
    return sorted(rows, key=lambda row: (row.score.recall if row.score else np.inf, -row.predicted))


def _share(values: np.ndarray, least: float) -> float:
    return float(np.mean(values >= least))


def _scores(evidence: Evidence | None, has_tags: bool) -> list[ClassScore] | list[TagScore]:
    if evidence is None:
        return []
    if has_tags:
        return _held_out.tag_scores(evidence.classes, evidence.labels, evidence.predictions)
    return _held_out.class_scores(evidence.labels, evidence.predictions)


def _scored(level: Level, is_among: np.ndarray, evidence: Evidence) -> Level:
    if not is_among.any():
        return level
    return level._replace(
        labels=int(is_among.sum()),
        accuracy=evidence.is_right[is_among].mean(),
        interval=evidence.accuracy_interval(is_among),
    )


def _cut(evidence: Evidence, place: int, threshold: float, share: float) -> Cut:
    is_positive = evidence.labels == evidence.classes[place]
    is_flagged = evidence.probabilities[:, place] >= threshold
    hits = (is_positive & is_flagged).sum()
    precision = hits / is_flagged.sum() if is_flagged.any() else None
    return Cut(threshold, share, hits / is_positive.sum(), precision)
