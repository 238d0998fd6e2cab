"""`semi_supervised_sae` on MNIST: long runs, its defaults beside rivals, and an ablation."""

import time
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import keras
import numpy as np

from keras_sae import datasets, models
from tuning.common import Experiment, Settings, accuracy, parser
from tuning.experiments import semi_rivals

DRAWS = 3
EPOCHS = 20
LONG: dict[int, Settings] = {
    1200: {"epochs": 70, "entropy": 0.2, "balance": 0.5},
    100: {"epochs": 35},
}
CONV: Settings = {"epochs": 15, "encoder": "conv"}
LABELS = (100, 300, 1200)
METHODS = {
    "defaults": f"Ours, defaults and {EPOCHS} epochs",
    "spreading": "PCA and LabelSpreading",
    "svm": "PCA and an RBF SVM",
    "schulz": "C+T+U+S of Schulz et al.",
}
_NO_TERMS = {"adversarial": 0.0, "entropy": 0.0, "balance": 0.0, "neighbor_noise": 0.0}
ABLATIONS: dict[str, tuple[str, Settings]] = {
    "no_noise": ("No neighbour noise", {"neighbor_noise": 0.0}),
    "no_step": ("No adversarial step", {"radius": 0.0}),
    "no_clusters": ("No entropy or balance term", {"entropy": 0.0, "balance": 0.0}),
    "no_reconstruction": ("No reconstruction", {"reconstruction_weight": 0.0}),
    "reconstruction_only": ("Reconstruction alone", _NO_TERMS),
    "labels_only": ("Labels alone", {**_NO_TERMS, "reconstruction_weight": 0.0}),
}
mnist = cache(partial(datasets.load, "mnist"))


def few_labels(labels: int, draw: int) -> np.ndarray:
    """100 labels are ten a class, as in the literature; more are drawn at random."""
    return datasets.hide_labels(mnist()[0][1], labels, seed=draw, stratify=labels == 100)


def trained(labels: int, draw: int, epochs: int, **options: Any) -> models.SupervisedAutoencoder:
    keras.utils.set_random_seed(draw)
    model = models.semi_supervised_sae((28, 28), num_classes=10, **options)
    model.fit(mnist()[0][0], few_labels(labels, draw), epochs=epochs, verbose=0)
    return model


def long_run(
    experiment: Experiment, labels: int, draw: int, name: str = "long"
) -> models.SupervisedAutoencoder:
    """Kept on disk, since the zoo ships the first draw."""
    path = experiment.scratch / f"{name}_{labels}_{draw}.keras"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        trained(labels, draw, **(CONV if name == "conv" else LONG[labels])).save(path)
    return keras.saving.load_model(path)


def runs(experiment: Experiment) -> dict[str, Callable[[int], float]]:
    """From a draw to the test accuracy, by the name of the result file."""

    def scored(train: Callable[[int], models.SupervisedAutoencoder]) -> Callable[[int], float]:
        return lambda draw: accuracy(train(draw), *mnist()[1])

    def rival(name: str, labels: int, draw: int) -> float:
        return semi_rivals.RIVALS[name](mnist()[0][0], few_labels(labels, draw), *mnist()[1], draw)

    found = {f"long_{n}": scored(partial(long_run, experiment, n)) for n in LONG}
    found["conv_100"] = scored(partial(long_run, experiment, 100, name="conv"))
    for n in LABELS:
        found[f"defaults_{n}"] = scored(partial(trained, n, epochs=EPOCHS))
        found |= {f"{name}_{n}": partial(rival, name, n) for name in semi_rivals.RIVALS}
    for name, (_, options) in ABLATIONS.items():
        found[f"ablation_{name}"] = scored(partial(trained, 1200, epochs=EPOCHS, **options))
    return found


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--only", nargs="+", default=[""], help="the starts of runs' names")
    options = arguments.parse_args()
    experiment = Experiment("semi_mnist", options.out, options.full)
    for name, run in runs(experiment).items():
        draws = range(10 if options.full else DRAWS) if name.startswith((*options.only,)) else []
        for draw in experiment.missing(name, "draw", draws):
            start = time.process_time()
            error = 100 - run(draw)
            seconds = round(time.process_time() - start)
            experiment.record(name, draw=draw, error=error, cpu_seconds=seconds)


if __name__ == "__main__":
    main()
