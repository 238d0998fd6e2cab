"""The kernel SAE on Deterding's vowels, with a search of its own inside each reshuffled split."""

from typing import Any

import keras_tuner
import numpy as np
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC

from keras_sae import datasets
from keras_sae.tuning import SAEHyperModel
from tuning.common import Experiment, Settings, accuracy, from_values, linear_decay, parser

FIT: Settings = {"epochs": 50, "batch_size": 44}


def space() -> keras_tuner.HyperParameters:
    hp = keras_tuner.HyperParameters()
    hp.Float("bandwidth", 0.55, 1.0, sampling="log")
    hp.Float("learning_rate", 3e-3, 2e-2, sampling="log")
    hp.Float("reconstruction_weight", 1.0, 30.0, sampling="log")
    hp.Choice("dropout", [0.1, 0.2, 0.3])
    return hp


def whitened_space() -> keras_tuner.HyperParameters:
    hp = keras_tuner.HyperParameters()
    hp.Float("bandwidth", 0.45, 0.9, sampling="log")
    hp.Float("l2", 1e-3, 1e-2, sampling="log")
    hp.Choice("noise", [0.0, 0.5])
    return hp


def main() -> None:
    options = parser(__doc__).parse_args()
    splits, trials, folds = (20, 30, 10) if options.full else (10, 4, 5)
    experiment = Experiment("vowel_kernel", options.out, options.full)
    x, y = map(np.concatenate, zip(*datasets.load("vowel"), strict=True))

    def rows(seed: int) -> list[np.ndarray]:
        return np.split(np.random.default_rng(seed).permutation(len(x)), [528])

    def searched(name: str, hypermodel: SAEHyperModel, space: Any, train: np.ndarray) -> Any:
        data = x[train], y[train]
        model = from_values(
            hypermodel, experiment.search(name, hypermodel, space, trials, *data, **FIT)
        )
        model.fit(*data, callbacks=[linear_decay(FIT["epochs"])], verbose=0, **FIT)
        return model

    # The ten columns share a unit, so they get one scale, as they do in the SVM.
    fixed: Settings = {
        "centers": 528,
        "units": 64,
        "scaling": "global",
        "contraction": 0,
        "noise": 0,
        "l2": 0,
    }
    hypermodel = SAEHyperModel(10, num_classes=11, kind="kernel", folds=folds, **fixed)
    for seed in experiment.missing("accuracy", "split", range(splits)):
        train, test = rows(seed)
        model = searched(f"split_{seed}", hypermodel, space(), train)
        widths = {"gamma": np.geomspace(0.1, 1.0, trials)}
        svm = GridSearchCV(SVC(C=10), widths, cv=folds).fit(x[train], y[train])
        scores = {
            "sae": accuracy(model, x[test], y[test]),
            "svm": 100 * svm.score(x[test], y[test]),
        }
        experiment.record("accuracy", split=seed, **scores)
    fixed = {name: fixed[name] for name in fixed.keys() - {"noise", "l2"}}
    fixed |= {"whiten": True, "learning_rate": 0.01, "reconstruction_weight": 0.1, "dropout": 0}
    hypermodel = SAEHyperModel(10, num_classes=11, kind="kernel", folds=folds, **fixed)
    for seed in experiment.missing("whitened", "split", range(splits)):
        train, test = rows(seed)
        model = searched(f"whitened_{seed}", hypermodel, whitened_space(), train)
        experiment.record("whitened", split=seed, sae=accuracy(model, x[test], y[test]))


if __name__ == "__main__":
    main()
