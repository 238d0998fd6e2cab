"""The scikit-learn models that the estimators are compared with, each tuned on its labels."""

import warnings
from collections.abc import Mapping
from typing import TypeAlias

import numpy as np
import pandas as pd
from sklearn import ensemble, linear_model, neural_network, semi_supervised, svm
from sklearn.base import BaseEstimator
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from tuning.experiments.table_data import Split

PEERS = {
    "linear": "Linear",
    "svm": "RBF SVM",
    "forest": "Forest",
    "boosting": "Boosting",
    "mlp": "MLP",
    "spreading": "Spreading",
    "self_training": "Self-training",
}
FOR_REGRESSION = ("linear", "svm", "forest", "boosting", "mlp")
_SEMI_SUPERVISED = ("spreading", "self_training")
_FOLDS = KFold(5, shuffle=True, random_state=0)
_FOREST = {"max_features": ["sqrt", 0.6]}
_BOOSTING = {"min_samples_leaf": [5, 20]}
_MLP = {"learning_rate_init": 5e-3, "max_iter": 300, "random_state": 0}

Candidates = tuple[BaseEstimator, Mapping[str, object]]  # a model and its grid
Folds: TypeAlias = KFold | list[tuple[np.ndarray, np.ndarray]]


def classify(peer: str, split: Split) -> np.ndarray:
    """The test rows' classes. A semi-supervised peer has the unlabeled rows in every fold."""
    x, x_test = prepared(split.x, split.x_test)
    candidates = _classifier(peer, x.shape[1])
    labeled = np.flatnonzero(split.y >= 0)
    if peer not in _SEMI_SUPERVISED:
        return _predict_with_best(candidates, _FOLDS, x[labeled], split.y[labeled], x_test)
    unlabeled = np.flatnonzero(split.y < 0)
    folds = [
        (np.concatenate([labeled[train], unlabeled]), labeled[held_out])
        for train, held_out in _FOLDS.split(labeled)
    ]
    return _predict_with_best(candidates, folds, x, split.y, x_test)


def regress(peer: str, split: Split) -> np.ndarray:
    """The test rows' targets. The peer learns from standardised ones."""
    x, x_test = prepared(split.x, split.x_test)
    known = ~np.isnan(split.y)
    y = split.y[known]
    standardised = (y - y.mean()) / y.std()
    candidates = _regressor(peer, x.shape[1])
    predicted = _predict_with_best(candidates, _FOLDS, x[known], standardised, x_test)
    return predicted * y.std() + y.mean()


def _predict_with_best(
    candidates: Candidates, folds: Folds, x: np.ndarray, y: np.ndarray, x_test: np.ndarray
) -> np.ndarray:
    """Five-fold cross-validation on the labeled rows picks from the grid, as it does for ours."""
    model, grid = candidates
    with warnings.catch_warnings(action="ignore"):  # some candidates do not converge
        return GridSearchCV(model, grid, cv=folds).fit(x, y).predict(x_test)


def prepared(x: pd.DataFrame, x_test: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Numbers standardised, with flags for their gaps, and the other columns one-hot."""
    numbers = list(x.select_dtypes("number"))
    one_hot = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(add_indicator=True), StandardScaler()), numbers),
        (one_hot, [name for name in x if name not in numbers]),
    )
    return columns.fit_transform(x), columns.transform(x_test)


def _classifier(peer: str, width: int) -> Candidates:
    logistic = linear_model.LogisticRegression(max_iter=300)
    peers: dict[str, Candidates] = {
        "linear": (logistic, {"C": [0.01, 0.1, 1, 10, 100]}),
        "svm": (svm.SVC(), _svm_grid(width)),
        "forest": (ensemble.RandomForestClassifier(200, random_state=0), _FOREST),
        "boosting": (ensemble.HistGradientBoostingClassifier(max_iter=60), _BOOSTING),
        "mlp": (neural_network.MLPClassifier(**_MLP), {"alpha": [1e-3, 0.1, 3]}),
        "spreading": (
            semi_supervised.LabelSpreading("knn"),
            {"n_neighbors": [7, 20], "alpha": [0.2, 0.8]},
        ),
        "self_training": (
            semi_supervised.SelfTrainingClassifier(logistic, max_iter=5),
            {"estimator__C": [0.1, 1, 10], "threshold": [0.75, 0.95]},
        ),
    }
    return peers[peer]


def _regressor(peer: str, width: int) -> Candidates:
    peers: dict[str, Candidates] = {
        "linear": (linear_model.Ridge(), {"alpha": [0.01, 0.1, 1, 10, 100]}),
        "svm": (svm.SVR(epsilon=0.05), _svm_grid(width)),
        "forest": (ensemble.RandomForestRegressor(200, random_state=0), _FOREST),
        "boosting": (ensemble.HistGradientBoostingRegressor(), _BOOSTING),
        "mlp": (neural_network.MLPRegressor(**_MLP), {"alpha": [1e-3, 0.1, 3]}),
    }
    return peers[peer]


def _svm_grid(width: int) -> dict[str, list[float]]:
    return {"C": [1, 10, 100], "gamma": [factor / width for factor in (0.1, 0.3, 1, 3)]}
