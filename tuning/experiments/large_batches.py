"""The recipe's large batches against those of 256, in which every row is perturbed.

All scores are from held-out training rows.
"""

import time
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import keras
import numpy as np
from sklearn.datasets import make_classification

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

EPOCHS = 20
BATCH_SIZES = (256, 512)
_HELD_OUT = 5000


class Case(NamedTuple):
    title: str
    labels: int
    is_default: bool = False  # whether `fit` chooses large batches here
    epochs: int = EPOCHS
    draws: int = 3


CASES = {
    # A draw with wrong labels may lose a whole class, so it takes many to compare.
    "wrong": Case("MNIST, 100 labels of which a fifth are wrong", 100, True, draws=30),
    "grey_cifar10": Case("Grey CIFAR-10, 1,000 labels", 1000, True),
    "synthetic": Case("Synthetic, 40,000 rows, 300 labels", 300, True),
    "many_labels": Case("The same, 2,000 labels", 2000),
    "short": Case("MNIST, 100 labels, 5 epochs", 100, epochs=5),
    "uneven": Case("MNIST, five classes ten times rarer, 300 labels", 300),
    "letters": Case("Letters, 11,250 rows of 16 values, 520 labels", 520),
    "many_letters": Case("Those rows four times over, 520 labels", 520),
}


def load(name: str, folder: Path) -> tuple[Data, Data]:
    """Rows to train on, and further training rows to score on."""
    if name == "letters":
        return semi_other_data.load(name, folder, development=True)
    if name == "many_letters":
        (x, y), held_out = load("letters", folder)
        return (np.tile(x, (4, 1)), np.tile(y, 4)), held_out
    x, y = _all_rows(name)
    return (x[:-_HELD_OUT], y[:-_HELD_OUT]), (x[-_HELD_OUT:], y[-_HELD_OUT:])


def _all_rows(name: str) -> Data:
    if name in ("synthetic", "many_labels"):
        return _synthetic()
    (x, y), _ = grey_cifar10() if name == "grey_cifar10" else datasets.load("mnist")
    if name == "uneven":
        is_kept = (y % 2 == 0) | (np.random.default_rng(0).random(len(y)) < 0.1)
        return x[is_kept], y[is_kept]
    return x, y


def _synthetic() -> Data:
    """Four classes, each of six overlapping clusters."""
    x, y = make_classification(
        40_000 + _HELD_OUT,
        n_features=100,
        n_informative=12,
        n_redundant=60,
        n_classes=4,
        n_clusters_per_class=6,
        class_sep=1.5,
        flip_y=0,
        random_state=0,
    )
    return x.astype("float32"), y


def few_labels(name: str, y: np.ndarray, draw: int) -> np.ndarray:
    few = datasets.hide_labels(y, CASES[name].labels, seed=draw, stratify=name == "wrong")
    if name == "wrong":
        return with_a_fifth_wrong(few, 10, np.random.default_rng(draw))
    return few


def scores(train: Data, held_out: Data, few: np.ndarray, batch_size: int, epochs: int) -> Scores:
    """A `batch_size` would rule large batches out, so it is their rule that is overridden."""
    x, y = train
    is_large = batch_size == max(BATCH_SIZES)
    start = time.process_time()
    model = models.semi_supervised_sae(x.shape[1:], num_classes=int(y.max()) + 1)
    with mock.patch("keras_sae.models._batching.suits_large", return_value=is_large):
        model.fit(x, few, epochs=epochs, verbose=0)
    seconds = round(time.process_time() - start)
    return {"accuracy": accuracy(model, *held_out), "cpu_seconds": seconds}


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("folder", type=Path, help="holds letter_recognition.csv")
    arguments.add_argument("--data", nargs="+", default=list(CASES), choices=CASES)
    options = arguments.parse_args()
    experiment = Experiment("large_batches", options.out)
    for name in options.data:
        train, held_out = load(name, options.folder)
        for batch_size in BATCH_SIZES:
            table = f"{name}_{batch_size}"
            for draw in experiment.missing(table, "draw", range(CASES[name].draws)):
                few = few_labels(name, train[1], draw)
                keras.utils.set_random_seed(draw)
                found = scores(train, held_out, few, batch_size, CASES[name].epochs)
                experiment.record(table, draw=draw, **found)


if __name__ == "__main__":
    main()
