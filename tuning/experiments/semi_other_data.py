"""The defaults of `semi_supervised_sae` on other data, against training on the labels alone."""

from pathlib import Path

import keras
import numpy as np

from keras_sae import datasets, models
from tuning.common import LABELS_ONLY, Data, Experiment, Scores, accuracy, grey_cifar10, parser
from tuning.experiments import table_data

LABELS = {"digits": 100, "letters": 520, "susy": 100, "grey_cifar10": 1000}
DRAWS = 3
FULL_DRAWS = 10
EPOCHS = 20
CIFAR_ROWS = 20_000


def load(name: str, folder: Path, development: bool = False) -> tuple[Data, Data]:
    """Training rows, and test rows; in development, both are parts of the training rows."""
    if name == "grey_cifar10":
        (x, y), test = grey_cifar10()
        train = (x[:CIFAR_ROWS], y[:CIFAR_ROWS])
    elif name == "susy":
        train, test = datasets.load(name)
    else:
        table, y = table_data.load(name, folder)
        x = table.to_numpy("float32")
        if name == "digits":
            x = x.reshape(-1, 8, 8)
        order = np.random.default_rng(0).permutation(len(x))
        train, test = _hold_out_last_quarter(x[order], y[order])
    if development:
        return _hold_out_last_quarter(*train)
    return train, test


def _hold_out_last_quarter(x: np.ndarray, y: np.ndarray) -> tuple[Data, Data]:
    kept = len(x) * 3 // 4
    return (x[:kept], y[:kept]), (x[kept:], y[kept:])


def compare(train: Data, test: Data, labels: int, draw: int) -> Scores:
    """The test accuracy of the defaults, and of as many steps on the labeled rows alone."""
    x, truth = train
    y = datasets.hide_labels(truth, labels, seed=draw)
    classes = int(truth.max()) + 1
    keras.utils.set_random_seed(draw)
    ours = models.semi_supervised_sae(x.shape[1:], num_classes=classes)
    ours.fit(x, y, epochs=EPOCHS, verbose=0)
    plain = models.semi_supervised_sae(x.shape[1:], num_classes=classes, **LABELS_ONLY)
    steps = int(ours.optimizer.iterations.numpy()) // EPOCHS
    plain.fit(x[y >= 0], y[y >= 0], batch_size=50, epochs=EPOCHS, steps_per_epoch=steps, verbose=0)
    return {"ours": accuracy(ours, *test), "labels_only": accuracy(plain, *test)}


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("folder", type=Path, help="holds letter_recognition.csv")
    options = arguments.parse_args()
    experiment = Experiment("semi_other_data", options.out, options.full)
    draws = FULL_DRAWS if options.full else DRAWS
    for name, labels in LABELS.items():
        for draw in experiment.missing(name, "draw", range(draws)):
            train, test = load(name, options.folder)
            experiment.record(name, draw=draw, **compare(train, test, labels, draw))


if __name__ == "__main__":
    main()
