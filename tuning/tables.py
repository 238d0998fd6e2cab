"""The estimators, with their defaults, against scikit-learn's models on real tables."""

from pathlib import Path

import numpy as np
from sklearn.metrics import r2_score

from keras_sae.estimators import SAEClassifier, SAERegressor
from tuning import table_data, table_peers
from tuning.common import Experiment, parser

SPLITS = 5
METHODS = {"ours": "Ours", **table_peers.PEERS}


def score(method: str, split: table_data.Split, regresses: bool) -> float:
    """Accuracy, or R², in percent."""
    if method == "ours":
        estimator = SAERegressor() if regresses else SAEClassifier(unlabeled=-1)
        predicted = estimator.set_params(random_state=0).fit(*split[:2]).predict(split.x_test)
    else:
        predicted = table_peers.predict(method, split, regresses)
    if regresses:
        return 100 * float(r2_score(split.y_test, predicted))
    return 100 * float(np.mean(predicted == split.y_test))


def results(experiment: Experiment, method: str, name: str) -> np.ndarray:
    return np.array([float(r["score"]) for r in experiment.rows(method) if r["data"] == name])


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("folder", type=Path, help="holds the CSV files of `table_data`")
    arguments.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    arguments.add_argument("--development", action="store_true", help="splits to tune on")
    options = arguments.parse_args()
    experiment = Experiment("tables_development" if options.development else "tables", options.out)
    for name in (*table_data.CLASSIFICATION, *table_data.REGRESSION):
        regresses = name in table_data.REGRESSION
        splits = table_data.splits(name, options.folder, SPLITS, options.development)
        for index, split in enumerate(splits):
            for method in options.methods:
                applies = not regresses or method in ("ours", *table_peers.FOR_REGRESSION)
                if applies and len(results(experiment, method, name)) <= index:
                    value = score(method, split, regresses)
                    experiment.record(method, data=name, split=index, score=value)


if __name__ == "__main__":
    main()
