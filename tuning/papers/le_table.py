"""Le et al. (2018), Table 1: each supervised autoencoder against its plain twin."""

from functools import partial
from typing import Any, NamedTuple

import keras_tuner
import numpy as np
from sklearn.model_selection import GroupKFold

from keras_sae import datasets
from keras_sae.models import SupervisedAutoencoder
from keras_sae.tuning import SAEHyperModel
from tuning.common import Experiment, Restartable, accuracy, from_values, linear_decay, parser

ARCHITECTURES = ("linear", "sigmoid", "relu", "kernel")
ROWS_A_SPEAKER = 66
PAPER = {  # test accuracy of the SAE and of the plain network
    data: dict(zip(ARCHITECTURES, pairs, strict=True))
    for data, pairs in {
        "vowel": [(54.98, 52.50), (90.67, 87.00), (85.47, 72.29), (92.52, 74.85)],
        "susy": [(76.48, 76.41), (77.79, 76.90), (71.99, 65.27), (77.27, 77.38)],
        "mnist": [(92.20, 91.20), (94.50, 92.50), (98.00, 97.30), (96.70, 95.50)],
    }.items()
}


class Protocol(NamedTuple):
    data: str
    splits: int
    search_rows: int  # these are training rows in every split, so no search sees a test row
    folds: Any  # None holds out the last fifth of the search rows
    trials: int
    epochs: int
    batch_size: int
    units: dict[str, list[int]]
    centers: int
    learning_rates: tuple[float, float]
    reshuffle: bool = True


def _widths(linear: int, hidden: list[int], kernel: int) -> dict[str, list[int]]:
    return {"linear": [linear], "sigmoid": hidden, "relu": hidden, "kernel": [kernel]}


_VOWEL = Protocol("vowel", 20, 352, 4, 8, 120, 44, _widths(9, [100, 200], 64), 528, (4e-3, 6e-2))
PROTOCOLS = {
    "vowel": _VOWEL,
    "vowel_speakers": _VOWEL._replace(search_rows=528, folds=GroupKFold(4), reshuffle=False),
    "susy": Protocol("susy", 20, 5000, 3, 6, 20, 125, _widths(7, [32, 128], 20), 200, (2e-3, 4e-2)),
    "mnist": Protocol(
        "mnist",
        5,
        15000,
        None,
        5,
        10,
        250,
        {**_widths(64, [512], 64), "sigmoid": [256]},
        1500,
        (1e-3, 8e-3),
    ),
}


def hypermodel(
    protocol: Protocol, architecture: str, x: np.ndarray, y: np.ndarray
) -> SAEHyperModel:
    shape = (
        {"kind": "kernel", "centers": protocol.centers}
        if architecture == "kernel"
        else {"activation": architecture}
    )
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
    if protocol.data == "vowel":  # its columns share a unit, so one scale for all is an option
        hp.Choice("scaling", ["columns", "global"])
    if architecture == "kernel":
        hp.Float("bandwidth", 0.5, 2.0 if protocol.data == "susy" else 1.2, sampling="log")
    else:
        hp.Fixed("depth", 1)
    if network == "sae":
        hp.Float("reconstruction_weight", 0.03, 3.0, sampling="log")
    else:
        hp.Fixed("reconstruction_weight", 0.0)
    return hp


def split(protocol: Protocol, rows: int, training_rows: int, seed: int) -> list[np.ndarray]:
    """Training rows, with the search rows first, and test rows."""
    order = np.arange(rows)
    if protocol.reshuffle:
        # The search rows come from the published training set, which the zoo's models use too.
        np.random.default_rng(1000).shuffle(order[:training_rows])
        kept = protocol.search_rows if protocol.search_rows < training_rows else 0
        if protocol.data == "vowel":  # that set has 8 of the 15 speakers
            order = np.random.default_rng(1000).permutation(rows)
        np.random.default_rng(seed).shuffle(order[kept:])
    return np.split(order, [training_rows])


def fit(model: SupervisedAutoencoder, protocol: Protocol, x: np.ndarray, y: np.ndarray) -> None:
    decay = linear_decay(protocol.epochs)
    model.fit(x, y, protocol.batch_size, protocol.epochs, verbose=0, callbacks=[decay])


def run(experiment: Experiment, name: str, protocol: Protocol, architectures: list[str]) -> None:
    (x, y), (x_test, y_test) = datasets.load(protocol.data)
    training_rows, x, y = len(x), np.concatenate([x, x_test]), np.concatenate([y, y_test])
    searches_each_split = protocol.reshuffle and protocol.search_rows >= training_rows
    for architecture in architectures:
        for network in ("sae", "nn"):
            table, models = f"{name}_{architecture}_{network}", {}
            candidates = hypermodel(protocol, architecture, x, y)
            for seed in experiment.missing(table, "split", range(protocol.splits)):
                train, test = split(protocol, len(x), training_rows, seed)
                search = f"{table}_{seed}" if searches_each_split else table
                if search not in models:
                    rows = train[: protocol.search_rows]
                    values = experiment.search(
                        search,
                        candidates,
                        space(protocol, architecture, network),
                        protocol.trials,
                        x[rows],
                        y[rows],
                        epochs=protocol.epochs,
                        batch_size=protocol.batch_size,
                        groups=None if protocol.reshuffle else rows // ROWS_A_SPEAKER,
                        validation_split=0.0 if protocol.folds else 0.2,
                    )
                    models = {search: Restartable(partial(from_values, candidates, values))}
                model = models[search].fresh(seed)
                fit(model, protocol, x[train], y[train])
                scores = (accuracy(model, x[rows], y[rows]) for rows in (train, test))
                experiment.record(table, split=seed, train=next(scores), test=next(scores))


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--data", nargs="+", choices=PROTOCOLS, default=list(PROTOCOLS))
    arguments.add_argument("--models", nargs="+", choices=ARCHITECTURES, default=ARCHITECTURES)
    options = arguments.parse_args()
    experiment = Experiment("le_table", options.out, options.full)
    for name in options.data:
        protocol = PROTOCOLS[name]
        if options.full:  # a ten-fold search on all the training rows of each of 20 splits
            folds = 10 if protocol.reshuffle else GroupKFold(8)
            protocol = protocol._replace(splits=20, search_rows=10**9, folds=folds, trials=30)
        run(experiment, name, protocol, options.models)


if __name__ == "__main__":
    main()
