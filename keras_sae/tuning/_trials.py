"""A trial's arguments, its callbacks, its checkpoint, and its score when it diverges."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import keras
import keras_tuner
from keras.callbacks import Callback
from keras_tuner.engine.trial import Trial
from numpy.typing import ArrayLike

from keras_sae._backend import keras_compat
from keras_sae._utils.arguments import Logs
from keras_sae._utils.arrays import PerInput

Scores: TypeAlias = Logs | keras.callbacks.History  # KerasTuner takes either from a trial

_DIVERGED = "diverged"  # the metric that marks such a trial
_DIVERGED_FACTOR = 10  # a rule of thumb: its score's size, against that of the largest real one
_WORST_ERROR = 1e30  # finite, and worse than any real score that is still to come
_TUNER_HOOKS = ("on_epoch_begin", "on_epoch_end", "on_batch_begin", "on_batch_end")


class FitArguments(NamedTuple):
    """What one trial trains on, and how."""

    x: PerInput
    y: ArrayLike | None
    groups: ArrayLike | None
    callbacks: list[Callback]
    options: dict[str, Any]  # the other keywords of `model.fit`


class Diverged(Exception):
    """A trial's loss is NaN or infinite."""


class _StopOnDivergence(Callback):
    """Ends a trial whose loss is not finite."""

    def on_epoch_end(self, epoch: int, logs: Logs) -> None:
        _require_finite(logs)


def prepare_callbacks(callbacks: Sequence[Callback]) -> list[Callback]:
    """The callbacks to train with. It also has the search end in `require_success`."""
    kept = [_StopOnDivergence()]
    for callback in callbacks:
        tuner = keras_compat.tuner_of(callback)
        if tuner and isinstance(tuner.oracle, keras_tuner.Oracle):  # a worker sees only its own
            keras_compat.after_search(tuner, require_success)
        # The tuner's idle batch hooks would force a return to Python after every step.
        if not tuner or _has_own_hooks(tuner):
            kept.append(callback)
    return kept


def without_checkpoints(callbacks: Sequence[Callback]) -> list[Callback]:
    """For a trial of several fits, which calls `save_checkpoint` once at its end."""
    return [callback for callback in callbacks if not keras_compat.is_trial_checkpoint(callback)]


def objectives(callbacks: Sequence[Callback]) -> list[keras_tuner.Objective]:
    """The search's objective, or each part of a multiple one."""
    found: list[keras_tuner.Objective] = []
    for checkpoint in filter(keras_compat.is_trial_checkpoint, callbacks):
        found += getattr(checkpoint.objective, "objectives", [checkpoint.objective])
    return found


def save_checkpoint(model: keras.Model, scores: Logs, callbacks: Sequence[Callback]) -> None:
    """Make the model, in its present state, the trial's checkpoint, with these scores."""
    _require_finite(scores)
    for checkpoint in filter(keras_compat.is_trial_checkpoint, callbacks):
        checkpoint.set_model(model)
        checkpoint.on_epoch_end(0, scores)


def worst_scores(callbacks: Sequence[Callback]) -> Logs:
    """A diverged trial's. Were it marked failed, Hyperband would promote fewer of the others.

    They stay near the scale of real scores where they can, for Bayesian optimisation's sake.
    """
    sizes = [abs(trial.score) for trial in _trials_so_far(callbacks) if _has_succeeded(trial)]
    distance = max(1.0, _DIVERGED_FACTOR * max(sizes, default=0.0))
    scores = {_DIVERGED: 1.0}
    for objective in objectives(callbacks):
        if objective.direction == "max":
            scores[objective.name] = -distance
        elif sizes:
            scores[objective.name] = distance
        else:
            scores[objective.name] = _WORST_ERROR
    return scores


def _has_succeeded(trial: Trial) -> bool:
    return trial.status == "COMPLETED" and not trial.metrics.exists(_DIVERGED)


def require_success(oracle: keras_tuner.Oracle) -> None:
    """Raise if every trial failed or diverged. KerasTuner would return as if all were well."""
    trials = list(oracle.trials.values())
    if any(map(_has_succeeded, trials)):
        return
    message = trials[-1].message or "it diverged"
    cause = message.strip().splitlines()[-1]
    raise RuntimeError(
        f"All {len(trials)} trials of the search failed. If they diverged, search lower "
        f"learning rates. The last one said: {cause}"
    )


def _require_finite(logs: Logs) -> None:
    if not all(math.isfinite(logs.get(name, 0.0)) for name in ("loss", "val_loss")):
        raise Diverged


def _trials_so_far(callbacks: Sequence[Callback]) -> list[Trial]:
    trials: list[Trial] = []
    for tuner in map(keras_compat.tuner_of, callbacks):
        if tuner:
            trials += getattr(tuner.oracle, "trials", {}).values()  # a worker's oracle has none
    return trials


def _has_own_hooks(tuner: keras_tuner.Tuner) -> bool:
    """Whether its class overrides one of the hooks that KerasTuner calls during a fit."""
    return any(
        getattr(type(tuner), hook) is not getattr(keras_tuner.Tuner, hook) for hook in _TUNER_HOOKS
    )
