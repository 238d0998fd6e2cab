"""Schulz et al. (2013), Table 1: six ways to train on MNIST with 1,200 labels."""

from functools import cached_property, partial
from typing import Any, Literal, NamedTuple

import keras
import keras_tuner
import numpy as np
from sklearn.model_selection import StratifiedKFold

from keras_sae import datasets, models
from keras_sae.tuning import SAEHyperModel, two_stage_search
from tuning.common import Experiment, Restartable, Settings, accuracy, best_of, linear_decay, parser

LABELS = 1200
DRAWS = 10
BATCH_SIZE = 120
CODE_UNITS = 100
_HELD_OUT_ROWS = 10_000  # which pretraining does not see
_VALIDATION_FREQ = 5  # the stopping epoch is a multiple of this


def _exponential_decay(epoch: int, rate: float) -> float:
    return rate * 0.975 if epoch else rate


# Exponential, so that the schedule does not depend on when fine-tuning stops.
DECAY = keras.callbacks.LearningRateScheduler(_exponential_decay)


class Strategy(NamedTuple):
    """A row of the table."""

    paper: tuple[float, float]  # test error and its deviation, in percent
    pretraining: Literal["joint", "layerwise"] | None = None
    contractive: bool = False  # the two-layer penalty, in both stages
    transformed: bool = False
    reconstruction_loss: str = "mse"


STRATEGIES = {
    "s": Strategy((13.27, 1.47)),
    # With neither penalty nor shortcut, squared error saturates the tied tanh units.
    "u_s": Strategy((8.835, 0.33), "joint", reconstruction_loss="binary_crossentropy"),
    "2c": Strategy((8.77, 0.43), "layerwise", reconstruction_loss="binary_crossentropy"),
    "c_u_s": Strategy((8.989, 0.25), "joint", contractive=True),
    "t_u_s": Strategy((9.132, 0.19), "joint", transformed=True),
    "c_t_u_s": Strategy((8.695, 0.41), "joint", contractive=True, transformed=True),
}


class Protocol(NamedTuple):
    """The size of a search. Pairs are (pretraining, fine-tuning)."""

    trials: tuple[int, int]
    epochs: tuple[int, int]
    hidden_units: list[int]


SHORT = Protocol(trials=(3, 5), epochs=(8, 60), hidden_units=[500])
FULL = Protocol(trials=(30, 30), epochs=(40, 200), hidden_units=[250, 500, 1000])


def title(name: str) -> str:
    """A strategy's name in the paper."""
    return name.upper().replace("_", "+")


def pretraining_space(strategy: Strategy) -> keras_tuner.HyperParameters:
    hp = keras_tuner.HyperParameters()
    if strategy.pretraining == "layerwise":
        hp.Float("learning_rate", 3e-3, 8e-3, sampling="log")
        hp.Float("contraction", 0.3, 1.0, sampling="log")
        return hp
    hp.Float("learning_rate", 1e-3, 4e-3, sampling="log")
    hp.Choice("l2", [1e-6, 1e-5])
    if strategy.contractive:
        hp.Float("contraction", 40.0, 80.0, sampling="log")
    else:
        hp.Fixed("contraction", 0.0)
    return hp


def finetuning_space(strategy: Strategy) -> keras_tuner.HyperParameters:
    hp = keras_tuner.HyperParameters()
    rates = (8e-4, 2.5e-3) if strategy.transformed else (1.5e-3, 8e-3)
    hp.Float("learning_rate", *rates, sampling="log")
    if strategy.contractive:
        # Without weight decay, the head would grow to undo the contraction of the code.
        hp.Float("l2", 2e-4, 2e-3, sampling="log")
        hp.Float("contraction", 20.0, 100.0, sampling="log")
    else:
        hp.Float("l2", 1e-6, 1e-3, sampling="log")
        hp.Fixed("contraction", 0.0)
    return hp


class Run:
    """One strategy. Its settings are found on draw 0, and its pretraining serves every draw."""

    def __init__(self, experiment: Experiment, name: str, protocol: Protocol = SHORT) -> None:
        self.experiment = experiment
        self.name = name
        self.strategy = STRATEGIES[name]
        self.protocol = protocol
        self.pretraining_epochs, self.finetuning_epochs = protocol.epochs
        (self.x, self.y), self.test = datasets.load("mnist")
        self._checkpoint = experiment.scratch / f"{name}_pretrained.npz"
        self._fixed: Settings = {
            "num_classes": 10,
            "transformed": self.strategy.transformed,
            "reconstruction_loss": self.strategy.reconstruction_loss,
            "noise": 0.0,
            "dropout": 0.0,
        }

    def labeled_rows(self, draw: int) -> np.ndarray:
        return np.flatnonzero(datasets.hide_labels(self.y, LABELS, seed=draw) >= 0)

    @cached_property
    def settings(self) -> Settings:
        """The outcome of each stage's search."""
        search = self._search_both_stages if self.strategy.pretraining else self._search_finetuning
        return self.experiment.settings(self.name, search)

    @cached_property
    def stopping_epoch(self) -> int:
        return self.experiment.settings(f"{self.name}_stopping", self._find_stopping)["epochs"]

    def fine_tuned(self, draw: int, rows: np.ndarray | None = None) -> models.SupervisedAutoencoder:
        """The finished model, from the draw's labels or from those of `rows`."""
        if rows is None:
            rows = self.labeled_rows(draw)
        model = self._start(draw)
        model.fit(
            self.x[rows],
            self.y[rows],
            batch_size=BATCH_SIZE,
            epochs=self.stopping_epoch,
            callbacks=[DECAY],
            verbose=0,
        )
        return model

    def _start(self, seed: int) -> models.SupervisedAutoencoder:
        """A model that is ready for fine-tuning, with a fresh head."""
        model = self._fine_tuner.fresh(seed)
        if self.strategy.pretraining:
            pretrained = self._pretrained_weights
            head = model.head.get_weights()
            model.set_weights(pretrained)
            model.head.set_weights(head)
        return model

    @cached_property
    def _fine_tuner(self) -> Restartable:
        values = self.settings["finetuning"]["values"]
        return Restartable(partial(self._build, values, reconstruction_weight=0.0))

    def _build(self, values: Settings, **options: Any) -> models.SupervisedAutoencoder:
        first_stage = "pretraining" if self.strategy.pretraining else "finetuning"
        units = (self.settings[first_stage]["values"]["hidden_units"], CODE_UNITS)
        for name in ("learning_rate", "contraction", "l2"):
            if name in values:
                options[name] = values[name]
        return models.two_layer_sae((28, 28), units=units, **self._fixed, **options)

    @cached_property
    def _pretrained_weights(self) -> list[np.ndarray]:
        """The search's best weights, or, where they are gone, the same pretraining again."""
        values = self.settings["pretraining"]["values"]
        if not self._checkpoint.exists():
            self._keep(self._pretrain(values))
        with np.load(self._checkpoint) as weights:
            return list(weights.values())

    def _pretrain(self, values: Settings) -> models.SupervisedAutoencoder:
        keras.utils.set_random_seed(0)
        model = self._build(values)
        x = self.x[np.random.default_rng(0).permutation(len(self.x))[_HELD_OUT_ROWS:]]
        fit: Settings = {
            "batch_size": BATCH_SIZE,
            "epochs": self.pretraining_epochs,
            "callbacks": [linear_decay(self.pretraining_epochs)],
            "verbose": 0,
        }
        if self.strategy.pretraining == "layerwise":
            contraction = values["contraction"]
            rate = values["learning_rate"]
            models.pretrain_layerwise(model, x, contraction=contraction, learning_rate=rate, **fit)
        else:
            model.fit(x, **fit)
        return model

    def _keep(self, model: models.SupervisedAutoencoder) -> None:
        self._checkpoint.parent.mkdir(parents=True, exist_ok=True)
        np.savez(self._checkpoint, *model.get_weights())

    def _find_stopping(self) -> Settings:
        """Early stopping on the mean of five folds: one fold's 240 labels are too noisy."""
        rows = self.labeled_rows(0)
        x = self.x[rows]
        y = self.y[rows]
        curves = []
        for train, held_out in StratifiedKFold(5, shuffle=True, random_state=0).split(x, y):
            fit = self._start(0).fit(
                x[train],
                y[train],
                batch_size=BATCH_SIZE,
                epochs=self.finetuning_epochs * 3 // 2,
                verbose=0,
                callbacks=[DECAY],
                validation_data=(x[held_out], y[held_out]),
                validation_batch_size=LABELS,
                validation_freq=_VALIDATION_FREQ,
            )
            curves.append(fit.history["val_accuracy"])
        mean = np.mean(curves, axis=0)
        epochs = _VALIDATION_FREQ * (int(mean.argmax()) + 1)
        return {"epochs": epochs, "curve": mean.round(4).tolist()}

    def _with_widths(self, space: keras_tuner.HyperParameters) -> keras_tuner.HyperParameters:
        """A strategy's first stage settles the widths too."""
        space.Choice("hidden_units", self.protocol.hidden_units)
        space.Fixed("units", CODE_UNITS)
        return space

    def _search_finetuning(self) -> Settings:
        keras.utils.set_random_seed(0)
        rows = self.labeled_rows(0)
        hypermodel = SAEHyperModel(
            (28, 28), kind="two_layer", folds=5, reconstruction_weight=0.0, **self._fixed
        )
        tuner = keras_tuner.RandomSearch(
            hypermodel,
            "val_accuracy",
            max_trials=self.protocol.trials[1],
            seed=1,
            hyperparameters=self._with_widths(finetuning_space(self.strategy)),
            directory=self.experiment.scratch / self.name,
        )
        tuner.search(
            self.x[rows],
            self.y[rows],
            epochs=self.finetuning_epochs,
            batch_size=BATCH_SIZE,
            callbacks=[DECAY],
            verbose=0,
        )
        return {"finetuning": best_of(tuner)}

    def _search_both_stages(self) -> Settings:
        keras.utils.set_random_seed(0)
        pretraining = self._with_widths(pretraining_space(self.strategy))
        result = two_stage_search(
            self.x,
            datasets.hide_labels(self.y, LABELS, seed=0),
            directory=self.experiment.scratch / self.name,
            layerwise=self.strategy.pretraining == "layerwise",
            trials=self.protocol.trials,
            epochs=self.protocol.epochs,
            hyperparameters=(pretraining, finetuning_space(self.strategy)),
            callbacks=([linear_decay(self.pretraining_epochs)], [DECAY]),
            batch_size=BATCH_SIZE,
            verbose=0,
            **self._fixed,
        )
        self._keep(result.pretrained)
        return {
            "pretraining": best_of(result.pretraining),
            "finetuning": best_of(result.finetuning),
        }


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--strategies", nargs="+", choices=STRATEGIES, default=list(STRATEGIES))
    options = arguments.parse_args()
    protocol = FULL if options.full else SHORT
    experiment = Experiment("schulz_table", options.out, options.full)
    for name in options.strategies:
        run = Run(experiment, name, protocol)
        for draw in experiment.missing(name, "draw", range(DRAWS)):
            error = 100 - accuracy(run.fine_tuned(draw), *run.test)
            experiment.record(name, draw=draw, error=error)


if __name__ == "__main__":
    main()
