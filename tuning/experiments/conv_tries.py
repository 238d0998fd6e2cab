"""Variants of the convolutional recipe on MNIST from 100 labels, on held-out training rows."""

from collections.abc import Callable

import keras

from keras_sae import datasets, layers, models, objective
from tuning.common import Experiment, Settings, accuracy, parser

TRAINING_ROWS = 50_000
EPOCHS = 15
VARIANTS: dict[str, tuple[str, Callable[[], Settings]]] = {
    "defaults": ("The defaults", dict),
    "pseudo_label": ("With `PseudoLabel`", lambda: {"terms": [objective.PseudoLabel(noise=0.7)]}),
    "stronger_warp": (
        "Stronger warps, and no neighbour noise",
        lambda: {"augmentation": layers.RandomWarp(0.3, rate=0.9), "neighbor_noise": 0.0},
    ),
}


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--only", nargs="+", choices=VARIANTS, default=VARIANTS)
    options = arguments.parse_args()
    experiment = Experiment("conv_tries", options.out)
    (x, y), _ = datasets.load("mnist")
    few = datasets.hide_labels(y[:TRAINING_ROWS], 100, seed=0, stratify=True)
    for name in options.only:
        if experiment.rows(name):
            continue
        keras.utils.set_random_seed(0)
        _, settings = VARIANTS[name]
        model = models.semi_supervised_sae((28, 28), num_classes=10, encoder="conv", **settings())
        model.fit(x[:TRAINING_ROWS], few, epochs=EPOCHS, verbose=0)
        experiment.record(name, error=100 - accuracy(model, x[TRAINING_ROWS:], y[TRAINING_ROWS:]))


if __name__ == "__main__":
    main()
