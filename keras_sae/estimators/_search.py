"""A KerasTuner search for the settings of the ensemble's network."""

import tempfile
from collections.abc import Mapping
from typing import Any

import keras_tuner

from keras_sae._utils.progress import Bar
from keras_sae.estimators._members.network import EPOCHS, STEPS
from keras_sae.estimators._strategies import SearchProblem
from keras_sae.estimators._tasks import Task
from keras_sae.tuning import SAEHyperModel

_FOLDS = 3


class _SearchWithProgress(keras_tuner.RandomSearch):
    """Moves a progress bar, in place of KerasTuner's long report of each trial."""

    def __init__(self, progress: Bar, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._progress = progress

    def on_trial_end(self, trial: keras_tuner.engine.trial.Trial) -> None:
        super().on_trial_end(trial)
        self._progress.advance()


def best_options(
    problem: SearchProblem,
    task: Task,
    given: Mapping[str, Any],
    trials: int,
    seed: int,
    verbose: bool,
) -> dict[str, float]:
    """The best values of the network's settings that are not `given`."""
    choices = _choices(problem.defaults)
    space = keras_tuner.HyperParameters()
    for name, values in choices.items():
        space.Choice(name, values)
    fixed = {name: value for name, value in problem.defaults.items() if name not in choices}
    fixed |= {**given, "scaling": None, **task.head_size}
    folds = None if problem.validation else _FOLDS
    width = problem.x.shape[1]
    hypermodel = SAEHyperModel(width, kind="semi_supervised", folds=folds, seed=seed, **fixed)

    with (
        tempfile.TemporaryDirectory() as folder,
        Bar("Searching", trials, verbose) as progress,
    ):
        tuner = _SearchWithProgress(
            progress,
            hypermodel=hypermodel,
            objective=keras_tuner.Objective(*task.search_objective),
            max_trials=trials,
            seed=seed + 1,  # KerasTuner takes 0 for no seed
            hyperparameters=space,
            tune_new_entries=False,
            directory=folder,
        )
        tuner.search(
            problem.x,
            problem.labels,
            validation_data=problem.validation,
            batch_size=problem.batch_size,
            epochs=EPOCHS,
            steps_per_epoch=STEPS // EPOCHS,
            verbose=0,
        )
        best = tuner.get_best_hyperparameters()[0]
    return {name: best[name] for name in choices if name not in given}


def _choices(defaults: Mapping[str, Any]) -> dict[str, list[float]]:
    return {
        "learning_rate": [2e-3, defaults["learning_rate"], 1.5e-2],
        "noise": [0.0, defaults["noise"], 0.5],
        "radius": [0.1, defaults["radius"], 0.6],
        "entropy": [0.0, 0.1, 0.3],
        "reconstruction_weight": [0.1, 1.0, 10.0],
    }
