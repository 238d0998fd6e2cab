"""Schulz et al. (2013), Table 1: six ways to train on MNIST with 1,200 labels."""

from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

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
# Exponential, so that the schedule does not depend on when fine-tuning stops.
DECAY = keras.callbacks.LearningRateScheduler(lambda epoch, rate: rate * 0.975 if epoch else rate)


class Strategy(NamedTuple):
    pretraining: str | None
    contractive: bool  # the two-layer penalty, in both stages
    transformed: bool
    paper: tuple[float, float]  # test error and its deviation, in percent
    reconstruction_loss: str = "mse"


STRATEGIES = {
    "s": Strategy(None, False, False, (13.27, 1.47)),
    # With neither penalty nor shortcut, squared error saturates the tied tanh units.
    "u_s": Strategy("joint", False, False, (8.835, 0.33), "binary_crossentropy"),
    "2c": Strategy("layerwise", False, False, (8.77, 0.43), "binary_crossentropy"),
    "c_u_s": Strategy("joint", True, False, (8.989, 0.25)),
    "t_u_s": Strategy("joint", False, True, (9.132, 0.19)),
    "c_t_u_s": Strategy("joint", True, True, (8.695, 0.41)),
}


class Run:
    """One strategy. Its settings are found on draw 0, and its pretraining serves every draw."""

    def __init__(self, experiment: Experiment, name: str, full: bool = False) -> None:
        self.experiment, self.name, self.strategy = experiment, name, STRATEGIES[name]
        self.full = full
        self.trials, self.epochs = ((30, 30), (40, 200)) if full else ((3, 5), (8, 60))
        (self.x, self.y), self.test = datasets.load("mnist")
        self.fixed: Settings = {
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
        return self.experiment.settings(self.name, self._search)

    @cached_property
    def pretrained(self) -> list[np.ndarray] | None:
        """The search's best weights, or, where they are gone, the same pretraining again."""
        if not self.strategy.pretraining:
            return None
        values = self.settings["pretraining"]["values"]
        if not self._checkpoint.exists():
            keras.utils.set_random_seed(0)
            model, epochs = self._build(values), self.epochs[0]
            x = self.x[np.random.default_rng(0).permutation(len(self.x))[10000:]]
            fit: Settings = {
                "batch_size": BATCH_SIZE,
                "epochs": epochs,
                "callbacks": [linear_decay(epochs)],
            }
            if self.strategy.pretraining == "layerwise":
                rates = {name: values[name] for name in ("contraction", "learning_rate")}
                models.pretrain_layerwise(model, x, verbose=0, **rates, **fit)
            else:
                model.fit(x, verbose=0, **fit)
            self._keep(model)
        with np.load(self._checkpoint) as weights:
            return list(weights.values())

    def fine_tuned(self, draw: int, rows: np.ndarray | None = None) -> models.SupervisedAutoencoder:
        rows, model = self.labeled_rows(draw) if rows is None else rows, self._start(draw)
        model.fit(self.x[rows], self.y[rows], BATCH_SIZE, self.stopping_epoch, 0, [DECAY])
        return model

    @property
    def _checkpoint(self) -> Path:
        return self.experiment.scratch / f"{self.name}_pretrained.npz"

    def _keep(self, model: models.SupervisedAutoencoder) -> None:
        self._checkpoint.parent.mkdir(parents=True, exist_ok=True)
        np.savez(self._checkpoint, *model.get_weights())

    def _build(self, values: Settings, **options: Any) -> models.SupervisedAutoencoder:
        shape = self.settings["pretraining" if self.strategy.pretraining else "finetuning"][
            "values"
        ]
        rates = {
            name: values[name] for name in ("learning_rate", "contraction", "l2") if name in values
        }
        units = (shape["hidden_units"], 100)
        return models.two_layer_sae((28, 28), units=units, **rates, **self.fixed, **options)

    @cached_property
    def _fine_tuner(self) -> Restartable:
        values = self.settings["finetuning"]["values"]
        return Restartable(partial(self._build, values, reconstruction_weight=0.0))

    def _start(self, seed: int) -> models.SupervisedAutoencoder:
        model = self._fine_tuner.fresh(seed)
        if self.pretrained:
            head = model.head.get_weights()
            model.set_weights(self.pretrained)
            model.head.set_weights(head)
        return model

    @cached_property
    def stopping_epoch(self) -> int:
        """Early stopping on the mean of five folds: one fold's 240 labels are too noisy."""

        def find() -> Settings:
            rows, every, curves = self.labeled_rows(0), 5, []
            x, y = self.x[rows], self.y[rows]
            for train, held_out in StratifiedKFold(5, shuffle=True, random_state=0).split(x, y):
                history = self._start(0).fit(
                    x[train],
                    y[train],
                    BATCH_SIZE,
                    self.epochs[1] * 3 // 2,
                    verbose=0,
                    callbacks=[DECAY],
                    validation_data=(x[held_out], y[held_out]),
                    validation_batch_size=LABELS,
                    validation_freq=every,
                )
                curves.append(history.history["val_accuracy"])
            mean = np.mean(curves, axis=0)
            return {"epochs": every * (int(mean.argmax()) + 1), "curve": mean.round(4).tolist()}

        return self.experiment.settings(f"{self.name}_stopping", find)["epochs"]

    def _spaces(self) -> tuple[keras_tuner.HyperParameters, keras_tuner.HyperParameters]:
        pretraining, finetuning = keras_tuner.HyperParameters(), keras_tuner.HyperParameters()
        is_layerwise = self.strategy.pretraining == "layerwise"
        rates = (3e-3, 8e-3) if is_layerwise else (1e-3, 4e-3)
        pretraining.Float("learning_rate", *rates, sampling="log")
        rates = (8e-4, 2.5e-3) if self.strategy.transformed else (1.5e-3, 8e-3)
        # Without weight decay, the head would grow to undo the contraction of the code.
        decays = (2e-4, 2e-3) if self.strategy.contractive else (1e-6, 1e-3)
        finetuning.Float("learning_rate", *rates, sampling="log")
        finetuning.Float("l2", *decays, sampling="log")
        if is_layerwise:
            pretraining.Float("contraction", 0.3, 1.0, sampling="log")
        else:
            pretraining.Choice("l2", [1e-6, 1e-5])
        for space, strengths in ((pretraining, (40.0, 80.0)), (finetuning, (20.0, 100.0))):
            if self.strategy.contractive:
                space.Float("contraction", *strengths, sampling="log")
            elif "contraction" not in space:
                space.Fixed("contraction", 0.0)
        first = pretraining if self.strategy.pretraining else finetuning
        first.Choice("hidden_units", [250, 500, 1000] if self.full else [500])
        first.Fixed("units", 100)
        return pretraining, finetuning

    def _search(self) -> Settings:
        keras.utils.set_random_seed(0)
        folder, rows = self.experiment.scratch / self.name, self.labeled_rows(0)
        if not self.strategy.pretraining:
            hypermodel = SAEHyperModel(
                (28, 28), kind="two_layer", folds=5, reconstruction_weight=0.0, **self.fixed
            )
            tuner = keras_tuner.RandomSearch(
                hypermodel, "val_accuracy", self.trials[1], 1, self._spaces()[1], directory=folder
            )
            tuner.search(
                self.x[rows],
                self.y[rows],
                epochs=self.epochs[1],
                batch_size=BATCH_SIZE,
                callbacks=[DECAY],
                verbose=0,
            )
            return {"finetuning": best_of(tuner)}
        result = two_stage_search(
            self.x,
            datasets.hide_labels(self.y, LABELS, seed=0),
            directory=folder,
            layerwise=self.strategy.pretraining == "layerwise",
            trials=self.trials,
            epochs=self.epochs,
            hyperparameters=self._spaces(),
            callbacks=([linear_decay(self.epochs[0])], [DECAY]),
            batch_size=BATCH_SIZE,
            verbose=0,
            **self.fixed,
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
    experiment = Experiment("schulz_table", options.out, options.full)
    for name in options.strategies:
        run = Run(experiment, name, options.full)
        for draw in experiment.missing(name, "draw", range(DRAWS)):
            experiment.record(
                name, draw=draw, error=100 - accuracy(run.fine_tuned(draw), *run.test)
            )


if __name__ == "__main__":
    main()
