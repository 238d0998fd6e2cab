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

from keras_sae import datasets
from keras_sae.models import SupervisedAutoencoder
from keras_sae.tuning import SAEHyperModel

ROOT = Path(__file__).resolve().parent.parent
RESULTS = ROOT / "tuning" / "results"
Settings = dict[str, Any]


def parser(description: str | None) -> argparse.ArgumentParser:
    arguments = argparse.ArgumentParser(description=description)
    arguments.add_argument(
        "--out",
        type=Path,
        help="an empty folder, to start afresh; by default only missing committed results are run",
    )
    arguments.add_argument("--full", action="store_true", help="the paper's protocol (slow)")
    return arguments


class Experiment:
    """The files of one experiment. Whatever they already hold is not run again."""

    def __init__(self, name: str, out: Path | None = None, full: bool = False) -> None:
        name = f"{name}_full" if full else name
        self.folder = (out or RESULTS) / name
        self.scratch = (out or ROOT) / "runs" / name

    def rows(self, table: str) -> list[dict[str, str]]:
        path = self.folder / f"{table}.csv"
        return list(csv.DictReader(path.read_text().splitlines())) if path.exists() else []

    def column(self, table: str, name: str) -> np.ndarray:
        return np.array([float(row[name]) for row in self.rows(table)])

    def missing(self, table: str, column: str, wanted: Iterable[int]) -> list[int]:
        done = {int(row[column]) for row in self.rows(table)}
        return [value for value in wanted if value not in done]

    def record(self, table: str, **row: Any) -> None:
        row = {name: float(f"{v:.6g}") if isinstance(v, float) else v for name, v in row.items()}
        lines: list[Iterable[Any]] = [
            row.keys(),
            *(old.values() for old in self.rows(table)),
            row.values(),
        ]
        self._write(f"{table}.csv", "".join(",".join(map(str, line)) + "\n" for line in lines))
        print(table, row, flush=True)

    def settings(self, name: str, find: Callable[[], Settings] | None = None) -> Settings:
        path = self.folder / f"{name}.json"
        if find and not path.exists():
            self._write(path.name, json.dumps(find(), indent=1) + "\n")
        return json.loads(path.read_text())

    def search(
        self, name: str, hypermodel: SAEHyperModel, space: Any, trials: int, *data: Any, **fit: Any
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
            tuner.search(*data, callbacks=[linear_decay(fit["epochs"])], verbose=0, **fit)
            return best_of(tuner)

        return self.settings(name, find)["values"]

    def _write(self, name: str, text: str) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        partial = self.folder / f".{name}"
        partial.write_text(text)
        partial.replace(self.folder / name)


def best_of(tuner: keras_tuner.Tuner) -> Settings:
    best = tuner.oracle.get_best_trials()[0]
    return {
        "values": best.hyperparameters.values,
        tuner.oracle.objective.name: round(best.score, 5),
        "trials": len(tuner.oracle.trials),
    }


def linear_decay(epochs: int) -> keras.callbacks.Callback:
    """Lowers the learning rate in equal steps, from its start to 1/epochs of that."""
    return keras.callbacks.LearningRateScheduler(
        lambda epoch, rate: rate * (epochs - epoch) / (epochs - epoch + 1) if epoch else rate
    )


class Restartable:
    """One compiled model that starts over on request, so that many runs compile only once."""

    def __init__(self, build: Callable[[], SupervisedAutoencoder]) -> None:
        self._build, self._model = build, build()

    def fresh(self, seed: int) -> SupervisedAutoencoder:
        keras.utils.set_random_seed(seed)
        blank = self._build()
        for model in (self._model, blank):
            if not model.optimizer.built:
                model.optimizer.build(model.trainable_variables)
        old, new = (model.variables + model.optimizer.variables for model in (self._model, blank))
        for variable, value in zip(old, new, strict=True):
            variable.assign(value.numpy())
        return self._model


def from_values(hypermodel: SAEHyperModel, values: Settings) -> SupervisedAutoencoder:
    space = keras_tuner.HyperParameters()
    for name, value in values.items():
        space.Fixed(name, value)
    return hypermodel.build(space)


def grey_cifar10() -> list[tuple[np.ndarray, np.ndarray]]:
    luma = np.array([0.299, 0.587, 0.114], "float32")
    return [((x @ luma).round().astype("uint8"), y) for x, y in datasets.load("cifar10")]


def accuracy(model: SupervisedAutoencoder, x: np.ndarray, y: np.ndarray) -> float:
    """In percent."""
    parts = np.array_split(x, math.ceil(len(x) / 1000))
    scores = [keras.ops.convert_to_numpy(model.head(model.encode(part))) for part in parts]
    return 100 * float((np.concatenate(scores).argmax(1) == y).mean())


def calibration_error(probabilities: np.ndarray, y: np.ndarray) -> float:
    """The expected one, in points, over 15 bins of equal width."""
    sureness, is_right = probabilities.max(1), probabilities.argmax(1) == y
    bins = np.minimum((15 * sureness).astype(int), 14)
    return 100 * float(np.abs(np.bincount(bins, is_right - sureness)).sum() / len(y))


def only_at(y: np.ndarray, rows: Any) -> np.ndarray:
    """The labels of these rows, and -1 for all others."""
    return np.where(np.isin(np.arange(len(y)), rows), y, -1)


def a_few_a_class(y: np.ndarray, count: int, draw: int) -> np.ndarray:
    order = np.random.default_rng(draw).permutation(len(y))
    return only_at(y, np.concatenate([order[y[order] == c][:count] for c in np.unique(y)]))
