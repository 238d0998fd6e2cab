"""What it costs `kernel_sae` that its centres are not training rows."""

import itertools
from pathlib import Path

import keras
import numpy as np

from keras_sae import datasets, models
from tuning.common import Data, Experiment, Scores, accuracy, fit_with_decay, parser
from tuning.experiments import table_data, table_peers

SEEDS = 3
TITLES = {"vowel": "Vowels", "digits": "Digits", "letters": "Letters", "mnist": "MNIST"}
FORMS = {"plain": False, "whitened": True}
MNIST_ROWS = 10_000
_CENTERS = 500
_FIT = {"epochs": 5, "steps_per_epoch": 200, "batch_size": 64}


def rows_of(name: str, seed: int, folder: Path) -> tuple[Data, Data]:
    """Training rows, all of them labeled, and test rows."""
    if name == "mnist":
        (x, y), test = datasets.load("mnist")
        return (x[:MNIST_ROWS], y[:MNIST_ROWS]), test
    split = list(table_data.splits(name, folder, SEEDS))[seed]
    x, x_test = table_peers.prepared(split.x, split.x_test)
    return (x, split.truth), (x_test, split.y_test)


def scores(train: Data, test: Data, whiten: bool, seed: int) -> Scores:
    """The test accuracy in percent with each kind of centre."""
    x, y = train
    found = {}
    for kind, are_rows in {"rows": True, "drawn": False}.items():
        keras.utils.set_random_seed(seed)
        model = models.kernel_sae(
            x.shape[1:],
            num_classes=int(np.max(y)) + 1,
            centers=_CENTERS,
            whiten=whiten,
            centers_are_rows=are_rows,
        )
        fit_with_decay(model, x, y, **_FIT)
        found[kind] = accuracy(model, *test)
    return found


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("folder", type=Path, help="holds the CSV files of `table_data`")
    options = arguments.parse_args()
    experiment = Experiment("kernel_centers", options.out)
    for name, form in itertools.product(TITLES, FORMS):
        for seed in experiment.missing(f"{name}_{form}", "seed", range(SEEDS)):
            train, test = rows_of(name, seed, options.folder)
            found = scores(train, test, FORMS[form], seed)
            experiment.record(f"{name}_{form}", seed=seed, **found)


if __name__ == "__main__":
    main()
