"""The estimators, with their defaults, against scikit-learn's models on real tables."""

from pathlib import Path

import numpy as np
from sklearn.metrics import r2_score

from keras_sae import labeling
from keras_sae.estimators import SAEClassifier, SAERegressor
from tuning.common import Experiment, Settings, calibration_error, only_at, parser
from tuning.experiments import table_data, table_peers

SPLITS, SUGGESTED_SPLITS, DEVELOPMENT_SPLITS = 5, 2, 3
METHODS = {"ours": "Ours", **table_peers.PEERS}
MEMBERS = ("linear", "kernel", "relevance", "whitened", "forest", "graph")
# Codes are not scored, so a network that has no vote need not train.
ABLATIONS: dict[str, Settings] = {
    "no_network": {"steps": 0, "members": MEMBERS},
    "with_network": {"members": [*MEMBERS, "network"]},
    **{f"no_{m}": {"steps": 0, "members": [n for n in MEMBERS if n != m]} for m in MEMBERS},
}
OURS: dict[str, Settings] = {"ours": {}, "suggested": {}, **ABLATIONS}


def scores(method: str, split: table_data.Split, regresses: bool) -> dict[str, float]:
    """Accuracy, or R², in percent. "suggested" is ours, with as many labels, chosen in 3 rounds."""
    more = {}
    if method == "suggested":
        rows: list[int] = []
        for part in np.array_split(np.flatnonzero(split.y >= 0), 3):
            rows += labeling.suggest(
                split.x, only_at(split.truth, rows), len(part), unlabeled=-1
            ).tolist()
        split = split._replace(y=only_at(split.truth, rows))
    if method in OURS:
        estimator = SAERegressor() if regresses else SAEClassifier(unlabeled=-1)
        estimator.set_params(random_state=0, **OURS[method])
        predicted = estimator.fit(*split[:2]).predict(split.x_test)
        more = {"calibration_error": np.nan}
        if not regresses:
            truth = np.searchsorted(estimator.classes_, split.y_test)
            truth[~np.isin(split.y_test, estimator.classes_)] = -1
            more["calibration_error"] = calibration_error(
                estimator.predict_proba(split.x_test), truth
            )
    else:
        predicted = table_peers.predict(method, split, regresses)
    if regresses:
        return {"score": 100 * float(r2_score(split.y_test, predicted)), **more}
    return {"score": 100 * float(np.mean(predicted == split.y_test)), **more}


def results(experiment: Experiment, method: str, name: str, column: str = "score") -> np.ndarray:
    return np.array([float(r[column]) for r in experiment.rows(method) if r["data"] == name])


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("folder", type=Path, help="holds the CSV files of `table_data`")
    arguments.add_argument("--methods", nargs="+", choices=[*table_peers.PEERS, *OURS])
    arguments.add_argument("--development", action="store_true", help="the ablations' splits")
    options = arguments.parse_args()
    methods = options.methods or (ABLATIONS if options.development else [*METHODS, "suggested"])
    experiment = Experiment("tables_development" if options.development else "tables", options.out)
    for name in (*table_data.CLASSIFICATION, *table_data.REGRESSION):
        regresses = name in table_data.REGRESSION
        count = DEVELOPMENT_SPLITS if options.development else SPLITS
        splits = table_data.splits(name, options.folder, count, options.development)
        for index, split in enumerate(splits):
            for method in methods:
                applies = not regresses or method in (*OURS, *table_peers.FOR_REGRESSION)
                applies &= method != "suggested" or (index < SUGGESTED_SPLITS and not regresses)
                if applies and len(results(experiment, method, name)) <= index:
                    found = scores(method, split, regresses)
                    experiment.record(method, data=name, split=index, **found)


if __name__ == "__main__":
    main()
