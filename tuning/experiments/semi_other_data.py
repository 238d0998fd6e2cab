"""The defaults of `semi_supervised_sae` on other data, against training on the labels alone."""

from pathlib import Path

import keras
import numpy as np

from keras_sae import datasets, models
from tuning.common import Experiment, Settings, accuracy, grey_cifar10, parser
from tuning.experiments import table_data

LABELS = {"digits": 100, "letters": 520, "susy": 100, "grey_cifar10": 1000}
DRAWS, EPOCHS = 3, 20
Data = tuple[np.ndarray, np.ndarray]


def load(name: str, folder: Path, development: bool = False) -> list[Data]:
    """Training rows, and test rows; in development, both are parts of the training rows."""
    if name == "grey_cifar10":
        (x, y), test = grey_cifar10()
        x, y = x[:20000], y[:20000]
    elif name == "susy":
        (x, y), test = datasets.load(name)
    else:
        table, y = table_data.load(name, folder)
        x = table.to_numpy("float32").reshape((-1, 8, 8) if name == "digits" else table.shape)
        train, held = np.split(np.random.default_rng(0).permutation(len(x)), [len(x) * 3 // 4])
        (x, y), test = (x[train], y[train]), (x[held], y[held])
    kept = len(x) * 3 // 4
    return [(x[:kept], y[:kept]), (x[kept:], y[kept:])] if development else [(x, y), test]


def compare(train: Data, test: Data, labels: int, draw: int) -> dict[str, float]:
    x, y = train[0], datasets.hide_labels(train[1], labels, seed=draw)
    shape: Settings = {"input_shape": x.shape[1:], "num_classes": int(train[1].max()) + 1}
    keras.utils.set_random_seed(draw)
    ours = models.semi_supervised_sae(**shape)
    ours.fit(x, y, epochs=EPOCHS, verbose=0)
    off = ("adversarial", "entropy", "balance", "neighbor_noise", "reconstruction_weight")
    shape.update(dict.fromkeys(off, 0.0))
    plain = models.semi_supervised_sae(**shape)
    steps = int(ours.optimizer.iterations.numpy()) // EPOCHS
    plain.fit(x[y >= 0], y[y >= 0], 50, EPOCHS, verbose=0, steps_per_epoch=steps)
    return {"ours": accuracy(ours, *test), "labels_only": accuracy(plain, *test)}


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("folder", type=Path, help="holds letter_recognition.csv")
    options = arguments.parse_args()
    experiment = Experiment("semi_other_data", options.out, options.full)
    for name, labels in LABELS.items():
        for draw in experiment.missing(name, "draw", range(10 if options.full else DRAWS)):
            train, test = load(name, options.folder)
            experiment.record(name, draw=draw, **compare(train, test, labels, draw))


if __name__ == "__main__":
    main()
