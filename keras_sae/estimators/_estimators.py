"""The classifier and the regressor. Pickles name this module, so they stay in it."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import Tags

from keras_sae import _tables
from keras_sae._numerics import calibration
from keras_sae._numerics.folds import has_second_label
from keras_sae._prediction import ClassPredictor, Table, TargetPredictor
from keras_sae._prediction.evidence import Errors, Verdicts
from keras_sae._prediction.predictors import normalized
from keras_sae._tables import ClassNames, Encoders, Labels
from keras_sae.estimators._base import SAEEstimator
from keras_sae.estimators._members.network import STEPS
from keras_sae.estimators._saved import Seed
from keras_sae.estimators._tasks import Classification, ClassWeight, Factors, Task, factors_of

_CLASSES_SHOWN = 12
_DOUBTFUL_ODDS = 3  # against a label, whether the classes are taken to be even or not
# Rules of thumb, for when a rare class's label may be doubted.
_RARE = 0.25  # of the commonest class's share
_LEAST_HITS = 5
_LEAST_RECALL = 0.75
_DOUBTFUL_DEVIATIONS = 4  # a normal error is that large in fewer than one of 10,000 rows
_DEVIATIONS_A_MEDIAN_ERROR = 1.48  # of a normal distribution
_LEAST_DEVIATION = 1e-3  # of the targets' own, so that rounding makes no label doubtful


class SAEClassifier(ClassifierMixin, SAEEstimator, ClassPredictor):
    """A classifier for tables, texts and photos with few labels. Its probabilities are calibrated.

    It is one supervised autoencoder. Its teachers, which live only during `fit`, are linear and
    kernel models, a forest and a semi-supervised SAE, weighted by cross-validation. X may hold
    numbers, categories, booleans, dates, text, paths of images and missing values. See
    docs/tables.md.

    Args:
        unlabeled: The label, or a list of them, that marks a row with no label, beside None, NaN
            and "". `"auto"` is -1, unless the only labels are -1 and 1, and text such as "NA" and
            "?". With `None`, all those are classes.
        classes: The classes' names, or a dict of name: description. Among texts or photos they
            serve as labels, and `y` may be None. Without it, texts use the labels' names that fit.
        class_weight: `"balanced"`, or a dict of class: weight. Each class's probability is
            multiplied by its weight, so a rare class is predicted more often, and the
            probabilities are no longer those of the table.
        column_types: For any column, by its name (in an array, its position): `"number"`,
            `"category"`, `"date"`, `"text"`, `"image"` or `"ignore"`. The others are inferred.
        reading: How text cells are written, where that is unclear: any of `decimal`, `date_order`,
            `last_year`, `percent`, `missing` and `keep_case`, as the command line's flags.
        encoders: For `"text"` and `"image"`, a pretrained encoder's name or folder, or a list
            of them. Set it on a loaded model to say where its encoder is now.
        members: The names of the teachers to choose among, as in `member_weights_`. By default
            all; but a narrow table with under 800 labels goes without `"kernel"`, and without
            `"network"` unless one of the next three differs from its default.
        steps: Training steps of the member `"network"`. With 0 it is left out, and `fit` starts no
            Keras backend.
        network: That member's arguments for `models.semi_supervised_sae`. The last of its `units`
            is also the width of the estimator's codes.
        search: How many KerasTuner trials first search that member's other settings.
        random_state: Seeds everything.
        verbose: Whether to say how the table was read, and show progress.

    Attributes:
        classes_: The labels, sorted.
        class_shares_: Each class's share of the training table, as far as the labels tell.
        held_out_scores_: Cross-validated accuracy (R² in regression) over `"rows"` labeled rows,
            of the `"model"`, and of a `"linear"` and a `"constant"` baseline. NaN where the labels
            are too few, or one of the named `classes` has none.
        member_weights_: Each member's weight in what the network was taught.
        labeled_rows_: The positions of the training rows that had a label. Like the next five, it
            describes the training rows, so `save` and a pickle leave it out.
        labels_: Their labels, as they were read.
        label_weights_: How much each counts in the held-out scores: 1, unless `fit` had sample
            weights; but 0 for all copies of a row except one.
        held_out_predictions_: For each of those, by models that did not see its label.
        held_out_proba_: Their probabilities.
        doubtful_labels_: A DataFrame of the labels that those contradict, worst first, with the
            training table's index.
    """

    def __init__(
        self,
        *,
        unlabeled: object = "auto",
        classes: ClassNames | None = None,
        class_weight: ClassWeight = None,
        column_types: Mapping[Any, str] | None = None,
        reading: Mapping[str, Any] | None = None,
        encoders: Encoders | None = None,
        members: Sequence[str] | None = None,
        steps: int = STEPS,
        network: Mapping[str, Any] | None = None,
        search: int = 0,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        super().__init__(
            unlabeled=unlabeled,
            column_types=column_types,
            reading=reading,
            encoders=encoders,
            members=members,
            steps=steps,
            network=network,
            search=search,
            random_state=random_state,
            verbose=verbose,
        )
        self.classes = classes
        self.class_weight = class_weight

    def score(self, X: Table, y: Table, sample_weight: ArrayLike | None = None) -> float:
        """Accuracy on the rows that have a label."""
        best = self._run(X, "prediction").argmax(1)
        return self._score(self.read_labels(y), best, sample_weight)

    @property
    def _offsets(self) -> np.ndarray:
        """What the weights added to the logits."""
        return np.array(self._record.target["offsets"])

    def _class_factors(self, labels: Labels) -> Factors:
        return factors_of(self.class_weight, labels.target["classes"])

    def _stored_target(self, labels: Labels, task: Task) -> dict[str, Any]:
        assert isinstance(task, Classification)
        weighting = {"shares": task.learned_shares.tolist(), "offsets": task.offsets.tolist()}
        return labels.target | weighting

    def _held_out_evidence(self, can_be_scored: bool) -> dict[str, Any]:
        labels = np.searchsorted(self.classes_, self.labels_)
        weights = self.label_weights_ * has_second_label(labels) * can_be_scored
        return _verdicts(self.held_out_proba_, labels, weights)

    def _calibrate(self, prediction: np.ndarray, labels: np.ndarray) -> None:
        """A label of no known class is an error, but tells nothing of the temperature."""
        is_known = labels < len(self.classes_)
        if not is_known.any():
            raise ValueError("None of these labels is one of the model's classes.")
        ids = labels[is_known]
        logits = calibration.logits_of(prediction[is_known])
        weights = np.exp(self._offsets[ids])  # or it would undo the class weights
        temperature = calibration.likeliest_temperature(logits, ids, weights / weights.mean())
        self._record.temperature = temperature
        probabilities = normalized(calibration.tempered(prediction, temperature))
        self._record.evidence = _verdicts(probabilities, labels, np.ones(len(labels)))

    def _describe_task(self, labels: Labels) -> str:
        names = [str(name) for name in labels.target["classes"]]
        shown = _tables.listed(names, _CLASSES_SHOWN)
        return f"Classification into {len(names)} classes ({shown})"

    def _set_held_out(self, held_out: np.ndarray, labels: Labels, index: pd.Index) -> None:
        probabilities = normalized(held_out)
        given = labels.values.argmax(1)
        predicted = probabilities.argmax(1)
        self.labels_ = self.classes_[given]
        self.held_out_proba_ = probabilities
        self.held_out_predictions_ = self.classes_[predicted]
        columns = {
            "label": self.labels_,
            "prediction": self.held_out_predictions_,
            "probability_of_label": probabilities[np.arange(len(given)), given],
            "probability_of_prediction": probabilities.max(1),
        }
        is_doubtful = self._are_contradicted(probabilities, given) & has_second_label(given)
        is_doubtful &= self._are_known_classes(given, predicted)[given]
        doubtful = pd.DataFrame(columns, index)[is_doubtful]
        self.doubtful_labels_ = doubtful.sort_values("probability_of_label")

    def _are_known_classes(self, given: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        """Until a rare class's labels mostly find each other, one that stands alone is no slip."""
        counts = np.bincount(given, minlength=len(self.classes_))
        hits = np.bincount(given[given == predicted], minlength=len(counts))
        shares = self.class_shares_
        is_rare = shares < _RARE * shares.max()
        return ~is_rare | (hits >= np.maximum(_LEAST_HITS, _LEAST_RECALL * counts))

    def _are_contradicted(self, probabilities: np.ndarray, given: np.ndarray) -> np.ndarray:
        """Neither a rare class nor a class's only label, which may be a typo, casts doubt."""
        is_lone = np.bincount(given, minlength=len(self.classes_)) == 1
        logits = calibration.logits_of(probabilities) - self._offsets
        is_contradicted = probabilities.argmax(1) != given
        for scores in (logits, logits - np.log(self.class_shares_)):
            rival = np.where(is_lone, -np.inf, scores).max(1)
            is_contradicted &= rival - scores[np.arange(len(given)), given] > np.log(_DOUBTFUL_ODDS)
        return is_contradicted


class SAERegressor(RegressorMixin, SAEEstimator, TargetPredictor):
    """A regressor for tables, texts and photos with few labels, on one target or several.

    Arguments and attributes are those of `SAEClassifier`, but -1 is a value like any other, and
    there are no classes or probabilities. With several targets, a row that lacks any is unlabeled.
    """

    def score(self, X: Table, y: Table, sample_weight: ArrayLike | None = None) -> float:
        """R² on the rows that have a label."""
        predictions = self.predict(X)
        return self._score(self.read_labels(y), predictions, sample_weight)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _describe_task(self, labels: Labels) -> str:
        return "Regression"

    def _stored_target(self, labels: Labels, task: Task) -> dict[str, Any]:
        return labels.target | {"spread": task.spread.tolist()}

    def _held_out_evidence(self, can_be_scored: bool) -> dict[str, Any]:
        errors = np.abs(self.held_out_predictions_ - self.labels_)
        return Errors(errors.reshape(len(errors), -1)).to_json()

    def _calibrate(self, prediction: np.ndarray, labels: np.ndarray) -> None:
        self._record.evidence = Errors(np.abs(self._uncentered(prediction) - labels)).to_json()

    def _set_held_out(self, held_out: np.ndarray, labels: Labels, index: pd.Index) -> None:
        self.labels_ = self._in_units(labels.values)
        self.held_out_predictions_ = self._in_units(held_out)
        deviations = _robust_deviations(held_out, labels.values)
        worst_target = (np.arange(len(deviations)), deviations.argmax(1))
        columns = {
            "label": self._uncentered(labels.values)[worst_target],
            "prediction": self._uncentered(held_out)[worst_target],
            "deviations": deviations[worst_target],
        }
        doubtful = pd.DataFrame(columns, index)[deviations[worst_target] > _DOUBTFUL_DEVIATIONS]
        self.doubtful_labels_ = doubtful.sort_values("deviations", ascending=False)


def _verdicts(probabilities: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> dict[str, Any]:
    predictions = probabilities.argmax(1)
    is_right = predictions == labels
    return Verdicts(probabilities.max(1), is_right, weights, labels, predictions).to_json()


def _robust_deviations(predictions: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Each error, in deviations of its target's errors. Wrong labels hardly widen those."""
    errors = np.abs(predictions - targets)
    deviation = _DEVIATIONS_A_MEDIAN_ERROR * np.median(errors, axis=0)
    floor = _LEAST_DEVIATION * targets.std(0) + 1e-30
    return errors / np.maximum(deviation, floor)
