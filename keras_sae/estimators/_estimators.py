from collections.abc import Mapping
from typing import Any, Self

import keras
import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import accuracy_score, r2_score

from keras_sae.estimators import _labels
from keras_sae.estimators._base import SAEEstimator
from keras_sae.estimators._network import STEPS


class SAEClassifier(ClassifierMixin, SAEEstimator):
    """A classifier for tables with few labels.

    It joins a semi-supervised SAE, a linear shortcut, kernel models and a forest, weighted by
    cross-validation on the labeled rows. X may hold numbers, categories, booleans, dates and
    missing values. See docs/tables.md.

    Args:
        unlabeled: The label that, beside None and NaN, marks a row with no label. `"auto"` is -1,
            unless the only labels are -1 and 1, and warns where -1 may be a class. With `None`,
            -1 is a class.
        column_types: For any column, by its name (in an array, its position): `"number"`,
            `"category"`, `"date"` or `"ignore"`. The others are inferred.
        steps: Training steps of the network. With 0 it stays out of the prediction, and the codes
            are random.
        network: Arguments for `models.semi_supervised_sae`, such as `units`.
        random_state: Seeds everything.
        verbose: Whether to show progress.

    Attributes:
        classes_: The labels, sorted.
        columns_: How each column was read.
        held_out_scores_: Cross-validated accuracy (R² in regression) over `"rows"` labeled rows,
            of the `"model"`, and of a `"linear"` and a `"constant"` baseline.
        member_weights_: Each member's share of the prediction.
        model_: The Keras model, which takes prepared rows.
    """

    def __init__(
        self,
        *,
        unlabeled: Any = "auto",
        column_types: Mapping[Any, str] | None = None,
        steps: int = STEPS,
        network: Mapping[str, Any] | None = None,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self.unlabeled = unlabeled
        self.column_types = column_types
        self.steps = steps
        self.network = network
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any) -> Self:
        labels, known, mark = _labels.class_labels(y, self.unlabeled)
        classes, indices = _labels.classes_of(labels)
        names = classes.astype(str) if classes.dtype.kind in "mM" else classes
        target = {"classes": names.tolist(), "dtype": classes.dtype.str, "mark": mark}
        self._fit(X, known, np.eye(len(classes), dtype="float32")[indices], target)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        probabilities = self._run(X, "prediction")["prediction"]
        return probabilities / probabilities.sum(1, keepdims=True)

    def predict(self, X: Any) -> np.ndarray:
        best = self.predict_proba(X).argmax(1)
        return self.classes_[best]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy on the rows that have a label."""
        predicted = self.predict(X)
        labels, known, _ = _labels.class_labels(y, self._target["mark"])
        weights = _of_labeled_rows(sample_weight, known)
        return float(accuracy_score(labels, predicted[known], sample_weight=weights))

    @classmethod
    def _saved_as(cls) -> str:
        return "SAEClassifier"

    def _take(self, model: keras.Model) -> None:
        super()._take(model)
        self.classes_ = np.array(self._target["classes"], self._target["dtype"])


class SAERegressor(RegressorMixin, SAEEstimator):
    """A regressor for tables with few labels, on one target or several.

    Arguments and attributes are those of `SAEClassifier`, but by default only None and NaN mark
    a missing target. With several targets, a row that lacks any counts as unlabeled.
    """

    def __init__(
        self,
        *,
        unlabeled: float | None = None,
        column_types: Mapping[Any, str] | None = None,
        steps: int = STEPS,
        network: Mapping[str, Any] | None = None,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self.unlabeled = unlabeled
        self.column_types = column_types
        self.steps = steps
        self.network = network
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any) -> Self:
        targets, known, is_flat = self._targets(y)
        if len(targets) < 2:
            raise ValueError(f"Fitting needs 2 labeled rows, but has {len(targets)} sample(s).")
        # Added in float64, which keeps the digits of a large target with a small spread.
        center = targets.mean(0)
        self._fit(X, known, targets - center, {"is_flat": is_flat, "center": center.tolist()})
        return self

    def predict(self, X: Any) -> np.ndarray:
        values = self._run(X, "prediction")["prediction"] + self._target["center"]
        return values[:, 0] if self._target["is_flat"] else values

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R² on the rows that have a label."""
        targets, known, _ = self._targets(y)
        weights = _of_labeled_rows(sample_weight, known)
        return float(r2_score(targets, self.predict(X)[known], sample_weight=weights))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    @classmethod
    def _saved_as(cls) -> str:
        return "SAERegressor"

    def _targets(self, y: Any) -> tuple[np.ndarray, np.ndarray, bool]:
        values = _labels.regression_targets(y, self.unlabeled)
        columns = values[:, None] if values.ndim == 1 else values
        known = ~np.isnan(columns).any(1)
        return columns[known], known, values.ndim == 1


def _of_labeled_rows(sample_weight: Any, known: np.ndarray) -> np.ndarray | None:
    if not known.any():
        raise ValueError("None of these rows has a label, so they cannot be scored.")
    return None if sample_weight is None else np.asarray(sample_weight)[known]
