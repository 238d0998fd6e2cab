"""The simple model: a member, and the baseline that the ensemble is reported against."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from keras_sae.estimators._members import ridge
from keras_sae.estimators._members.base import Scorer, ShallowMember

_ABSENT_CLASS_SCORE = -10.0  # far below the others, for a class that a fold lacks


class RidgeMember(ShallowMember):
    """Ridge regression, at the strength with the least leave-one-out error."""

    def _solve(self, x: np.ndarray, y: np.ndarray, row_weights: np.ndarray | None) -> Scorer:
        return ridge.on_features(x, y, row_weights).scores


class LogisticMember(ShallowMember):
    """scikit-learn's logistic regression."""

    def _solve(self, x: np.ndarray, y: np.ndarray, row_weights: np.ndarray | None) -> Scorer:
        has_label = y.any(0)
        weights = np.zeros((x.shape[1], y.shape[1]))
        bias = np.where(has_label, 0.0, _ABSENT_CLASS_SCORE)
        if has_label.sum() > 1:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", ConvergenceWarning)
                warnings.filterwarnings("ignore", "The number of unique classes")
                fit = LogisticRegression(tol=1e-3).fit(x, y.argmax(1), row_weights)
            scored = fit.classes_[-len(fit.coef_) :]  # of two classes, only the second has weights
            weights[:, scored] = fit.coef_.T
            bias[scored] = fit.intercept_
        return lambda rows: rows @ weights + bias
