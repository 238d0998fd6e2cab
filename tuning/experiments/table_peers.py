"""The scikit-learn models that the estimators are compared with, each tuned on its labels."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from sklearn import ensemble, linear_model, neural_network, semi_supervised, svm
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
Candidates = tuple[Any, Any]  # a model and its grid


def predict(peer: str, split: Split, regresses: bool) -> np.ndarray:
    """Five-fold cross-validation on the labeled rows picks from the grid, as it does for ours."""
    x, x_test = prepared(split.x, split.x_test)
    y, known = split.y, ~np.isnan(split.y) if regresses else split.y >= 0
    model, grid = (_regressor if regresses else _classifier)(peer, x.shape[1])
    center, spread = (y[known].mean(), y[known].std()) if regresses else (0, 1)
    labeled, unlabeled = np.flatnonzero(known), np.flatnonzero(~known)
    folds = list(KFold(5, shuffle=True, random_state=0).split(labeled))
    if peer in FOR_REGRESSION:
        x, y = x[known], (y[known] - center) / spread if regresses else y[known]
    else:
        folds = [(np.r_[labeled[train], unlabeled], labeled[held]) for train, held in folds]
    with warnings.catch_warnings(action="ignore"):  # some candidates do not converge
        return GridSearchCV(model, grid, cv=folds).fit(x, y).predict(x_test) * spread + center


def prepared(x: pd.DataFrame, x_test: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    numbers = list(x.select_dtypes("number"))
    one_hot = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(add_indicator=True), StandardScaler()), numbers),
        (one_hot, [name for name in x if name not in numbers]),
    )
    return columns.fit_transform(x), columns.transform(x_test)


def _classifier(peer: str, width: int) -> Candidates:
    logistic = linear_model.LogisticRegression(max_iter=300)
    strengths = [0.01, 0.1, 1, 10, 100]
    return {
        "linear": (logistic, {"C": strengths}),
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
            {"estimator__C": strengths[1:4], "threshold": [0.75, 0.95]},
        ),
    }[peer]


def _regressor(peer: str, width: int) -> Candidates:
    return {
        "linear": (linear_model.Ridge(), {"alpha": [0.01, 0.1, 1, 10, 100]}),
        "svm": (svm.SVR(epsilon=0.05), _svm_grid(width)),
        "forest": (ensemble.RandomForestRegressor(200, random_state=0), _FOREST),
        "boosting": (ensemble.HistGradientBoostingRegressor(), _BOOSTING),
        "mlp": (neural_network.MLPRegressor(**_MLP), {"alpha": [1e-3, 0.1, 3]}),
    }[peer]


def _svm_grid(width: int) -> dict[str, list[float]]:
    return {"C": [1, 10, 100], "gamma": [factor / width for factor in (0.1, 0.3, 1, 3)]}


_FOREST = {"max_features": ["sqrt", 0.6]}
_BOOSTING = {"min_samples_leaf": [5, 20]}
_MLP = {"learning_rate_init": 5e-3, "max_iter": 300, "random_state": 0}
