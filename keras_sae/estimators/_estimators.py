import os
from collections.abc import Mapping, Sequence
from typing import Any

import keras
import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import r2_score

from keras_sae import _tables
from keras_sae._tables import Labels
from keras_sae.estimators._base import SAEEstimator
from keras_sae.estimators._network import STEPS
from keras_sae.estimators._record import Record, open_model

_DOUBTFUL_DEVIATIONS = 4


class SAEClassifier(ClassifierMixin, SAEEstimator):
    """A classifier for tables, texts and photos with few labels. Its probabilities are calibrated.

    It joins a semi-supervised SAE, a linear shortcut, kernel models and a forest, weighted by
    cross-validation on the labeled rows. X may hold numbers, categories, booleans, dates, text,
    paths of images and missing values. See docs/tables.md.

    Args:
        unlabeled: The label, or a list of them, that marks a row with no label, beside None, NaN
            and "". `"auto"` is -1, unless the only labels are -1 and 1, and text such as "NA" and
            "?". With `None`, all those are classes.
        column_types: For any column, by its name (in an array, its position): `"number"`,
            `"category"`, `"date"`, `"text"`, `"image"` or `"ignore"`. The others are inferred.
        reading: How text cells are written, where that is unclear: any of `decimal`, `date_order`,
            `last_year`, `percent`, `missing` and `keep_case`, as the command line's flags.
        encoders: For `"text"` and `"image"`, a pretrained encoder's name or folder. Set it on a
            loaded model to say where its encoder is now.
        members: The names of those that may join the prediction, as in `member_weights_`. By
            default all; but a narrow table with under 800 labels goes without `"kernel"`, and
            without `"network"` unless you set one of the next three.
        steps: Training steps of the network. With 0 it stays out of the prediction, and the codes
            are random.
        network: Arguments for `models.semi_supervised_sae`, such as `units`.
        search: How many KerasTuner trials first search the network's other settings.
        random_state: Seeds everything.
        verbose: Whether to say how the table was read, and show progress.

    Attributes:
        classes_: The labels, sorted.
        held_out_scores_: Cross-validated accuracy (R² in regression) over `"rows"` labeled rows,
            of the `"model"`, and of a `"linear"` and a `"constant"` baseline. NaN where the labels
            are too few.
        member_weights_: Each member's share of the prediction.
        model_: The Keras model, which takes prepared rows.
        labeled_rows_: The positions of the training rows that had a label. Like the next four, it
            describes the training rows, and `save` leaves it out.
        labels_: Their labels, as they were read.
        held_out_predictions_: For each of those, by models that did not see its label.
        held_out_proba_: Their probabilities.
        doubtful_labels_: A DataFrame of the labels that those contradict, worst first, with the
            training table's index.
    """

    _is_classifier = True

    def __init__(
        self,
        *,
        unlabeled: Any = "auto",
        column_types: Mapping[Any, str] | None = None,
        reading: Mapping[str, Any] | None = None,
        encoders: Mapping[str, Any] | None = None,
        members: Sequence[str] | None = None,
        steps: int = STEPS,
        network: Mapping[str, Any] | None = None,
        search: int = 0,
        random_state: Any = None,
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

    def predict_proba(self, X: Any) -> np.ndarray:
        """A column for each of `classes_`."""
        return _normalized(self._run(X, "prediction"))

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest class of each row."""
        best = self._run(X, "prediction").argmax(1)
        return self.classes_[best]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy on the rows that have a label."""
        best = self._run(X, "prediction").argmax(1)
        known, ids = _tables.read_test_classes(y, self.classes_, self._record.target)
        is_right = ids == best[known]
        return float(np.average(is_right, weights=_of_labeled_rows(sample_weight, known)))

    def _summary(self, labels: Labels) -> str:
        names = [str(name) for name in labels.target["classes"]]
        shown = _tables.listed(names, 12)
        return f"Classification into {len(names)} classes ({shown}), {_counted(labels)}"

    def _keep_held_out(self, held_out: np.ndarray, labels: Labels, index: pd.Index) -> None:
        p, given = _normalized(held_out), labels.values.argmax(1)
        self.labels_ = self.classes_[given]
        self.held_out_proba_, self.held_out_predictions_ = p, self.classes_[p.argmax(1)]
        table = {
            "label": self.classes_[given],
            "prediction": self.held_out_predictions_,
            "probability_of_label": p[np.arange(len(p)), given],
            "probability_of_prediction": p.max(1),
        }
        # A class's only label cannot be predicted from the others.
        is_doubtful = (p.argmax(1) != given) & (labels.values.sum(0)[given] > 1)
        self.doubtful_labels_ = pd.DataFrame(table, index)[is_doubtful].sort_values(
            "probability_of_label"
        )

    def _frames(self, prediction: np.ndarray) -> list[pd.DataFrame]:
        names = [f"probability_{label}" for label in self.classes_]
        best = pd.DataFrame({"prediction": self.classes_[prediction.argmax(1)]})
        return [best, pd.DataFrame(prediction, columns=names)]

    def _take(self, model: keras.Model, record: Record) -> None:
        super()._take(model, record)
        self.classes_ = np.array(record.target["classes"], record.target["dtype"])


class SAERegressor(RegressorMixin, SAEEstimator):
    """A regressor for tables, texts and photos with few labels, on one target or several.

    Arguments and attributes are those of `SAEClassifier`, but -1 is a value like any other, and
    there are no probabilities. With several targets, a row that lacks any counts as unlabeled.
    """

    _is_classifier = False

    def predict(self, X: Any) -> np.ndarray:
        """The targets of each row."""
        return self._in_units(self._run(X, "prediction"))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R² on the rows that have a label."""
        targets = _tables.read_test_targets(
            y, self.unlabeled, self._record.preparation, self.reading
        )
        known = ~np.isnan(targets).any(1)
        weights = _of_labeled_rows(sample_weight, known)
        return float(r2_score(targets[known], self.predict(X)[known], sample_weight=weights))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _summary(self, labels: Labels) -> str:
        return f"Regression, {_counted(labels)}"

    def _keep_held_out(self, held_out: np.ndarray, labels: Labels, index: pd.Index) -> None:
        self.labels_, self.held_out_predictions_ = map(self._in_units, (labels.values, held_out))
        errors = np.abs(held_out - labels.values)
        deviations = errors / np.maximum(
            1.48 * np.median(errors, axis=0), 1e-3 * labels.values.std(0) + 1e-30
        )
        worst, center = (np.arange(len(errors)), deviations.argmax(1)), labels.target["center"]
        table = {
            "label": (labels.values + center)[worst],
            "prediction": (held_out.astype(float) + center)[worst],
            "deviations": deviations[worst],
        }
        doubtful = pd.DataFrame(table, index)[deviations[worst] > _DOUBTFUL_DEVIATIONS]
        self.doubtful_labels_ = doubtful.sort_values("deviations", ascending=False)

    def _frames(self, prediction: np.ndarray) -> list[pd.DataFrame]:
        target, count = self._record.target, prediction.shape[1]
        names = target.get("names") or self.metadata_.get("targets") or range(count)
        names = ["prediction"] if count == 1 else [f"prediction_{name}" for name in names]
        return [pd.DataFrame(prediction.astype(float) + target["center"], columns=names)]

    def _in_units(self, prediction: np.ndarray) -> np.ndarray:
        values = prediction.astype(float) + self._record.target["center"]
        return values[:, 0] if self._record.target["is_flat"] else values


def load(path: str | os.PathLike[str]) -> SAEClassifier | SAERegressor:
    """Open what an estimator's `save`, or `keras-sae fit`, wrote, whichever kind it holds."""
    record = Record.of(model := open_model(path))
    kind = SAEClassifier if record.estimator == "SAEClassifier" else SAERegressor
    return kind._around(model, record)


def _normalized(probabilities: np.ndarray) -> np.ndarray:
    wide = probabilities.astype(float)
    wide /= wide.sum(1, keepdims=True)
    return wide


def _counted(labels: Labels) -> str:
    return f"from {labels.known.sum():,} labeled and {(~labels.known).sum():,} unlabeled rows."


def _of_labeled_rows(sample_weight: Any, known: np.ndarray) -> np.ndarray | None:
    if not known.any():
        raise ValueError("None of these rows has a label, so they cannot be scored.")
    return None if sample_weight is None else np.asarray(sample_weight)[known]
