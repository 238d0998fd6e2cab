"""The recipe's large batches against those of 256, in which every row is perturbed.

All scores are from held-out training rows.
"""

import time
from pathlib import Path

import keras
import numpy as np

from keras_sae import datasets, models
from tuning.common import (
    Data,
    Experiment,
    Scores,
    accuracy,
    grey_cifar10,
    parser,
    with_a_fifth_wrong,
)
from tuning.experiments import semi_other_data

DRAWS = 3
WRONG_DRAWS = 30  # with wrong labels, a draw may lose a whole class
EPOCHS = 20
BATCH_SIZES = (256, 512)
TITLES = {
    "wrong": "MNIST, 100 labels of which a fifth are wrong",
    "uneven": "MNIST, five classes ten times rarer, 300 labels",
    "grey_cifar10": "Grey CIFAR-10, 1,000 labels",
    "letters": "Letters, 11,250 rows, 520 labels",
    "many_letters": "Those rows four times over, 520 labels",
}
_LABELS = {"wrong": 100, "uneven": 300, "grey_cifar10": 1000, "letters": 520, "many_letters": 520}
_HELD_OUT = 5000


def load(name: str, folder: Path) -> tuple[Data, Data]:
    """Rows to train on, and further training rows to score on."""
    if name == "letters":
        return semi_other_data.load(name, folder, development=True)
    if name == "many_letters":
        (x, y), held_out = load("letters", folder)
        return (np.tile(x, (4, 1)), np.tile(y, 4)), held_out
    (x, y), _ = grey_cifar10() if name == "grey_cifar10" else datasets.load("mnist")
    if name == "uneven":
        is_kept = (y % 2 == 0) | (np.random.default_rng(0).random(len(y)) < 0.1)
        x, y = x[is_kept], y[is_kept]
    return (x[:-_HELD_OUT], y[:-_HELD_OUT]), (x[-_HELD_OUT:], y[-_HELD_OUT:])


def few_labels(name: str, y: np.ndarray, draw: int) -> np.ndarray:
    few = datasets.hide_labels(y, _LABELS[name], seed=draw, stratify=name == "wrong")
    if name == "wrong":
        return with_a_fifth_wrong(few, 10, np.random.default_rng(draw))
    return few


def scores(train: Data, held_out: Data, few: np.ndarray, batch_size: int, draw: int) -> Scores:
    x, y = train
    keras.utils.set_random_seed(draw)
    start = time.process_time()
    model = models.semi_supervised_sae(x.shape[1:], num_classes=int(y.max()) + 1)
    model.fit(x, few, batch_size, EPOCHS, verbose=0)
    seconds = round(time.process_time() - start)
    return {"accuracy": accuracy(model, *held_out), "cpu_seconds": seconds}


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("folder", type=Path, help="holds letter_recognition.csv")
    arguments.add_argument("--data", nargs="+", default=list(TITLES), choices=TITLES)
    options = arguments.parse_args()
    experiment = Experiment("large_batches", options.out)
    for name in options.data:
        train, held_out = load(name, options.folder)
        for batch_size in BATCH_SIZES:
            table = f"{name}_{batch_size}"
            draws = WRONG_DRAWS if name == "wrong" else DRAWS
            for draw in experiment.missing(table, "draw", range(draws)):
                few = few_labels(name, train[1], draw)
                found = scores(train, held_out, few, batch_size, draw)
                experiment.record(table, draw=draw, **found)


if __name__ == "__main__":
    main()
