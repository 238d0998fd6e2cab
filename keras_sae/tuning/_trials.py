"""A trial's callbacks, its checkpoint, and its score when it diverges."""

import math
from collections.abc import Sequence
from typing import Any

import keras
import keras_tuner

from keras_sae._backend import keras_compat
from keras_sae._backend.keras_compat import is_trial_checkpoint

DIVERGED = "diverged"
_TUNER_HOOKS = ("on_epoch_begin", "on_epoch_end", "on_batch_begin", "on_batch_end")


class Diverged(Exception):
    pass


def require_finite(logs: dict[str, Any]) -> None:
    if not all(math.isfinite(logs.get(name, 0.0)) for name in ("loss", "val_loss")):
        raise Diverged


class _StopOnDivergence(keras.callbacks.Callback):
    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        require_finite(logs)


def prepared(callbacks: Sequence[keras.callbacks.Callback]) -> list[keras.callbacks.Callback]:
    kept = [_StopOnDivergence()]
    for callback in callbacks:
        tuner = keras_compat.tuner_of(callback)
        if tuner and isinstance(tuner.oracle, keras_tuner.Oracle):  # a worker sees only its own
            keras_compat.after_search(tuner, require_success)
        # The tuner's idle batch hooks would force a return to Python after every step.
        if not tuner or any(_overrides(tuner, hook) for hook in _TUNER_HOOKS):
            kept.append(callback)
    return kept


def objectives(callbacks: Sequence[Any]) -> list[keras_tuner.Objective]:
    whole = [callback.objective for callback in filter(is_trial_checkpoint, callbacks)]
    return [part for objective in whole for part in getattr(objective, "objectives", [objective])]


def keep(model: keras.Model, scores: dict[str, float], callbacks: list[Any]) -> dict[str, float]:
    """Make the model, as it is now, the trial's checkpoint, with these scores."""
    require_finite(scores)
    for checkpoint in filter(is_trial_checkpoint, callbacks):
        checkpoint.set_model(model)
        checkpoint.on_epoch_end(0, scores)
    return scores


def worst_scores(callbacks: list[Any]) -> dict[str, float]:
    """A diverged trial's. Were it marked failed, Hyperband would promote fewer of the others.

    They stay near the scale of real scores where they can, for Bayesian optimisation's sake.
    """
    scores = {DIVERGED: 1.0}
    for objective in objectives(callbacks):
        known = [abs(t.score) for t in _finished(callbacks) if not t.metrics.exists(DIVERGED)]
        distance = max(1.0, 10 * max(known, default=0.0))
        is_max = objective.direction == "max"
        scores[objective.name] = -distance if is_max else distance if known else 1e30
    return scores


def require_success(oracle: keras_tuner.Oracle) -> None:
    trials = list(oracle.trials.values())
    if all(trial.status != "COMPLETED" or trial.metrics.exists(DIVERGED) for trial in trials):
        cause = (trials[-1].message or "it diverged").strip().splitlines()[-1]
        raise RuntimeError(
            f"All {len(trials)} trials of the search failed. If they diverged, search lower "
            f"learning rates. The last one said: {cause}"
        )


def _finished(callbacks: list[Any]) -> list[Any]:
    tuners = filter(None, map(keras_compat.tuner_of, callbacks))
    trials = [trial for tuner in tuners for trial in getattr(tuner.oracle, "trials", {}).values()]
    return [trial for trial in trials if trial.status == "COMPLETED"]


def _overrides(tuner: keras_tuner.Tuner, hook: str) -> bool:
    return getattr(type(tuner), hook) is not getattr(keras_tuner.Tuner, hook)
