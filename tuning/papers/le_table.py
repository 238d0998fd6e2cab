"""Le et al. (2018), Table 1: each supervised autoencoder against its plain network."""

from functools import partial
from typing import NamedTuple

import keras_tuner
import numpy as np
from sklearn.model_selection import GroupKFold

from keras_sae import datasets
from keras_sae.tuning import SAEHyperModel
from tuning.common import (
    Experiment,
    Restartable,
    Settings,
    accuracy,
    fit_with_decay,
    from_values,
    parser,
)

ARCHITECTURES = ("linear", "sigmoid", "relu", "kernel")
ROWS_A_SPEAKER = 66
_SEARCH_ROWS_SEED = 1000  # no split has this seed
PAPER = {  # test accuracy of the SAE and of the plain network
    "vowel": {
        "linear": (54.98, 52.50),
        "sigmoid": (90.67, 87.00),
        "relu": (85.47, 72.29),
        "kernel": (92.52, 74.85),
    },
    "susy": {
        "linear": (76.48, 76.41),
        "sigmoid": (77.79, 76.90),
        "relu": (71.99, 65.27),
        "kernel": (77.27, 77.38),
    },
    "mnist": {
        "linear": (92.20, 91.20),
        "sigmoid": (94.50, 92.50),
        "relu": (98.00, 97.30),
        "kernel": (96.70, 95.50),
    },
}


class Protocol(NamedTuple):
    """How one data set is split, searched and trained on."""

    data: str
    splits: int
    search_rows: int  # these are training rows in every split, so no search sees a test row
    folds: int | GroupKFold | None  # None holds out the last fifth of the search rows
    trials: int
    epochs: int
    batch_size: int
    units: dict[str, list[int]]
    centers: int
    learning_rates: tuple[float, float]
    reshuffle: bool = True

    def in_full(self) -> "Protocol":
        """The paper's: a ten-fold search on all the training rows of each of 20 splits."""
        folds = 10 if self.reshuffle else GroupKFold(8)
        return self._replace(splits=20, search_rows=10**9, folds=folds, trials=30)


_VOWEL = Protocol(
    data="vowel",
    splits=20,
    search_rows=352,
    folds=4,
    trials=8,
    epochs=120,
    batch_size=44,
    units={"linear": [9], "sigmoid": [100, 200], "relu": [100, 200], "kernel": [64]},
    centers=528,
    learning_rates=(4e-3, 6e-2),
)
PROTOCOLS = {
    "vowel": _VOWEL,
    "vowel_speakers": _VOWEL._replace(search_rows=528, folds=GroupKFold(4), reshuffle=False),
    "susy": Protocol(
        data="susy",
        splits=20,
        search_rows=5000,
        folds=3,
        trials=6,
        epochs=20,
        batch_size=125,
        units={"linear": [7], "sigmoid": [32, 128], "relu": [32, 128], "kernel": [20]},
        centers=200,
        learning_rates=(2e-3, 4e-2),
    ),
    "mnist": Protocol(
        data="mnist",
        splits=5,
        search_rows=15000,
        folds=None,
        trials=5,
        epochs=10,
        batch_size=250,
        units={"linear": [64], "sigmoid": [256], "relu": [512], "kernel": [64]},
        centers=1500,
        learning_rates=(1e-3, 8e-3),
    ),
}


def hypermodel(
    protocol: Protocol, architecture: str, x: np.ndarray, y: np.ndarray
) -> SAEHyperModel:
    shape: Settings
    if architecture == "kernel":
        shape = {"kind": "kernel", "centers": protocol.centers, "centers_are_rows": True}
    else:
        shape = {"activation": architecture}
    classes = int(y.max()) + 1
    return SAEHyperModel(
        x.shape[1:], num_classes=classes, folds=protocol.folds, contraction=0.0, noise=0.0, **shape
    )


def space(protocol: Protocol, architecture: str, network: str) -> keras_tuner.HyperParameters:
    """The paper's regularisers, L2 and dropout, with the learning rate and the width."""
    hp = keras_tuner.HyperParameters()
    hp.Float("learning_rate", *protocol.learning_rates, sampling="log")
    hp.Choice("l2", [0.0, 1e-6, 1e-5, 1e-4])
    hp.Choice("dropout", [0.0, 0.1, 0.2])
    hp.Choice("units", protocol.units[architecture])
    if protocol.data == "vowel":  # its columns have one unit, so one scale for all is an option
        hp.Choice("scaling", ["columns", "global"])
    if architecture == "kernel":
        widest = 2.0 if protocol.data == "susy" else 1.2
        hp.Float("bandwidth", 0.5, widest, sampling="log")
    else:
        hp.Fixed("depth", 1)
    if network == "sae":
        hp.Float("reconstruction_weight", 0.03, 3.0, sampling="log")
    else:
        hp.Fixed("reconstruction_weight", 0.0)
    return hp


class Comparison:
    """The runs on one data set."""

    def __init__(self, experiment: Experiment, name: str, protocol: Protocol) -> None:
        self.experiment = experiment
        self.name = name
        self.protocol = protocol
        (x, y), (x_test, y_test) = datasets.load(protocol.data)
        self.training_rows = len(x)
        self.x = np.concatenate([x, x_test])
        self.y = np.concatenate([y, y_test])
        self.searches_each_split = protocol.reshuffle and protocol.search_rows >= len(x)

    def run(self, architecture: str, network: str) -> None:
        """Record the missing splits of one model. `network` is "sae" or "nn"."""
        protocol = self.protocol
        table = f"{self.name}_{architecture}_{network}"
        candidates = hypermodel(protocol, architecture, self.x, self.y)
        restartable = None
        for seed in self.experiment.missing(table, "split", range(protocol.splits)):
            train, test = self._split(seed)
            if restartable is None or self.searches_each_split:
                search = f"{table}_{seed}" if self.searches_each_split else table
                ranges = space(protocol, architecture, network)
                values = self._search(search, candidates, ranges, train[: protocol.search_rows])
                restartable = Restartable(partial(from_values, candidates, values))
            model = restartable.fresh(seed)
            x = self.x[train]
            y = self.y[train]
            fit_with_decay(model, x, y, epochs=protocol.epochs, batch_size=protocol.batch_size)
            self.experiment.record(
                table,
                split=seed,
                train=accuracy(model, x, y),
                test=accuracy(model, self.x[test], self.y[test]),
            )

    def _split(self, seed: int) -> list[np.ndarray]:
        """Training rows, with the search rows first, and test rows."""
        order = np.arange(len(self.x))
        if self.protocol.reshuffle:
            # The search rows come from the published training set, which the zoo's models use too.
            # For the vowels that set has only 8 of the 15 speakers, so they come from all rows.
            pool = len(order) if self.protocol.data == "vowel" else self.training_rows
            np.random.default_rng(_SEARCH_ROWS_SEED).shuffle(order[:pool])
            kept = 0 if self.searches_each_split else self.protocol.search_rows
            np.random.default_rng(seed).shuffle(order[kept:])
        return np.split(order, [self.training_rows])

    def _search(
        self,
        name: str,
        candidates: SAEHyperModel,
        ranges: keras_tuner.HyperParameters,
        rows: np.ndarray,
    ) -> Settings:
        protocol = self.protocol
        speakers = None if protocol.reshuffle else rows // ROWS_A_SPEAKER
        validation_split = 0.0 if protocol.folds else 0.2
        return self.experiment.search(
            name,
            candidates,
            ranges,
            protocol.trials,
            self.x[rows],
            self.y[rows],
            epochs=protocol.epochs,
            batch_size=protocol.batch_size,
            groups=speakers,
            validation_split=validation_split,
        )


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--data", nargs="+", choices=PROTOCOLS, default=list(PROTOCOLS))
    arguments.add_argument("--models", nargs="+", choices=ARCHITECTURES, default=ARCHITECTURES)
    options = arguments.parse_args()
    experiment = Experiment("le_table", options.out, options.full)
    for name in options.data:
        protocol = PROTOCOLS[name].in_full() if options.full else PROTOCOLS[name]
        comparison = Comparison(experiment, name, protocol)
        for architecture in options.models:
            for network in ("sae", "nn"):
                comparison.run(architecture, network)


if __name__ == "__main__":
    main()
