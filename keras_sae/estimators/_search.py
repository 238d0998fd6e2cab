"""A KerasTuner search for the settings of the ensemble's network."""

import tempfile
from typing import Any

import numpy as np
import pandas as pd

from keras_sae.estimators._network import BATCH_SIZE, DEFAULTS, EPOCHS, STEPS

_FOLDS = 3


def network(x: np.ndarray, y: np.ndarray, task: str, trials: int, seed: int) -> dict[str, Any]:
    """`x` has prepared rows, and `y` has None or NaN where there is no label."""
    import keras_tuner
    from tqdm.auto import tqdm

    from keras_sae.tuning import SAEHyperModel

    if task == "classification":
        y, classes = pd.factorize(y)
        output, objective = {"num_classes": len(classes)}, ("val_accuracy", "max")
    else:
        y = y.reshape(len(y), -1)
        y = (y - np.nanmean(y, 0)) / np.maximum(np.nanstd(y, 0), 1e-12)
        output, objective = {"num_targets": y.shape[1]}, ("val_prediction_loss", "min")
    space = keras_tuner.HyperParameters()
    space.Choice("learning_rate", [2e-3, DEFAULTS["learning_rate"], 1.5e-2])
    space.Choice("noise", [0.0, DEFAULTS["noise"], 0.5])
    space.Choice("radius", [0.1, DEFAULTS["radius"], 0.6])
    space.Choice("entropy", [0.0, 0.1, 0.3])
    space.Choice("reconstruction_weight", [0.1, 1.0, 10.0])
    fixed: dict[str, Any] = {name: DEFAULTS[name] for name in ("units", "neighbor_noise")}
    fixed |= {"scaling": None, **output}
    hypermodel = SAEHyperModel(x.shape[1], kind="semi_supervised", folds=_FOLDS, seed=seed, **fixed)
    with tempfile.TemporaryDirectory() as folder, tqdm(total=trials, desc="Searching") as bar:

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
    return {choice.name: best[choice.name] for choice in space.space}
