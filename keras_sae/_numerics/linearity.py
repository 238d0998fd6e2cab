"""Whether a linear model is the most that a few labels can tell."""

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.svm import SVC

from keras_sae._numerics import folds
from keras_sae._numerics.geometry import principal_coordinates
from keras_sae._numerics.graph import diffuse, neighbor_graph

# Rules of thumb.
_FOLDS = 5
_STRENGTHS = np.logspace(-2.5, 0.5, 7)  # scikit-learn's C, for standardised columns
_PENALTIES = np.logspace(-2, 3, 6)  # of ridge regression
_FEWEST_TARGETS = 60  # a line through fewer may be wild far from them
_NOISY = 0.3  # the share of the targets' variance that a line leaves
_CLEARLY_BETTER = 0.9  # as a ratio of squared errors
_SEPARATE = 0.97  # from this AUC on, the classes do not overlap
_CHANCE = 0.7  # over the root of the labels' count: by so much, one AUC may beat another by luck
_SPREADING_ALPHA = 0.9
_SPREADING_STEPS = 20


def classifier_if_enough(x: np.ndarray, ids: np.ndarray) -> LogisticRegression | None:
    """Logistic regression, unless the classes are apart or a graph or a kernel ranks them better.

    `ids` has 0 or 1 for each row, or -1 for no label.
    """
    labeled = ids >= 0
    y = ids[labeled]
    if np.bincount(y, minlength=2).min() < _FOLDS:
        return None
    graph = neighbor_graph(principal_coordinates(x.astype("float32")))
    linear = np.zeros((len(_STRENGTHS), len(x)))
    flexible = np.zeros((2, len(x)))
    for train, held_out in folds.over_labeled_rows(labeled, y, _FOLDS, seed=0):
        known = train[labeled[train]]
        for scores, strength in zip(linear, _STRENGTHS, strict=True):
            model = LogisticRegression(C=strength, max_iter=1000).fit(x[known], ids[known])
            scores[held_out] = model.predict_proba(x[held_out])[:, 1]
        seeds = np.zeros((len(x), 2), "float32")
        seeds[known, ids[known]] = 1
        spread = diffuse(graph, seeds, _SPREADING_ALPHA, _SPREADING_STEPS)[held_out] + 1e-9
        flexible[0, held_out] = spread[:, 1] / spread.sum(1)
        flexible[1, held_out] = SVC().fit(x[known], ids[known]).decision_function(x[held_out])

    best = np.argmin([log_loss(y, scores[labeled]) for scores in linear])
    linear_auc = roc_auc_score(y, linear[best, labeled])
    flexible_auc = max(roc_auc_score(y, scores[labeled]) for scores in flexible)
    if flexible_auc > min(_SEPARATE, linear_auc + _CHANCE / len(y) ** 0.5):
        return None
    return LogisticRegression(C=_STRENGTHS[best], max_iter=1000).fit(x[labeled], y)


def regressor_if_enough(x: np.ndarray, y: np.ndarray) -> RidgeCV | None:
    """Ridge regression on these labeled rows, if they are noisy and no curve fits them better."""
    if len(x) < _FEWEST_TARGETS:
        return None
    linear_error = _held_out_error(RidgeCV(_PENALTIES), x, y)
    if linear_error < _NOISY * y.var(0).mean():
        return None
    kernel = KernelRidge(0.1, kernel="rbf", gamma=0.25 / x.shape[1])
    trees = ExtraTreesRegressor(30, max_features=0.5, random_state=0)
    for rival in (kernel, trees):
        if _held_out_error(rival, x, y) < _CLEARLY_BETTER * linear_error:
            return None
    return RidgeCV(_PENALTIES).fit(x, y)


def _held_out_error(model: RegressorMixin, x: np.ndarray, y: np.ndarray) -> float:
    predicted = cross_val_predict(
        model, x, y.squeeze(), cv=KFold(_FOLDS, shuffle=True, random_state=0)
    )
    return float(np.square(predicted.reshape(y.shape) - y).mean())
