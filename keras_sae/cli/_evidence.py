"""Labels beside predictions that were made without them: all that tells how good a model is."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from sklearn.metrics import r2_score

from keras_sae.cli import _held_out, _saved_model
from keras_sae.cli._held_out import Estimator, Interval, Measure, Ranking
from keras_sae.cli._training_data import Training

Source = Literal["cross-validation", "audit", "new labels"]

_CHOSEN_SHARE = 0.1  # of the labels; fewer from `suggest` hardly move a score
_UNEVEN_SHARE = 2 / 3  # of the commonest class; from here, accuracy says little
# Of an independent row: folds train on each other's rows, so their errors come together.
_CROSS_VALIDATED_WORTH = 0.5
_MOST_RANKED = 3  # rare classes
_OTHER_TAGS = "tags that the model lacks"


@dataclass
class Evidence:
    """Each array has an entry for each of the `rows`, which are positions in the table.

    Attributes:
        are_chosen: Whether `suggest` chose the rows, so that they tell little of the others.
        classes: The classes, or the tags of the matrices' columns. A regression has none.
        rare: Where classes are uneven, the places of the rare ones among `classes`.
    """

    task: str
    source: Source
    are_chosen: bool
    rows: np.ndarray
    labels: np.ndarray
    predictions: np.ndarray
    probabilities: np.ndarray
    score: float
    classes: np.ndarray
    rare: list[int]

    @property
    def measure(self) -> Measure:
        return _held_out.MEASURES[self.task]

    @property
    def is_right(self) -> np.ndarray:
        return (self.labels == self.predictions).reshape(len(self.rows), -1).all(1)

    @cached_property
    def interval(self) -> Interval | None:
        """Of the score, for rows like these."""
        if self.are_chosen:
            return None
        if self.task == "regression":
            return _held_out.r2_interval(self.labels, self.predictions)
        if self.task == "multilabel":
            return _held_out.micro_f1_interval(self.labels, self.predictions)
        return self.accuracy_interval(np.ones(len(self.rows), bool))

    @cached_property
    def rankings(self) -> dict[int, Ranking]:
        """By its place, for the rare classes that have most labels."""
        counts = {place: (self.labels == self.classes[place]).sum() for place in self.rare}
        places = [place for place in counts if 1 < counts[place] < len(self.rows)]
        found = {}
        for place in sorted(places, key=counts.__getitem__, reverse=True)[:_MOST_RANKED]:
            is_positive = self.labels == self.classes[place]
            found[place] = _held_out.ranking(is_positive, self.probabilities[:, place])
        return found

    def accuracy_interval(self, among: np.ndarray) -> Interval:
        worth = _CROSS_VALIDATED_WORTH if self.source == "cross-validation" else 1.0
        return _held_out.exact_interval(self.is_right[among], worth)


def are_chosen(data: Training) -> bool:
    suggested = (data.origins.is_suggested & data.is_labeled).sum()
    return bool(suggested > _CHOSEN_SHARE * data.is_labeled.sum())


def by_cross_validation(estimator: Estimator, data: Training) -> Evidence | None:
    """Of an estimator that has just been fitted to `data`. None if the labels were too few."""
    if not _held_out.MEASURES[data.task].titled_scores(estimator):
        return None
    counts = estimator.label_weights_ > 0
    predictions = estimator.held_out_predictions_
    return Evidence(
        task=data.task,
        source="cross-validation",
        are_chosen=are_chosen(data),
        rows=estimator.labeled_rows_[counts],
        labels=estimator.labels_[counts],
        predictions=predictions[counts],
        probabilities=getattr(estimator, "held_out_proba_", predictions)[counts],
        score=estimator.held_out_scores_["model"],
        classes=getattr(estimator, "classes_", np.array([])),
        rare=_rare_classes(estimator),
    )


def on_new_labels(estimator: Estimator, data: Training, source: Source) -> Evidence:
    """On all the labels of `data`."""
    is_labeled, labels = _saved_model.given(estimator, data)
    x = _saved_model.inputs(estimator, data.x)[is_labeled]
    predictions = estimator.predict(x)
    classes = getattr(estimator, "classes_", np.array([]))
    if data.task == "regression":
        labels = labels.reshape(predictions.shape)
        score = r2_score(labels, predictions)
    elif data.task == "multilabel":
        predictions = np.pad(predictions, ((0, 0), (0, 1)))
        classes = np.append(classes.astype(object), _OTHER_TAGS)
        score = _held_out.micro_f1(labels, predictions)
    else:
        predictions = predictions.astype(object)
        score = np.mean(labels == predictions)
    return Evidence(
        task=data.task,
        source=source,
        are_chosen=are_chosen(data),
        rows=np.flatnonzero(is_labeled),
        labels=labels,
        predictions=predictions,
        probabilities=predictions if data.task == "regression" else estimator.predict_proba(x),
        score=score,
        classes=classes,
        rare=_rare_classes(estimator),
    )


def _rare_classes(estimator: Estimator) -> list[int]:
    shares = getattr(estimator, "class_shares_", np.zeros(1))
    if shares.max() < _UNEVEN_SHARE:
        return []
    return np.flatnonzero(shares < shares.max()).tolist()
