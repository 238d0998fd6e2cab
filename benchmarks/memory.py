"""Memory and scale. Each case needs a process of its own, since it reads that process's peak."""

import resource
import sys
import tempfile
import time
from typing import Any

import psutil

from benchmarks.speed import fitting, images, table
from benchmarks.timing import Result
from keras_sae import models


def _peak_mb() -> int:
    unit = 1 if sys.platform == "darwin" else 1024
    return round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6)


def scale(rounds: int) -> Result:
    """A first fit, with its adapting, and a second, on MNIST's size and on ten times that."""
    fitting(models.dense_sae((28, 28), num_classes=10), *images(4096))()
    result: Result = {"runtime_mb": _peak_mb()}
    for rows in (60_000, 600_000):
        x, y = images(rows)
        fit = fitting(models.dense_sae((28, 28), num_classes=10), x, y)
        start = time.perf_counter()
        fit()
        first = time.perf_counter()
        fit()
        result[str(rows)] = {
            "first_fit": round(first - start, 2),
            "epoch": round(time.perf_counter() - first, 2),
            "data_mb": round(x.nbytes / 1e6),
            "peak_mb": _peak_mb(),
        }
        del x, fit
    return result


def search_memory_xla(rounds: int) -> Result:
    # Few trials, since each one adds memory that is never freed.
    return search_memory(rounds, jit_compile=True, trials=10)


def search_memory(rounds: int, jit_compile: bool | str = "auto", trials: int = 50) -> Result:
    """Resident megabytes after the first trial and every tenth."""
    import keras_tuner

    from keras_sae.tuning import SAEHyperModel

    sizes = []

    class Tuner(keras_tuner.RandomSearch):
        def on_trial_end(self, trial: Any) -> None:
            super().on_trial_end(trial)
            sizes.append(round(psutil.Process().memory_info().rss / 1e6))

    with tempfile.TemporaryDirectory() as folder:
        hypermodel = SAEHyperModel(10, num_classes=11, folds=2, jit_compile=jit_compile)
        Tuner(hypermodel, "val_accuracy", trials, 1, directory=folder).search(*table(), verbose=0)
    return {str(trial): sizes[trial - 1] for trial in (1, *range(10, trials + 1, 10))}
