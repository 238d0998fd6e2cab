"""Memory and scale. Each case needs a process of its own, since it reads that process's peak."""

import resource
import sys
import tempfile
import time

import keras
import psutil

from benchmarks.data import images, table
from benchmarks.timing import Result, fitting
from keras_sae import models


def _peak_mb() -> int:
    unit = 1 if sys.platform == "darwin" else 1024  # macOS counts bytes, and Linux kibibytes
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


def _resident_mb() -> int:
    return round(psutil.Process().memory_info().rss / 1e6)


def _at_marks(sizes: list[int]) -> Result:
    """The sizes after a few of the hundred fits or trials."""
    return {str(count): sizes[count - 1] for count in (1, 10, 25, 50, 100)}


def fit_memory(rounds: int) -> Result:
    """Resident megabytes over 100 fits of an estimator, on 60 rows of 5 columns."""
    from keras_sae.estimators import SAEClassifier

    x, y = table(60)
    sizes = []
    for _ in range(100):
        SAEClassifier().fit_transform(x[:, :5], y % 3)
        sizes.append(_resident_mb())
    return _at_marks(sizes)


def search_memory(rounds: int) -> Result:
    """Resident megabytes over 100 trials, each planned long enough to be worth XLA."""
    import keras_tuner

    from keras_sae.tuning import SAEHyperModel

    sizes = []

    class Tuner(keras_tuner.RandomSearch):
        def on_trial_end(self, trial: keras_tuner.engine.trial.Trial) -> None:
            super().on_trial_end(trial)
            sizes.append(_resident_mb())

    # Stopping early spares the benchmark those steps, which take no memory.
    stop = keras.callbacks.EarlyStopping("loss", min_delta=1e9, patience=1)
    with tempfile.TemporaryDirectory() as folder:
        hypermodel = SAEHyperModel(10, num_classes=11)
        tuner = Tuner(hypermodel, "val_accuracy", max_trials=100, seed=1, directory=folder)
        tuner.search(*table(), epochs=1000, validation_split=0.2, callbacks=[stop], verbose=0)
    return _at_marks(sizes)
