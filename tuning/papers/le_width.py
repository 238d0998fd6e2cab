"""Le et al. (2018), Figure 3: grey CIFAR-10, against the width of a one-layer network."""

from functools import partial

import keras_tuner

from keras_sae.tuning import SAEHyperModel
from tuning.common import (
    Experiment,
    Restartable,
    Settings,
    accuracy,
    from_values,
    grey_cifar10,
    linear_decay,
    parser,
)

SIZES = {
    "sigmoid": (20, 200, 2000, 10000),
    "relu": (20, 200, 2000, 10000),
    "kernel": (200, 500, 1000, 2500),
}
BATCH_SIZE = 250


def hypermodel(architecture: str, size: int) -> SAEHyperModel:
    shape: Settings = (
        {"kind": "kernel", "centers": size, "units": size // 10}
        if architecture == "kernel"
        else {"activation": architecture, "units": size}
    )
    return SAEHyperModel(
        (32, 32), num_classes=10, contraction=0.0, noise=0.0, dropout=0.0, l2=0.0, **shape
    )


def space(architecture: str, size: int, network: str) -> keras_tuner.HyperParameters:
    hp = keras_tuner.HyperParameters()
    # Adam moves each weight alike, so a wider layer needs a lower rate.
    middle = (0.1 if architecture == "kernel" else 0.04) / size**0.5
    hp.Choice("learning_rate", [float(f"{middle * factor:.2g}") for factor in (1 / 3, 1, 3)])
    hp.Fixed("reconstruction_weight", 1.0 if network == "sae" else 0.0)
    if architecture == "kernel":
        hp.Fixed("bandwidth", 1.0)
    return hp


def main() -> None:
    options = parser(__doc__).parse_args()
    rows, epochs, seeds = (50000, 100, 10) if options.full else (10000, 10, 3)
    experiment = Experiment("le_width", options.out, options.full)
    (x, y), test = grey_cifar10()
    x, y = x[:rows], y[:rows]
    for architecture, sizes in SIZES.items():
        for size in sizes:
            for network in ("sae", "nn"):
                table = f"{architecture}_{size}_{network}"
                runs = seeds if options.full or size < 10000 else 1
                if not (missing := experiment.missing(table, "seed", range(runs))):
                    continue
                candidates, brief = hypermodel(architecture, size), rows // 2
                values = experiment.search(
                    table,
                    candidates,
                    space(architecture, size, network),
                    3,
                    x[:brief],
                    y[:brief],
                    epochs=epochs // 2,
                    batch_size=BATCH_SIZE,
                    validation_split=0.3,
                )
                restartable = Restartable(partial(from_values, candidates, values))
                for seed in missing:
                    model = restartable.fresh(seed)
                    model.fit(x, y, BATCH_SIZE, epochs, 0, [linear_decay(epochs)])
                    experiment.record(
                        table, seed=seed, train=accuracy(model, x, y), test=accuracy(model, *test)
                    )


if __name__ == "__main__":
    main()
