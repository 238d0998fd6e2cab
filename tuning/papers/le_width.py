"""Le et al. (2018), Figure 3: grey CIFAR-10, against the width of a one-layer network."""

from functools import partial
from typing import NamedTuple

import keras_tuner

from keras_sae.tuning import SAEHyperModel
from tuning.common import (
    Experiment,
    Restartable,
    Settings,
    accuracy,
    fit_with_decay,
    from_values,
    grey_cifar10,
    parser,
)


class Protocol(NamedTuple):
    """The size of a run."""

    rows: int
    epochs: int
    seeds: int
    seeds_of_widest: int


SHORT = Protocol(rows=10000, epochs=10, seeds=3, seeds_of_widest=1)
FULL = Protocol(rows=50000, epochs=100, seeds=10, seeds_of_widest=10)
WIDEST = 10000
SIZES = {
    "sigmoid": (20, 200, 2000, WIDEST),
    "relu": (20, 200, 2000, WIDEST),
    "kernel": (200, 500, 1000, 2500),
}
BATCH_SIZE = 250


def hypermodel(architecture: str, size: int) -> SAEHyperModel:
    shape: Settings
    if architecture == "kernel":
        shape = {"kind": "kernel", "centers": size, "centers_are_rows": True, "units": size // 10}
    else:
        shape = {"activation": architecture, "units": size}
    return SAEHyperModel(
        (32, 32), num_classes=10, contraction=0.0, noise=0.0, dropout=0.0, l2=0.0, **shape
    )


def space(architecture: str, size: int, network: str) -> keras_tuner.HyperParameters:
    hp = keras_tuner.HyperParameters()
    base_rate = 0.1 if architecture == "kernel" else 0.04
    # Adam moves each weight alike, so a wider layer needs a lower rate.
    middle = base_rate / size**0.5
    hp.Choice("learning_rate", [float(f"{middle * factor:.2g}") for factor in (1 / 3, 1, 3)])
    reconstruction_weight = 1.0 if network == "sae" else 0.0
    hp.Fixed("reconstruction_weight", reconstruction_weight)
    if architecture == "kernel":
        hp.Fixed("bandwidth", 1.0)
    return hp


class Sweep:
    """The runs behind the figure."""

    def __init__(self, experiment: Experiment, protocol: Protocol) -> None:
        self.experiment = experiment
        self.protocol = protocol
        (x, y), self.test = grey_cifar10()
        self.x = x[: protocol.rows]
        self.y = y[: protocol.rows]

    def run(self, architecture: str, size: int, network: str) -> None:
        """Record the missing seeds of one point. Its search has half the rows and epochs."""
        protocol = self.protocol
        table = f"{architecture}_{size}_{network}"
        seeds = protocol.seeds_of_widest if size == WIDEST else protocol.seeds
        missing = self.experiment.missing(table, "seed", range(seeds))
        if not missing:
            return
        candidates = hypermodel(architecture, size)
        values = self.experiment.search(
            table,
            candidates,
            space(architecture, size, network),
            trials=3,
            x=self.x[: protocol.rows // 2],
            y=self.y[: protocol.rows // 2],
            epochs=protocol.epochs // 2,
            batch_size=BATCH_SIZE,
            validation_split=0.3,
        )
        restartable = Restartable(partial(from_values, candidates, values))
        for seed in missing:
            model = restartable.fresh(seed)
            fit_with_decay(model, self.x, self.y, epochs=protocol.epochs, batch_size=BATCH_SIZE)
            train = accuracy(model, self.x, self.y)
            self.experiment.record(table, seed=seed, train=train, test=accuracy(model, *self.test))


def main() -> None:
    options = parser(__doc__).parse_args()
    protocol = FULL if options.full else SHORT
    sweep = Sweep(Experiment("le_width", options.out, options.full), protocol)
    for architecture, sizes in SIZES.items():
        for size in sizes:
            for network in ("sae", "nn"):
                sweep.run(architecture, size, network)


if __name__ == "__main__":
    main()
