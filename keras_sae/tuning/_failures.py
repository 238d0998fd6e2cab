"""Diverging trials: marked as failed, without ending the search or hiding a total failure.

Stock tuners offer a hypermodel no hook for this, so it works on the tuner that KerasTuner's own
callback carries.
"""

import math
from typing import Any

import keras
import keras_tuner

_DIVERGED = "The trial diverged"


def require_finite(logs: dict[str, Any]) -> None:
    for name in ("loss", "val_loss"):
        if not math.isfinite(logs.get(name, 0.0)):
            raise keras_tuner.errors.FailedTrialError(f"{_DIVERGED}: {name} is {logs[name]}.")


class FailOnDivergence(keras.callbacks.Callback):
    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        require_finite(logs)


def watch(tuner: keras_tuner.Tuner) -> None:
    oracle = tuner.oracle
    if not isinstance(oracle, keras_tuner.Oracle):  # a worker: the chief holds the oracle
        return
    if not isinstance(tuner.on_search_end, _SearchEnd):
        tuner.on_search_end = _SearchEnd(tuner)
    # KerasTuner gives up after a few failures in a row. That is for errors, not divergence.
    diverged = sum(_DIVERGED in (trial.message or "") for trial in oracle.trials.values())
    oracle.max_consecutive_failed_trials = tuner.on_search_end.failure_limit + diverged + 1


def require_success(oracle: keras_tuner.Oracle) -> None:
    trials = list(oracle.trials.values())
    if not any(trial.status == "COMPLETED" for trial in trials):
        cause = (trials[-1].message or "no score").strip().splitlines()[-1]
        raise RuntimeError(
            f"All {len(trials)} trials of the search failed. If they diverged, search lower "
            f"learning rates. The last one said: {cause}"
        )


class _SearchEnd:
    def __init__(self, tuner: keras_tuner.Tuner) -> None:
        self._original, self._oracle = tuner.on_search_end, tuner.oracle
        self.failure_limit = tuner.oracle.max_consecutive_failed_trials

    def __call__(self) -> None:
        self._original()
        require_success(self._oracle)
