"""A KerasTuner search for the settings of the ensemble's network."""

import tempfile
from typing import Any

import numpy as np

from keras_sae.estimators._ensemble import Data
from keras_sae.estimators._network import BATCH_SIZE, DEFAULTS, EPOCHS, STEPS

_FOLDS = 3


def network(
    data: Data, given: dict[str, Any], trials: int, seed: int, verbose: bool
) -> dict[str, Any]:
    """The best values of the settings that are not `given`."""
    import keras_tuner
    from tqdm.auto import tqdm

    from keras_sae.tuning import SAEHyperModel

    x, y = data.x, np.full((len(data.x), 1 if data.classifies else data.y.shape[1]), np.nan)
    if data.classifies:
        y[data.labeled, 0] = data.y.argmax(1)
        output, objective = {"num_classes": data.y.shape[1]}, ("val_accuracy", "max")
    else:
        y[data.labeled] = data.y / np.maximum(data.y.std(0), 1e-12)
        output, objective = {"num_targets": y.shape[1]}, ("val_prediction_loss", "min")
    space = keras_tuner.HyperParameters()
    space.Choice("learning_rate", [2e-3, DEFAULTS["learning_rate"], 1.5e-2])
    space.Choice("noise", [0.0, DEFAULTS["noise"], 0.5])
    space.Choice("radius", [0.1, DEFAULTS["radius"], 0.6])
    space.Choice("entropy", [0.0, 0.1, 0.3])
    space.Choice("reconstruction_weight", [0.1, 1.0, 10.0])
    fixed: dict[str, Any] = {name: DEFAULTS[name] for name in ("units", "neighbor_noise")}
    fixed |= {**given, "scaling": None, **output}
    hypermodel = SAEHyperModel(x.shape[1], kind="semi_supervised", folds=_FOLDS, seed=seed, **fixed)
    with (
        tempfile.TemporaryDirectory() as folder,
        tqdm(total=trials, desc="Searching", disable=not verbose) as bar,
    ):

        class Search(keras_tuner.RandomSearch):
            def on_trial_end(self, trial: Any) -> None:
                super().on_trial_end(trial)
                bar.update()

        tuner = Search(
            hypermodel,
            keras_tuner.Objective(*objective),
            trials,
            seed=seed + 1,  # KerasTuner takes 0 for no seed
            hyperparameters=space,
            tune_new_entries=False,
            directory=folder,
        )
        steps = {"epochs": EPOCHS, "steps_per_epoch": STEPS // EPOCHS, "batch_size": BATCH_SIZE}
        tuner.search(x, y, verbose=0, **steps)
        best = tuner.get_best_hyperparameters()[0]
    return {choice.name: best[choice.name] for choice in space.space if choice.name not in given}
