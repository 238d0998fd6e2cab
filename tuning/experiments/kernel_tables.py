"""The whitened kernel SAE on the ten tables, with a search inside each split.

Like the SVM, it sees only the labeled rows, and picks from twelve settings.
"""

from pathlib import Path

import keras_tuner

from keras_sae.tuning import SAEHyperModel
from tuning.common import Experiment, Settings, accuracy, fit_with_decay, from_values, parser
from tuning.experiments import table_data, table_peers

SPLITS = 3
GRID = {"l2": [0.005, 0.02, 0.05, 0.1], "bandwidth": [0.7, 1.4, 2.8]}
TRIALS = 12  # the whole grid
FIT: Settings = {"epochs": 5, "steps_per_epoch": 30, "batch_size": 64}
FIXED: Settings = {
    "whiten": True,
    "centers_are_rows": True,  # as the SVM's support vectors are
    "units": 32,
    "scaling": None,
    "learning_rate": 0.02,
    "reconstruction_weight": 0.1,
    "contraction": 0,
    "noise": 0,
    "dropout": 0,
}


def score(experiment: Experiment, name: str, split: table_data.Split) -> float:
    """The test accuracy in percent. The search is stored under `name`."""
    x, x_test = table_peers.prepared(split.x, split.x_test)
    known = split.y >= 0
    x = x[known]
    y = split.y[known]
    classes = int(split.truth.max()) + 1
    hypermodel = SAEHyperModel(
        x.shape[1], kind="kernel", folds=5, num_classes=classes, centers=len(x), **FIXED
    )
    space = keras_tuner.HyperParameters()
    for setting, choices in GRID.items():
        space.Choice(setting, choices)
    values = experiment.search(name, hypermodel, space, TRIALS, x, y, **FIT)
    model = from_values(hypermodel, values)
    fit_with_decay(model, x, y, **FIT)
    return accuracy(model, x_test, split.y_test)


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("folder", type=Path, help="holds the CSV files of `table_data`")
    options = arguments.parse_args()
    experiment = Experiment("kernel_tables", options.out)
    for name in table_data.CLASSIFICATION:
        done = len(experiment.column("sae", "score", data=name))
        for index, split in enumerate(table_data.splits(name, options.folder, SPLITS)):
            if index >= done:
                found = score(experiment, f"{name}_{index}", split)
                experiment.record("sae", data=name, split=index, score=found)


if __name__ == "__main__":
    main()
