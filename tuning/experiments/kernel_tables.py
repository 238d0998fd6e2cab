"""The whitened kernel SAE on the ten tables, with a search inside each split.

Like the SVM, it sees only the labeled rows, and picks from twelve settings.
"""

from pathlib import Path

import keras_tuner
import numpy as np

from keras_sae.tuning import SAEHyperModel
from tuning.common import Experiment, Settings, accuracy, from_values, linear_decay, parser
from tuning.experiments import table_data, table_peers, tables

SPLITS = 3
GRID = {"l2": [0.005, 0.02, 0.05, 0.1], "bandwidth": [0.7, 1.4, 2.8]}
FIT: Settings = {"epochs": 5, "steps_per_epoch": 30, "batch_size": 64}
FIXED: Settings = {
    **{"whiten": True, "units": 32, "scaling": None, "learning_rate": 0.02},
    **{"reconstruction_weight": 0.1, "contraction": 0, "noise": 0, "dropout": 0},
}


def score(experiment: Experiment, name: str, split: table_data.Split) -> float:
    x, x_test = table_peers.prepared(split.x, split.x_test)
    x, y = x[split.y >= 0], split.y[split.y >= 0]
    sizes = {"num_classes": int(split.truth.max()) + 1, "centers": len(x)}
    hypermodel = SAEHyperModel(x.shape[1], kind="kernel", folds=5, **{**sizes, **FIXED})
    space = keras_tuner.HyperParameters()
    for setting, values in GRID.items():
        space.Choice(setting, values)
    model = from_values(hypermodel, experiment.search(name, hypermodel, space, 12, x, y, **FIT))
    model.fit(x, y, callbacks=[linear_decay(FIT["epochs"])], verbose=0, **FIT)
    return accuracy(model, x_test, split.y_test)


def means() -> dict[str, np.ndarray]:
    """For each split, over the tables."""
    sources = {"sae": Experiment("kernel_tables"), "svm": Experiment("tables")}
    return {
        method: np.mean(
            [tables.results(source, method, name)[:SPLITS] for name in table_data.CLASSIFICATION], 0
        )
        for method, source in sources.items()
    }


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("folder", type=Path, help="holds the CSV files of `table_data`")
    options = arguments.parse_args()
    experiment = Experiment("kernel_tables", options.out)
    for name in table_data.CLASSIFICATION:
        for index, split in enumerate(table_data.splits(name, options.folder, SPLITS)):
            if len(tables.results(experiment, "sae", name)) <= index:
                found = score(experiment, f"{name}_{index}", split)
                experiment.record("sae", data=name, split=index, score=found)


if __name__ == "__main__":
    main()
