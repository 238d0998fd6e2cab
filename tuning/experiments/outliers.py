"""`SAEOutlierDetector` against scikit-learn's detectors, on tables with 2.6% outliers.

Some classes are normal, and others are outliers. Ten outliers of one class have a label.
"""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.ensemble import IsolationForest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import LocalOutlierFactor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from keras_sae.estimators import SAEOutlierDetector
from tuning.common import Experiment, Scores, parser
from tuning.experiments import table_data

DRAWS = 5
LABELS = 10
OUTLIER_SHARE = 0.026
KINDS = 4  # of outliers, where there are so many classes
MOST_ROWS = 5000
# Each table's title, and its normal classes: so many at random, or these.
TABLES: dict[str, tuple[str, int | list[int]]] = {
    "letters": ("Letters", 10),
    "digits": ("Digits", 6),
    "vowel": ("Vowels", 7),
    "wine": ("Wine", [2, 3]),
    "breast_cancer": ("Breast cancer", [0]),
    "bank": ("Bank", [0]),
}
METHODS = {
    "ours": "Ours, ten labels",
    "unlabeled": "Ours, no labels",
    "forest": "`IsolationForest`",
    "factor": "`LocalOutlierFactor`",
    "logistic": "Logistic regression, ten labels",
}

Scorer = Callable[[np.ndarray], np.ndarray]  # from rows' positions to their oddness


class Problem(NamedTuple):
    """Positions in a table. The labeled outliers are the first training rows."""

    table: pd.DataFrame
    train: np.ndarray
    normal: np.ndarray
    labeled_kind: np.ndarray
    unseen_kinds: np.ndarray

    @property
    def is_labeled(self) -> np.ndarray:
        return np.arange(len(self.train)) < LABELS


def problem(name: str, folder: Path, draw: int) -> Problem:
    """It trains on the half of the table that was used in development, and tests on the other."""
    table, y = table_data.load(name, folder)
    train, test = np.array_split(np.random.default_rng(0).permutation(len(y)), 2)
    rng = np.random.default_rng([1, draw])
    classes = rng.permutation(y.max() + 1)
    _, usual = TABLES[name]
    normal_classes = classes[:usual] if isinstance(usual, int) else usual
    is_frequent = np.bincount(y[train])[classes] >= LABELS
    labeled_class, *other_classes = classes[is_frequent & ~np.isin(classes, normal_classes)][:KINDS]

    train = rng.permutation(train)
    normal = train[np.isin(y[train], normal_classes)][:MOST_ROWS]
    count = round(OUTLIER_SHARE / (1 - OUTLIER_SHARE) * len(normal))
    of_labeled = train[y[train] == labeled_class][: max(LABELS, count // (1 + len(other_classes)))]
    of_others = train[np.isin(y[train], other_classes)][: max(0, count - len(of_labeled))]
    groups = (normal_classes, labeled_class, other_classes)
    tests = (test[np.isin(y[test], group)] for group in groups)
    return Problem(table, np.r_[of_labeled, of_others, normal], *tests)


def _ours(task: Problem, draw: int, y: np.ndarray | None) -> Scorer:
    detector = SAEOutlierDetector(random_state=draw).fit(task.table.iloc[task.train], y)
    return lambda rows: -detector.score_samples(task.table.iloc[rows])


def _scorers(task: Problem, draw: int) -> dict[str, Scorer]:
    """The rivals have their defaults too, on standardised and one-hot columns."""
    x = pd.get_dummies(task.table).to_numpy(float)
    train = x[task.train]
    forest = IsolationForest(random_state=draw).fit(train)
    factor = make_pipeline(StandardScaler(), LocalOutlierFactor(novelty=True)).fit(train)
    logistic = make_pipeline(StandardScaler(), LogisticRegression(class_weight="balanced"))
    logistic.fit(train, task.is_labeled)
    return {
        "ours": _ours(task, draw, np.where(task.is_labeled, 1, np.nan)),
        "unlabeled": _ours(task, draw, None),
        "forest": lambda rows: -forest.score_samples(x[rows]),
        "factor": lambda rows: -factor.score_samples(x[rows]),
        "logistic": lambda rows: logistic.decision_function(x[rows]),
    }


def _areas(task: Problem, scorer: Scorer) -> Scores:
    """The AUROC for each group of outliers, or NaN if the table has none."""
    normal = scorer(task.normal)
    areas = {}
    for name, rows in {"labeled": task.labeled_kind, "unseen": task.unseen_kinds}.items():
        areas[name] = np.nan
        if len(rows):
            is_outlier = np.arange(len(normal) + len(rows)) >= len(normal)
            areas[name] = float(roc_auc_score(is_outlier, np.r_[normal, scorer(rows)]))
    return areas


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("folder", type=Path, help="holds the tables")
    options = arguments.parse_args()
    experiment = Experiment("outliers", options.out)
    for name in TABLES:
        for draw in experiment.missing(name, "draw", range(DRAWS)):
            task = problem(name, options.folder, draw)
            cells: Scores = {}
            for method, scorer in _scorers(task, draw).items():
                cells |= {f"{method}_{kind}": area for kind, area in _areas(task, scorer).items()}
            experiment.record(name, draw=draw, **cells)


if __name__ == "__main__":
    main()
