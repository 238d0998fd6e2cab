"""`semi_supervised_sae` on MNIST: long runs, its defaults beside rivals, and an ablation."""

import time
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import keras
import numpy as np

from keras_sae import datasets, layers, models
from tuning.common import (
    LABELS_ONLY,
    RECONSTRUCTION_ONLY,
    Data,
    Experiment,
    Settings,
    accuracy,
    parser,
)
from tuning.experiments import semi_rivals

DRAWS = 3
FULL_DRAWS = 10
EPOCHS = 20
SMALL_BATCHES: Settings = {"batch_size": 256}  # as the zoo's entries were trained
LONG: dict[int, Settings] = {  # by the number of labels
    1200: {"epochs": 70, "entropy": 0.2, "balance": 0.5, **SMALL_BATCHES},
    100: {"epochs": 35, **SMALL_BATCHES},
}
CONV: Settings = {"epochs": 15, "encoder": "conv"}
LABELS = (100, 300, 1200)
METHODS = {
    "long": "Ours, a long run",
    "defaults": f"Ours, defaults and {EPOCHS} epochs",
    "spreading": "PCA and LabelSpreading",
    "svm": "PCA and an RBF SVM",
    "schulz": "C+T+U+S of Schulz et al.",
}
ABLATIONS: dict[str, tuple[str, Settings]] = {
    "no_noise": ("No neighbour noise", {"neighbor_noise": 0.0}),
    "no_step": ("No adversarial step", {"radius": 0.0}),
    "no_clusters": ("No entropy or balance term", {"entropy": 0.0, "balance": 0.0}),
    "no_reconstruction": ("No reconstruction", {"reconstruction_weight": 0.0}),
    "reconstruction_only": ("Reconstruction alone", RECONSTRUCTION_ONLY),
    "labels_only": ("Labels alone", LABELS_ONLY),
}


@cache
def mnist() -> tuple[Data, Data]:
    return datasets.load("mnist")


def few_labels(labels: int, draw: int) -> np.ndarray:
    """100 labels are ten a class, as in the literature; more are drawn at random."""
    (_, y), _ = mnist()
    return datasets.hide_labels(y, labels, seed=draw, stratify=labels == 100)


def trained(
    labels: int, draw: int, epochs: int, batch_size: int | None = None, **options: Any
) -> models.SupervisedAutoencoder:
    (x, _), _ = mnist()
    keras.utils.set_random_seed(draw)
    model = models.semi_supervised_sae((28, 28), num_classes=10, **options)
    model.fit(x, few_labels(labels, draw), batch_size, epochs, verbose=0)
    return model


def strong_warps() -> Settings:
    return {"augmentation": layers.RandomWarp(0.3, rate=0.9), "neighbor_noise": 0.0}


def long_run_settings(name: str, labels: int) -> Settings:
    if name == "strong":
        return CONV | SMALL_BATCHES | strong_warps()
    return CONV | SMALL_BATCHES if name == "conv" else LONG[labels]


def long_run(
    experiment: Experiment, name: str, labels: int, draw: int
) -> models.SupervisedAutoencoder:
    """The run "long", "conv" or "strong", kept on disk since the zoo ships a first draw."""
    path = experiment.scratch / f"{name}_{labels}_{draw}.keras"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        trained(labels, draw, **long_run_settings(name, labels)).save(path)
    return keras.saving.load_model(path)


def _long_accuracy(experiment: Experiment, name: str, labels: int, draw: int) -> float:
    _, test = mnist()
    return accuracy(long_run(experiment, name, labels, draw), *test)


def _short_accuracy(labels: int, options: Settings, draw: int) -> float:
    _, test = mnist()
    return accuracy(trained(labels, draw, **{"epochs": EPOCHS, **options}), *test)


def _rival_accuracy(rival: semi_rivals.Rival, labels: int, draw: int) -> float:
    (x, _), test = mnist()
    return rival((x, few_labels(labels, draw)), test, draw)


def runs(experiment: Experiment) -> dict[str, Callable[[int], float]]:
    """From a draw to the test accuracy, by the name of the result file."""
    found: dict[str, Callable[[int], float]] = {}
    for labels in LONG:
        found[f"long_{labels}"] = partial(_long_accuracy, experiment, "long", labels)
    found["conv_100"] = partial(_long_accuracy, experiment, "conv", 100)
    found["conv_defaults_100"] = partial(_short_accuracy, 100, CONV)
    found["strong_100"] = partial(_long_accuracy, experiment, "strong", 100)
    for labels in LABELS:
        found[f"defaults_{labels}"] = partial(_short_accuracy, labels, {})
        for name, rival in semi_rivals.RIVALS.items():
            found[f"{name}_{labels}"] = partial(_rival_accuracy, rival, labels)
    for name, (_, options) in ABLATIONS.items():
        found[f"ablation_{name}"] = partial(_short_accuracy, 1200, options)
    return found


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--only", nargs="+", default=[""], help="the starts of runs' names")
    options = arguments.parse_args()
    experiment = Experiment("semi_mnist", options.out, options.full)
    draws = FULL_DRAWS if options.full else DRAWS
    for name, run in runs(experiment).items():
        if not name.startswith(tuple(options.only)):
            continue
        for draw in experiment.missing(name, "draw", range(draws)):
            start = time.process_time()
            error = 100 - run(draw)
            seconds = round(time.process_time() - start)
            experiment.record(name, draw=draw, error=error, cpu_seconds=seconds)


if __name__ == "__main__":
    main()
