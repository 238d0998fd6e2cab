"""A KerasTuner search for the settings of the ensemble's network."""

import tempfile
from collections.abc import Mapping
from typing import Any

import keras_tuner
from tqdm.auto import tqdm

from keras_sae.estimators._members.network import BATCH_SIZE, DEFAULTS, EPOCHS, STEPS
from keras_sae.estimators._training_set import TrainingSet
from keras_sae.tuning import SAEHyperModel

_FOLDS = 3
_SPACE = {
    "learning_rate": [2e-3, DEFAULTS["learning_rate"], 1.5e-2],
    "noise": [0.0, DEFAULTS["noise"], 0.5],
    "radius": [0.1, DEFAULTS["radius"], 0.6],
    "entropy": [0.0, 0.1, 0.3],
    "reconstruction_weight": [0.1, 1.0, 10.0],
}


class _SearchWithProgress(keras_tuner.RandomSearch):
    """Moves a progress bar, in place of KerasTuner's long report of each trial."""

    def __init__(self, progress: tqdm, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._progress = progress

    def on_trial_end(self, trial: keras_tuner.engine.trial.Trial) -> None:
        super().on_trial_end(trial)
        self._progress.update()


def best_options(
    training: TrainingSet, given: Mapping[str, Any], trials: int, seed: int, verbose: bool
) -> dict[str, float]:
    """The best values of the network's settings that are not `given`."""
    task = training.task
    labels = task.keras_labels(len(training.x), training.labeled, task.y)
    space = keras_tuner.HyperParameters()
    for name, values in _SPACE.items():
        space.Choice(name, values)

    with (
        tempfile.TemporaryDirectory() as folder,
        tqdm(total=trials, desc="Searching", disable=not verbose) as progress,
    ):
        tuner = _SearchWithProgress(
            progress,
            hypermodel=_hypermodel(training, given, seed),
            objective=keras_tuner.Objective(*task.search_objective),
            max_trials=trials,
            seed=seed + 1,  # KerasTuner takes 0 for no seed
            hyperparameters=space,
            tune_new_entries=False,
            directory=folder,
        )
        tuner.search(
            training.x,
            labels,
            batch_size=BATCH_SIZE,
            epochs=EPOCHS,
            steps_per_epoch=STEPS // EPOCHS,
            verbose=0,
        )
        best = tuner.get_best_hyperparameters()[0]
    return {name: best[name] for name in _SPACE if name not in given}


def _hypermodel(training: TrainingSet, given: Mapping[str, Any], seed: int) -> SAEHyperModel:
    fixed = {
        "units": DEFAULTS["units"],
        "neighbor_noise": DEFAULTS["neighbor_noise"],
        **given,
        "scaling": None,
        **training.task.head_size,
    }
    width = training.x.shape[1]
    return SAEHyperModel(width, kind="semi_supervised", folds=_FOLDS, seed=seed, **fixed)
