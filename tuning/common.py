"""What every experiment needs: resumable results, a stored search, and cheap repeated fits."""

import argparse
import csv
import json
import math
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import keras
import keras_tuner
import numpy as np
from numpy.typing import ArrayLike

from keras_sae import datasets
from keras_sae.models import SupervisedAutoencoder
from keras_sae.tuning import SAEHyperModel

ROOT = Path(__file__).resolve().parent.parent
RESULTS = ROOT / "tuning" / "results"

Settings = dict[str, Any]  # keyword arguments, or the content of a JSON file
Data = tuple[np.ndarray, np.ndarray]  # rows and their labels
Scores = dict[str, float]  # a run's results, by the name of their column

# With these, `semi_supervised_sae` uses its unlabeled rows only to reconstruct them, or not at all.
RECONSTRUCTION_ONLY: Settings = {
    "adversarial": 0.0,
    "entropy": 0.0,
    "balance": 0.0,
    "neighbor_noise": 0.0,
}
LABELS_ONLY: Settings = {**RECONSTRUCTION_ONLY, "reconstruction_weight": 0.0}

_ROWS_AT_ONCE = 1000  # bounds the memory of scoring
_CALIBRATION_BINS = 15


def parser(description: str | None) -> argparse.ArgumentParser:
    """A parser with the flags that all experiments have."""
    arguments = argparse.ArgumentParser(description=description)
    arguments.add_argument(
        "--out",
        type=Path,
        help="an empty folder, to start afresh; by default only missing committed results are run",
    )
    arguments.add_argument("--full", action="store_true", help="the paper's protocol (slow)")
    return arguments


class Experiment:
    """The files of one experiment. Whatever they already hold is not run again.

    Attributes:
        folder: Holds the results: CSV tables with a row for each run, and settings as JSON.
        scratch: Holds what is not committed, such as trials and weights.
    """

    def __init__(self, name: str, out: Path | None = None, full: bool = False) -> None:
        if full:
            name = f"{name}_full"
        self.folder = (out or RESULTS) / name
        self.scratch = (out or ROOT) / "runs" / name

    def rows(self, table: str) -> list[dict[str, str]]:
        path = self.folder / f"{table}.csv"
        if not path.exists():
            return []
        return list(csv.DictReader(path.read_text().splitlines()))

    def column(self, table: str, name: str, **where: str) -> np.ndarray:
        """A column's numbers, of the rows that have the cells in `where`."""
        rows = [row for row in self.rows(table) if where.items() <= row.items()]
        return np.array([float(row[name]) for row in rows])

    def missing(self, table: str, column: str, wanted: Iterable[int]) -> list[int]:
        """Those of the wanted draws, seeds or splits that the table lacks."""
        done = {int(row[column]) for row in self.rows(table)}
        return [value for value in wanted if value not in done]

    def record(self, table: str, **cells: float | str) -> None:
        """Add a row to a table."""
        row = {name: _rounded(value) for name, value in cells.items()}
        lines = [",".join(row)]
        lines += [",".join(old.values()) for old in self.rows(table)]
        lines.append(",".join(map(str, row.values())))
        self._write(f"{table}.csv", "\n".join(lines) + "\n")
        print(table, row, flush=True)

    def settings(self, name: str, find: Callable[[], Settings] | None = None) -> Settings:
        """The stored settings of this name. If there are none yet, `find` gives them."""
        path = self.folder / f"{name}.json"
        if find and not path.exists():
            self._write(path.name, json.dumps(find(), indent=1) + "\n")
        return json.loads(path.read_text())

    def search(
        self,
        name: str,
        hypermodel: SAEHyperModel,
        space: keras_tuner.HyperParameters,
        trials: int,
        x: np.ndarray,
        y: np.ndarray,
        **fit: Any,
    ) -> Settings:
        """The best values of a random search. One seed gives rival models the same draws."""

        def find() -> Settings:
            keras.utils.set_random_seed(0)
            tuner = keras_tuner.RandomSearch(
                hypermodel,
                "val_accuracy",
                max_trials=trials,
                hyperparameters=space,
                seed=1,
                directory=self.scratch,
                project_name=name,
            )
            tuner.search(x, y, callbacks=[linear_decay(fit["epochs"])], verbose=0, **fit)
            return best_of(tuner)

        return self.settings(name, find)["values"]

    def _write(self, name: str, text: str) -> None:
        """In one step, so that a stopped run leaves no half-written file."""
        self.folder.mkdir(parents=True, exist_ok=True)
        partial = self.folder / f".{name}"
        partial.write_text(text)
        partial.replace(self.folder / name)


def _rounded(cell: float | str) -> float | str:
    if isinstance(cell, float):
        return float(f"{cell:.6g}")
    return cell


def best_of(tuner: keras_tuner.Tuner) -> Settings:
    """What is stored of a finished search."""
    best = tuner.oracle.get_best_trials()[0]
    return {
        "values": best.hyperparameters.values,
        tuner.oracle.objective.name: round(best.score, 5),
        "trials": len(tuner.oracle.trials),
    }


def linear_decay(epochs: int) -> keras.callbacks.Callback:
    """Lowers the learning rate in equal steps, from its start to 1/epochs of that."""

    def schedule(epoch: int, rate: float) -> float:
        if epoch == 0:
            return rate
        return rate * (epochs - epoch) / (epochs - epoch + 1)

    return keras.callbacks.LearningRateScheduler(schedule)


def fit_with_decay(
    model: keras.Model, x: np.ndarray, y: np.ndarray, *, epochs: int, **fit: Any
) -> None:
    """Train as the trials of `Experiment.search` do."""
    model.fit(x, y, epochs=epochs, callbacks=[linear_decay(epochs)], verbose=0, **fit)


class Restartable:
    """One compiled model that starts over on request, so that many runs compile only once."""

    def __init__(self, build: Callable[[], SupervisedAutoencoder]) -> None:
        self._build = build
        self._model = build()

    def fresh(self, seed: int) -> SupervisedAutoencoder:
        """The model, with the weights and optimizer state of one that is built from this seed."""
        keras.utils.set_random_seed(seed)
        blank = self._build()
        for variable, initial in zip(_state(self._model), _state(blank), strict=True):
            variable.assign(initial.numpy())
        return self._model


def _state(model: SupervisedAutoencoder) -> list[keras.Variable]:
    if not model.optimizer.built:
        model.optimizer.build(model.trainable_variables)
    return model.variables + model.optimizer.variables


def from_values(hypermodel: SAEHyperModel, values: Settings) -> SupervisedAutoencoder:
    """The model that these hyperparameter values describe."""
    space = keras_tuner.HyperParameters()
    for name, value in values.items():
        space.Fixed(name, value)
    return hypermodel.build(space)


def all_rows(name: str) -> Data:
    """A data set's training rows, and then its test rows."""
    (x, y), (x_test, y_test) = datasets.load(name)
    return np.concatenate([x, x_test]), np.concatenate([y, y_test])


def grey_cifar10() -> list[Data]:
    luma = np.array([0.299, 0.587, 0.114], "float32")
    return [((x @ luma).round().astype("uint8"), y) for x, y in datasets.load("cifar10")]


def percent_right(predicted: np.ndarray, y: np.ndarray) -> float:
    return 100 * float(np.mean(predicted == y))


def accuracy(model: SupervisedAutoencoder, x: np.ndarray, y: np.ndarray) -> float:
    """In percent."""
    parts = np.array_split(x, math.ceil(len(x) / _ROWS_AT_ONCE))
    scores = [keras.ops.convert_to_numpy(model.head(model.encode(part))) for part in parts]
    return percent_right(np.concatenate(scores).argmax(1), y)


def calibration_error(
    probabilities: np.ndarray, y: np.ndarray, weights: np.ndarray | None = None
) -> float:
    """The expected one, in points, over bins of equal width."""
    confidence = probabilities.max(1)
    is_right = probabilities.argmax(1) == y
    bins = np.minimum((_CALIBRATION_BINS * confidence).astype(int), _CALIBRATION_BINS - 1)
    if weights is None:
        weights = np.ones(len(y))
    gaps = np.bincount(bins, weights * (is_right - confidence))
    return 100 * float(np.abs(gaps).sum() / weights.sum())


def only_at(y: np.ndarray, rows: ArrayLike) -> np.ndarray:
    """The labels of these rows, and -1 for all others."""
    return np.where(np.isin(np.arange(len(y)), rows), y, -1)


def with_a_fifth_wrong(few: np.ndarray, classes: int, rng: np.random.Generator) -> np.ndarray:
    """These labels, with a random other class for a fifth of those that are not -1."""
    labeled = rng.permutation(np.flatnonzero(few >= 0))
    changed = labeled[: len(labeled) // 5]
    wrong = few.copy()
    wrong[changed] = (few[changed] + rng.integers(1, classes, len(changed))) % classes
    return wrong


def a_few_a_class(y: np.ndarray, count: int, draw: int) -> np.ndarray:
    """`count` random labels of each class, and -1 for all other rows."""
    order = np.random.default_rng(draw).permutation(len(y))
    kept = [order[y[order] == label][:count] for label in np.unique(y)]
    return only_at(y, np.concatenate(kept))
