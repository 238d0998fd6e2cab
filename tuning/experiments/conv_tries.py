"""Variants of the convolutional recipe from ten labels a class, on held-out training rows."""

from collections.abc import Callable

import keras

from keras_sae import datasets, models, objective
from tuning.common import Data, Experiment, Settings, accuracy, parser
from tuning.experiments import semi_mnist, transfer

TRAINING_ROWS = 50_000
EPOCHS = 15
VARIANTS: dict[str, tuple[str, Callable[[], Settings]]] = {
    "defaults": ("The defaults", dict),
    "pseudo_label": ("With `PseudoLabel`", lambda: {"terms": [objective.PseudoLabel(noise=0.7)]}),
    "stronger_warp": ("Stronger warps, and no neighbour noise", semi_mnist.strong_warps),
}
ON_OTHER_IMAGES = ("defaults", "stronger_warp")
OTHER_DRAWS = 3
_OTHER_TRAINING_ROWS = 1300
_OTHER_FITTING: Settings = {"epochs": 60}


def held_out_error(variant: str, data: Data, rows: int, fitting: Settings, draw: int) -> float:
    """Of a model that trains on the first `rows`, on the rest."""
    x, y = data
    few = datasets.hide_labels(y[:rows], 100, seed=draw, stratify=True)
    keras.utils.set_random_seed(draw)
    _, settings = VARIANTS[variant]
    model = models.semi_supervised_sae((28, 28), num_classes=10, encoder="conv", **settings())
    model.fit(x[:rows], few, verbose=0, **fitting)
    return 100 - accuracy(model, x[rows:], y[rows:])


def on_mnist(experiment: Experiment) -> None:
    data, _ = datasets.load("mnist")
    fitting = {"epochs": EPOCHS, **semi_mnist.SMALL_BATCHES}
    for variant in VARIANTS:
        if not experiment.rows(variant):
            error = held_out_error(variant, data, TRAINING_ROWS, fitting, draw=0)
            experiment.record(variant, error=error)


def on_other_images(experiment: Experiment, name: str) -> None:
    data = transfer.images(name, count=1800)
    for variant in ON_OTHER_IMAGES:
        table = f"{variant}_{name}"
        for draw in experiment.missing(table, "draw", range(OTHER_DRAWS)):
            error = held_out_error(variant, data, _OTHER_TRAINING_ROWS, _OTHER_FITTING, draw)
            experiment.record(table, draw=draw, error=error)


def main() -> None:
    experiment = Experiment("conv_tries", parser(__doc__).parse_args().out)
    on_mnist(experiment)
    for name in transfer.TITLES:
        on_other_images(experiment, name)


if __name__ == "__main__":
    main()
