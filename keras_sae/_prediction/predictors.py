"""A predictor for each task: classes, tags and regression targets."""

import os
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from keras_sae import _tables
from keras_sae._numerics.thresholds import confidence_in_tags
from keras_sae._prediction import opening
from keras_sae._prediction.evidence import Cutoff, Errors, Verdicts
from keras_sae._prediction.fitted import Fitted
from keras_sae._prediction.predictor import Predictor, Table
from keras_sae._tables import NO_FILE, NewLabels, Origin


class ClassPredictor(Predictor):
    task = "classification"
    _stored_name = "SAEClassifier"

    def predict_proba(self, X: Table) -> np.ndarray:
        """A column for each of `classes_`."""
        return normalized(self._run(X, "prediction"))

    def predict(self, X: Table) -> np.ndarray:
        """The likeliest class of each row."""
        best = self._run(X, "prediction").argmax(1)
        return self.classes_[best]

    def confidence_for(self, accuracy: float) -> float:
        """The least top probability from which predictions are, together, right this often.

        It is cautious, and goes by cross-validation or by the labels of `calibrate`. Where
        always answering the commonest class would do as well, each other class is also expected
        to keep that share of its rows from being accepted as another.
        """
        return self.cutoff_for(accuracy).confidence

    def cutoff_for(self, accuracy: float) -> Cutoff:
        """That `confidence`, and the `losses` of any rare classes, as shares of all rows."""
        return Verdicts.from_json(self._evidence()).cutoff(accuracy, shares=self.class_shares_)

    def read_labels(self, y: Any, origin: Origin = NO_FILE) -> NewLabels:
        return _tables.read_test_classes(y, self.classes_, self._record.target)

    def confidence_in(self, probabilities: np.ndarray) -> np.ndarray:
        """For each row of `predict_proba`, the chance that its prediction is right."""
        return probabilities.max(1)

    @property
    def class_shares_(self) -> np.ndarray:
        shares = np.array(self._record.target["shares"])
        return shares / shares.sum()

    @property
    def _output_names(self) -> np.ndarray:
        return self.classes_

    def _set_fitted(self, fitted: Fitted) -> None:
        super()._set_fitted(fitted)
        record = fitted.record
        self.classes_ = np.array(record.target["classes"], record.target["dtype"])

    def _frames(self, prediction: np.ndarray) -> list[pd.DataFrame]:
        names = [f"probability_{label}" for label in self.classes_]
        best = pd.DataFrame({"prediction": self.classes_[prediction.argmax(1)]})
        return [best, pd.DataFrame(prediction, columns=names)]


class TagPredictor(Predictor):
    task = "multilabel"
    _stored_name = "SAEMultiLabelClassifier"

    def predict_proba(self, X: Table) -> np.ndarray:
        """A column for each of `classes_`. A row's probabilities need not add up to 1."""
        return self._run(X, "prediction").astype(float)

    def predict(self, X: Table) -> np.ndarray:
        """A 0/1 matrix with a column for each of `classes_`."""
        return self._decided(self.predict_proba(X))

    def confidence_for(self, accuracy: float) -> float:
        """The least confidence from which rows get, together, exactly their tags this often.

        A row's confidence is the product, over the tags, of the probability of what is predicted.
        """
        return self.cutoff_for(accuracy).confidence

    def cutoff_for(self, accuracy: float) -> Cutoff:
        """That `confidence`. Where few rows have a tag, having any counts as a rare class."""
        return Cutoff(Verdicts.from_json(self._evidence()).cutoff(accuracy).confidence)

    def read_labels(self, y: Any, origin: Origin = NO_FILE) -> NewLabels:
        return _tables.read_test_tags(y, self.classes_, self._record.target)

    def confidence_in(self, probabilities: np.ndarray) -> np.ndarray:
        """For each row of `predict_proba`, the chance that it has exactly the predicted tags."""
        return confidence_in_tags(probabilities, probabilities >= self.thresholds_)

    @property
    def _output_names(self) -> np.ndarray:
        return self.classes_

    def _set_fitted(self, fitted: Fitted) -> None:
        super()._set_fitted(fitted)
        record = fitted.record
        self.classes_ = np.array(record.target["classes"], record.target["dtype"])
        self.thresholds_ = np.array(record.target.get("thresholds", []))

    def _frames(self, prediction: np.ndarray) -> list[pd.DataFrame]:
        names = [f"probability_{tag}" for tag in self.classes_]
        tags = pd.DataFrame({"prediction": self._joined(self._decided(prediction))}, dtype="str")
        return [tags, pd.DataFrame(prediction, columns=names)]

    def _decided(self, probabilities: np.ndarray) -> np.ndarray:
        return (probabilities >= self.thresholds_).astype(int)

    def _joined(self, matrix: np.ndarray) -> list[str]:
        return ["; ".join(map(str, self.classes_[row > 0])) for row in matrix]


class TargetPredictor(Predictor):
    task = "regression"
    _stored_name = "SAERegressor"

    def predict(self, X: Table) -> np.ndarray:
        """The targets of each row."""
        return self._in_units(self._run(X, "prediction"))

    def predict_interval(self, X: Table, *, coverage: float = 0.9) -> tuple[np.ndarray, np.ndarray]:
        """The low and the high ends of intervals that hold this share of the true values."""
        margin = self.margin_for(coverage)
        prediction = self.predict(X)
        return prediction - margin, prediction + margin

    def margin_for(self, coverage: float) -> np.ndarray:
        """For each target, how far those intervals reach to either side.

        It is a quantile of the errors in cross-validation, or on the labels of `calibrate`.
        """
        return Errors.from_json(self._evidence()).bound(coverage)

    def read_labels(self, y: Any, origin: Origin = NO_FILE) -> NewLabels:
        notation = self._record.preparation.notation_for(origin, self.reading)
        return _tables.read_test_targets(y, self.unlabeled, notation)

    @property
    def target_names_(self) -> list[str]:
        """As the columns of `y` were named, or numbered."""
        return [str(name) for name in self._record.target["names"]]

    @property
    def _output_names(self) -> np.ndarray:
        return np.array(self.target_names_, object)

    def _frames(self, prediction: np.ndarray) -> list[pd.DataFrame]:
        names = ["prediction"]
        if prediction.shape[1] > 1:
            names = [f"prediction_{target}" for target in self.target_names_]
        return [pd.DataFrame(self._uncentered(prediction), columns=names)]

    def _uncentered(self, prediction: np.ndarray) -> np.ndarray:
        return prediction.astype(float) + self._record.target["center"]

    def _in_units(self, prediction: np.ndarray) -> np.ndarray:
        """In the units and the shape of the `y` that `fit` was given."""
        values = self._uncentered(prediction)
        return values[:, 0] if self._record.target["is_flat"] else values


Classifier: TypeAlias = ClassPredictor | TagPredictor


def load(path: str | os.PathLike[str]) -> Predictor:
    """The bare predictor of a saved estimator."""
    fitted = opening.of_file(path)
    kinds = {kind._stored_name: kind for kind in (ClassPredictor, TagPredictor, TargetPredictor)}
    if fitted.record.estimator not in kinds:
        raise ValueError(f"{path} holds an outlier detector. Open it with `estimators.load`.")
    return kinds[fitted.record.estimator]._of(fitted)


def normalized(probabilities: np.ndarray) -> np.ndarray:
    """In float64, and adding up to 1 as closely as scikit-learn checks."""
    precise = probabilities.astype(float)
    precise /= precise.sum(1, keepdims=True)
    return precise
