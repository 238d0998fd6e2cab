"""Labels beside predictions that were made without them: all that tells how good a model is."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from keras_sae import _tables
from keras_sae._numerics import scores
from keras_sae._numerics.scores import Interval, Measure, Ranking
from keras_sae._prediction import Classifier, how_to_audit
from keras_sae._utils.warnings import action, option, warn
from keras_sae.labeling import _answers, _fitting, _predicting
from keras_sae.labeling._fitting import Estimator
from keras_sae.labeling._showing import shown
from keras_sae.labeling._state import State

Source = Literal["cross-validation", "audit", "test folder", "new labels"]

_UNEVEN_SHARE = 2 / 3  # of the commonest class; from here, accuracy says little
# Of an independent row: folds train on each other's rows, so their errors come together.
_CROSS_VALIDATED_WORTH = 0.5
_MOST_RANKED = 3  # rare classes
_MOST_NAMED = 12  # classes, in a sentence
_ROWS = {
    "cross-validation": "labeled rows, each held out in turn",
    "audit": "random rows that it has not trained on",
    "test folder": "photos of the held-out folders",
    "new labels": "labeled rows that it has not trained on",
}


@dataclass(frozen=True, repr=False)
class Evaluation:
    """How good a model is, and what that rests on. It prints as a few sentences.

    Attributes:
        measure: "accuracy", "micro-F1" or "R²".
        score: On the held-out labels. With several audits, each counts as the rows it covers do.
        low: The low end of its 95% interval. None where `suggest` chose the labels, since those
            tell little of other rows.
        high: The high end, or None.
        source: "audit", "cross-validation", "test folder" or "new labels".
        labels: How many it rests on.
        covered_rows: How many of the project's rows the audits were drawn from. The score speaks
            for no others.
        uncovered_rows: How many unlabeled rows no audit covers.
        summary: All of that in words.
    """

    measure: str
    score: float
    low: float | None
    high: float | None
    source: Source
    labels: int
    covered_rows: int
    uncovered_rows: int
    summary: str

    def __repr__(self) -> str:
        return self.summary


class Sentence(NamedTuple):
    """A page sets its figure in bold."""

    start: str
    figure: str = ""
    end: str = ""

    def __str__(self) -> str:
        return "".join(self)


class Part(NamedTuple):
    """Rows that audits cover, and the places of those audits' labels among the evidence."""

    rows: range
    labels: np.ndarray


@dataclass
class Evidence:
    """Each array has an entry for each of the `rows`, which are positions in the table.

    Attributes:
        are_chosen: Whether `suggest` chose the rows, so that they tell little of the others.
        weights: For how many rows each stands.
        classes: The classes, or the tags of the matrices' columns. A regression has none.
        rare: Where classes are uneven, the places of the rare ones among `classes`.
        uncovered_rows: How many unlabeled rows are in none of the `parts`.
        unlabeled_classes: The named classes of which the project has no label.
    """

    task: str
    source: Source
    are_chosen: bool
    rows: np.ndarray
    labels: np.ndarray
    predictions: np.ndarray
    probabilities: np.ndarray
    weights: np.ndarray
    classes: np.ndarray
    rare: list[int]
    parts: list[Part] = field(default_factory=list)
    uncovered_rows: int = 0
    unlabeled_classes: list[str] = field(default_factory=list)

    @property
    def measure(self) -> Measure:
        return scores.MEASURES[self.task]

    @property
    def is_right(self) -> np.ndarray:
        return (self.labels == self.predictions).reshape(len(self.rows), -1).all(1)

    @cached_property
    def score(self) -> float:
        return self._score_of(np.arange(len(self.rows)))

    @cached_property
    def interval(self) -> Interval | None:
        """Of the score, for rows like these."""
        if self.are_chosen:
            return None
        if self.task == "regression":
            return scores.r2_interval(self.labels, self.predictions, self.weights)
        if self.task == "multilabel":
            return scores.micro_f1_interval(self.labels, self.predictions, self.weights)
        return self.accuracy_interval(np.ones(len(self.rows), bool))

    @cached_property
    def rankings(self) -> dict[int, Ranking]:
        """By its place, for the rare classes that have most labels."""
        counts = {place: (self.labels == self.classes[place]).sum() for place in self.rare}
        places = [place for place in counts if 1 < counts[place] < len(self.rows)]
        found = {}
        for place in sorted(places, key=counts.__getitem__, reverse=True)[:_MOST_RANKED]:
            is_positive = self.labels == self.classes[place]
            found[place] = scores.ranking(is_positive, self.probabilities[:, place], self.weights)
        return found

    def accuracy_interval(self, among: np.ndarray) -> Interval:
        worth = _CROSS_VALIDATED_WORTH if self.source == "cross-validation" else 1.0
        return scores.exact_interval(self.is_right[among], self.weights[among], worth)

    def evaluation(self) -> Evaluation:
        low, high = self.interval or (None, None)
        return Evaluation(
            measure=self.measure.name,
            score=self.score,
            low=low,
            high=high,
            source=self.source,
            labels=len(self.rows),
            covered_rows=sum(len(part.rows) for part in self.parts),
            uncovered_rows=self.uncovered_rows,
            summary="\n".join(map(str, self.sentences())),
        )

    def sentences(self) -> list[Sentence]:
        """Where classes are uneven, the ranking comes first. Only the table's figures stand out."""
        found = [self._of_ranking(place) for place in self.rankings]
        found.append(self._of_score())
        if len(self.parts) > 1:
            found.append(self._of_parts())
        if self.are_chosen or self._is_outgrown:
            unknown = Sentence("", f"The {self.measure.name} on the table is not known.")
            found = [unknown, *(Sentence(str(sentence)) for sentence in found)]
        if self.unlabeled_classes:
            names = _tables.listed(self.unlabeled_classes, _MOST_NAMED)
            found.append(Sentence(f"No row is labeled {names}, so those may all be missed."))
        elif self.task == "classification" and len(pd.unique(self.labels)) == 1:
            why = f"All of those rows are {shown(self.labels[0])}"
            found.append(Sentence(f"{why}, so that does not show whether other classes are found."))
        if self.are_chosen:
            found.append(Sentence(how_to_audit()))
        elif self._is_outgrown:
            found.append(self._of_new_rows())
        elif self.source != "audit":
            found.append(
                Sentence("That holds for other rows as far as the labeled ones are like them.")
            )
        return found

    @property
    def _is_outgrown(self) -> bool:
        return self.source == "audit" and self.uncovered_rows > 0

    def _score_of(self, places: np.ndarray) -> float:
        labels = self.labels[places]
        predictions = self.predictions[places]
        if self.task == "classification":  # classes may be of any type
            predictions = labels == predictions
            labels = np.ones(len(places), bool)
        return scores.score(self.task, labels, predictions, self.weights[places])

    def _of_score(self) -> Sentence:
        measure = self.measure
        if self.are_chosen:
            return Sentence(
                f"`suggest` chose the {len(self.rows):,} labeled rows, so they are unlike the "
                f"others, and often harder. On those alone, the model scores "
                f"{measure.format(self.score)}."
            )
        on = "For the older rows alone: on" if self._is_outgrown else "On"
        start = f"{on} {len(self.rows):,} {_ROWS[self.source]}, the model's {measure.name} is "
        end = "."
        if self.interval:
            low, high = map(measure.format, self.interval)
            end = f", and between {low} and {high} with 95% confidence."
        return Sentence(start, measure.format(self.score), end)

    def _of_ranking(self, place: int) -> Sentence:
        ranking = self.rankings[place]
        low, high = ranking.interval
        interval = "" if self.are_chosen else f" ({low:.3f} to {high:.3f}; chance gives 0.5)"
        return Sentence(
            f"The class {shown(self.classes[place])} is rare, so ranking says more than accuracy. "
            "Its AUC is ",
            f"{ranking.auc:.3f}",
            f"{interval}, and its average precision {ranking.average_precision:.2f} (chance gives "
            f"{ranking.by_chance:.2f}).",
        )

    def _of_parts(self) -> Sentence:
        parts = [
            f"{self.measure.format(self._score_of(labels))} on {len(labels):,} labels for "
            f"{self.weights[labels].sum():,.0f} rows"
            for _, labels in self.parts
        ]
        return Sentence(
            f"That weighs the audits by the rows that they stand for: {'; '.join(parts)}."
        )

    def _of_new_rows(self) -> Sentence:
        covered = sum(len(part.rows) for part in self.parts)
        reach = (
            f"That holds only for the {covered:,} rows that the audit was drawn from, and says "
            f"nothing of {self.uncovered_rows:,} new ones."
        )
        if not covered:
            reach = "That holds only for the rows that it was drawn from. The table has others."
        return Sentence(f"{reach} A further {action('audit')} covers them.")


def missing_classes(state: State) -> str:
    """Why there is no score, if that is for a named class with no label. Otherwise it is ""."""
    missing = state.classes_without_labels
    if not (missing and state.is_labeled.any()):
        return ""
    names = _tables.listed(missing, _MOST_NAMED)
    return (
        f"The accuracy is not known, since no row is labeled {names} yet. {action('suggest')} "
        f"looks for such rows, and with {option('find', missing[0])} for nothing else."
    )


def by_cross_validation(estimator: Estimator, state: State) -> Evidence | None:
    """Of an estimator that has just been fitted on all of `state`. None with too few labels."""
    rows = estimator.labeled_rows_
    counts = (estimator.label_weights_ > 0) & ~state.is_bulk[rows]
    if counts.sum() < 2 or not scores.MEASURES[state.task].titled(estimator.held_out_scores_):
        return None
    predictions = estimator.held_out_predictions_
    return Evidence(
        task=state.task,
        source="cross-validation",
        are_chosen=_fitting.are_chosen(state),
        rows=rows[counts],
        labels=estimator.labels_[counts],
        predictions=predictions[counts],
        probabilities=getattr(estimator, "held_out_proba_", predictions)[counts],
        weights=np.ones(counts.sum()),
        classes=getattr(estimator, "classes_", np.array([])),
        rare=_rare_classes(estimator),
        uncovered_rows=int((~state.is_labeled).sum()),
    )


def on_new_labels(estimator: Estimator, state: State, is_new: np.ndarray) -> Evidence:
    """On the audits' among these labels if there are any, since only they speak for other rows."""
    source, is_scored = _most_telling(state, is_new)
    if source == "audit" and (gaps := (state.is_audit & ~state.is_labeled).sum()):
        warn(
            f"{gaps:,} row(s) of the audit have no label. If those are the hard ones, the score is "
            "too high."
        )
    scored = state.with_labels_of(is_scored)
    known, labels, classes = estimator.read_labels(scored.y, state.rows.table.origin)
    rows = np.flatnonzero(known)
    if len(rows) < (2 if state.task == "regression" else 1):
        raise ValueError(f"Too few labels are new to the model. {how_to_audit()}")
    x = _predicting.inputs(estimator, state.rows).take(rows)
    predictions = probabilities = estimator.predict(x)
    if isinstance(estimator, Classifier):
        probabilities = estimator.predict_proba(x)
        if strangers := _answers.strangers(scored.items, estimator.classes_, state.place):
            warn(f"The model lacks some classes, whose rows count as errors: {strangers}.")
    if state.task == "classification":
        labels = classes[labels]
        predictions = predictions.astype(object)
    elif state.task == "multilabel":
        labels = labels.astype(int)
        predictions = np.pad(predictions, ((0, 0), (0, len(classes) - predictions.shape[1])))
    else:
        labels = labels.reshape(predictions.shape)

    parts = _parts(state, rows) if source == "audit" else []
    weights = np.ones(len(rows))
    is_uncovered = ~state.is_labeled
    for part in parts:
        span = slice(part.rows.start, part.rows.stop)
        weights[part.labels] = 1 + (~state.is_labeled[span]).sum() / len(part.labels)
        is_uncovered[span] = False
    return Evidence(
        task=state.task,
        source=source,
        are_chosen=_fitting.are_chosen(scored),
        rows=rows,
        labels=labels,
        predictions=predictions,
        probabilities=probabilities,
        weights=weights,
        classes=classes,
        rare=_rare_classes(estimator),
        parts=parts,
        uncovered_rows=int(is_uncovered.sum()),
        unlabeled_classes=state.classes_without_labels,
    )


def _most_telling(state: State, is_new: np.ndarray) -> tuple[Source, np.ndarray]:
    is_placed = np.zeros(len(is_new), bool)  # in an audit whose rows of origin are known
    is_placed[np.concatenate([stratum.audited for stratum in state.strata])] = True
    choices: list[tuple[Source, np.ndarray]] = [
        ("audit", is_new & is_placed),
        ("audit", is_new & state.is_audit),
        ("test folder", is_new & state.is_test),
    ]
    return next((choice for choice in choices if choice[1].any()), ("new labels", is_new))


def _parts(state: State, rows: np.ndarray) -> list[Part]:
    parts = [Part(span, np.flatnonzero(np.isin(rows, audited))) for span, audited in state.strata]
    return [part for part in parts if len(part.labels)]


def _rare_classes(estimator: Estimator) -> list[int]:
    shares = getattr(estimator, "class_shares_", np.zeros(1))
    if shares.max() < _UNEVEN_SHARE:
        return []
    return np.flatnonzero(shares < shares.max()).tolist()
