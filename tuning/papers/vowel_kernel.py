"""The kernel SAE on Deterding's vowels, with a search of its own inside each reshuffled split."""

import keras_tuner
import numpy as np
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC

from keras_sae.tuning import SAEHyperModel
from tuning.common import (
    Data,
    Experiment,
    Settings,
    accuracy,
    all_rows,
    fit_with_decay,
    from_values,
    parser,
)

TRAINING_ROWS = 528
FIT: Settings = {"epochs": 50, "batch_size": 44}
_KERNEL: Settings = {
    "kind": "kernel",
    "num_classes": 11,
    "centers": TRAINING_ROWS,
    "centers_are_rows": True,
    "units": 64,
    "scaling": "global",  # the ten columns have one unit, so they get one scale, as in the SVM
    "contraction": 0,
}
# What is not searched, in the paper's form of the model and in the whitened one.
PAPER: Settings = {**_KERNEL, "noise": 0, "l2": 0}
WHITENED: Settings = {
    **_KERNEL,
    "whiten": True,
    "learning_rate": 0.01,
    "reconstruction_weight": 0.1,
    "dropout": 0,
}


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


class Comparison:
    """Test accuracies on a split, in percent, with the same size of search for every model."""

    def __init__(self, experiment: Experiment, trials: int, folds: int) -> None:
        self.experiment = experiment
        self.trials = trials
        self.folds = folds
        self.x, self.y = all_rows("vowel")

    def sae(
        self, name: str, hypermodel: SAEHyperModel, ranges: keras_tuner.HyperParameters, seed: int
    ) -> float:
        (x, y), test = self._split(seed)
        search = f"{name}_{seed}"
        values = self.experiment.search(search, hypermodel, ranges, self.trials, x, y, **FIT)
        model = from_values(hypermodel, values)
        fit_with_decay(model, x, y, **FIT)
        return accuracy(model, *test)

    def svm(self, seed: int) -> float:
        train, test = self._split(seed)
        widths = {"gamma": np.geomspace(0.1, 1.0, self.trials)}
        return 100 * GridSearchCV(SVC(C=10), widths, cv=self.folds).fit(*train).score(*test)

    def _split(self, seed: int) -> tuple[Data, Data]:
        order = np.random.default_rng(seed).permutation(len(self.x))
        train, test = np.split(order, [TRAINING_ROWS])
        return (self.x[train], self.y[train]), (self.x[test], self.y[test])


def main() -> None:
    options = parser(__doc__).parse_args()
    experiment = Experiment("vowel_kernel", options.out, options.full)
    if options.full:
        splits = range(20)
        comparison = Comparison(experiment, trials=30, folds=10)
    else:
        splits = range(10)
        comparison = Comparison(experiment, trials=4, folds=5)
    paper = SAEHyperModel(10, folds=comparison.folds, **PAPER)
    for seed in experiment.missing("accuracy", "split", splits):
        sae = comparison.sae("split", paper, space(), seed)
        experiment.record("accuracy", split=seed, sae=sae, svm=comparison.svm(seed))
    whitened = SAEHyperModel(10, folds=comparison.folds, **WHITENED)
    for seed in experiment.missing("whitened", "split", splits):
        sae = comparison.sae("whitened", whitened, whitened_space(), seed)
        experiment.record("whitened", split=seed, sae=sae)


if __name__ == "__main__":
    main()
