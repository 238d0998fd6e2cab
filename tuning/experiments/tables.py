"""The estimators, with their defaults, against scikit-learn's models on real tables."""

from pathlib import Path

import numpy as np
from sklearn.metrics import r2_score

from keras_sae import labeling
from keras_sae.estimators import SAEClassifier, SAERegressor
from tuning.common import (
    Experiment,
    Scores,
    Settings,
    calibration_error,
    only_at,
    parser,
    percent_right,
)
from tuning.experiments import table_data, table_peers
from tuning.experiments.table_data import Split

SPLITS = 5
SUGGESTED_SPLITS = 2
DEVELOPMENT_SPLITS = 3
SUGGESTED_ROUNDS = 3
METHODS = {"ours": "Ours", **table_peers.PEERS}
MEMBERS = ("linear", "kernel", "relevance", "whitened", "forest", "graph")


def _without(member: str) -> Settings:
    return {"steps": 0, "members": [other for other in MEMBERS if other != member]}


# Codes are not scored, so a network that has no vote need not train.
ABLATIONS: dict[str, Settings] = {
    "no_network": {"steps": 0, "members": MEMBERS},
    "with_network": {"members": [*MEMBERS, "network"]},
    **{f"no_{member}": _without(member) for member in MEMBERS},
}
OURS: dict[str, Settings] = {"ours": {}, "suggested": {}, **ABLATIONS}


def with_suggested_labels(split: Split) -> Split:
    """The same split, with as many labels, on the rows that `suggest` picks."""
    rows: list[int] = []
    for part in np.array_split(np.flatnonzero(split.y >= 0), SUGGESTED_ROUNDS):
        labels = only_at(split.truth, rows)
        rows += labeling.suggest(split.x, labels, len(part), unlabeled=-1).tolist()
    return split._replace(y=only_at(split.truth, rows))


def classification_scores(method: str, split: Split) -> Scores:
    """The accuracy in percent, and for ours the calibration error and the held-out score."""
    if method not in OURS:
        return {"score": percent_right(table_peers.classify(method, split), split.y_test)}
    if method == "suggested":
        split = with_suggested_labels(split)
    classifier = SAEClassifier(unlabeled=-1, random_state=0, **OURS[method]).fit(split.x, split.y)
    columns = np.searchsorted(classifier.classes_, split.y_test)
    columns[~np.isin(split.y_test, classifier.classes_)] = -1  # a class that had no label
    return {
        "score": percent_right(classifier.predict(split.x_test), split.y_test),
        "calibration_error": calibration_error(classifier.predict_proba(split.x_test), columns),
        "held_out": 100 * classifier.held_out_scores_["model"],
    }


def regression_scores(method: str, split: Split) -> Scores:
    """R² in percent."""
    if method not in OURS:
        return {"score": 100 * float(r2_score(split.y_test, table_peers.regress(method, split)))}
    regressor = SAERegressor(random_state=0, **OURS[method]).fit(split.x, split.y)
    score = 100 * float(r2_score(split.y_test, regressor.predict(split.x_test)))
    held_out = 100 * regressor.held_out_scores_["model"]
    return {"score": score, "calibration_error": np.nan, "held_out": held_out}  # as for classes


def applies(method: str, name: str, split_index: int) -> bool:
    """Whether the method is run on this split of this table."""
    is_regression = name in table_data.REGRESSION
    if method == "suggested":
        return not is_regression and split_index < SUGGESTED_SPLITS
    return not is_regression or method in OURS or method in table_peers.FOR_REGRESSION


def compare(
    experiment: Experiment, name: str, methods: list[str], folder: Path, development: bool
) -> None:
    """Record the missing splits of one table."""
    scores = regression_scores if name in table_data.REGRESSION else classification_scores
    count = DEVELOPMENT_SPLITS if development else SPLITS
    for index, split in enumerate(table_data.splits(name, folder, count, development)):
        for method in methods:
            is_done = index < len(experiment.column(method, "score", data=name))
            if applies(method, name, index) and not is_done:
                experiment.record(method, data=name, split=index, **scores(method, split))


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("folder", type=Path, help="holds the CSV files of `table_data`")
    arguments.add_argument("--methods", nargs="+", choices=[*table_peers.PEERS, *OURS])
    arguments.add_argument("--development", action="store_true", help="the ablations' splits")
    options = arguments.parse_args()
    if options.development:
        experiment = Experiment("tables_development", options.out)
        methods = options.methods or list(ABLATIONS)
    else:
        experiment = Experiment("tables", options.out)
        methods = options.methods or [*METHODS, "suggested"]
    for name in (*table_data.CLASSIFICATION, *table_data.REGRESSION):
        compare(experiment, name, methods, options.folder, options.development)


if __name__ == "__main__":
    main()
