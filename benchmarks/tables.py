"""Large and wide tables. A command's time and memory include starting Python and the backend."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow
from pyarrow import csv

from benchmarks.timing import Contender, Result, race, run_python
from keras_sae.estimators import SAEClassifier

_LABELS = 500


def _numbers(rows: int, columns: int) -> pd.DataFrame:
    values = np.random.default_rng(0).normal(size=(rows, columns)).round(3)
    return pd.DataFrame(values).add_prefix("x")


def _labeled(table: pd.DataFrame, is_high: np.ndarray | pd.Series) -> pd.DataFrame:
    """The table with a column "label", of which only the first rows are filled in."""
    labels = np.where(is_high, "high", "low")
    return table.assign(label=np.where(np.arange(len(table)) < _LABELS, labels, ""))


def _command(table: pd.DataFrame, *words: str, model: SAEClassifier | None = None) -> Result:
    """Run `keras-sae` in a folder that holds data.csv and perhaps model.keras."""
    with tempfile.TemporaryDirectory() as folder:
        csv.write_csv(pyarrow.Table.from_pandas(table), Path(folder, "data.csv"))
        if model:
            model.save(Path(folder, "model.keras"))
        seconds, peak = run_python(["-m", "keras_sae", *words], Path(folder))
        return {"seconds": round(seconds, 1), "peak_mb": peak}


def many_classes(rounds: int) -> Result:
    table = _numbers(50_000, 10)
    model = SAEClassifier(steps=0, random_state=0).fit(table[:2000], np.arange(2000) % 1000)
    return _command(table, "predict", "model.keras", "data.csv", model=model)


def fit_many_classes(rounds: int) -> Result:
    """On 10 columns, with three labeled rows and three unlabeled ones of each class."""

    def fit(classes: int) -> float:
        rng = np.random.default_rng(0)
        y = np.arange(6 * classes) % classes
        x = rng.normal(size=(classes, 10))[y] + rng.normal(size=(len(y), 10)) / 2
        is_labeled = np.arange(len(y)) < 3 * classes
        model = SAEClassifier(random_state=0).fit(x, np.where(is_labeled, y, -1))
        return 1 - model.score(x[~is_labeled], y[~is_labeled])

    fit(10)  # for the imports
    contenders: dict[str, Contender] = {
        f"{count:,} classes": partial(fit, count) for count in (100, 1000)
    }
    return race(contenders, rounds=1, warm_up=False)


def many_categories(rounds: int) -> Result:
    ids = np.random.default_rng(0).integers(0, 50, (100_000, 50))
    table = pd.DataFrame(np.char.add("kind", ids.astype(str))).add_prefix("x")
    table = _labeled(table, ids[:, 0] < 25)
    return _command(table, "fit", "data.csv", "--target=label", "--out=model.keras")


def many_rows(rounds: int) -> Result:
    table = _numbers(1_000_000, 50)
    table = _labeled(table, table["x0"] > 0)
    return _command(table, "fit", "data.csv", "--target=label", "--out=model.keras")


def suggestions(rounds: int) -> Result:
    table = _numbers(100_000, 50)
    table = _labeled(table, table["x0"] > 0)
    return _command(table, "suggest", "data.csv", "--target=label", "--count=100")


def wide_row(rounds: int) -> Result:
    table = _numbers(60, 10_000)
    model = SAEClassifier(steps=0, random_state=0).fit(table, table["x0"] > 0)
    result = race({"row": lambda: model.predict_proba(table[:1])[0, 0]}, rounds)
    return {"seconds": result["row"]["median"]}
