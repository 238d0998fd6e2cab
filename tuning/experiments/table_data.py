"""The real tables that the estimators are judged on, and how they are split."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.datasets import load_digits

from keras_sae import datasets
from tuning.common import Settings, all_rows

MOST_ROWS = 3000  # of training rows, and of test rows
LEAST_LABELS = 100
LABELS_A_CLASS = 10


@dataclass(frozen=True)
class CsvFile:
    """A table in the data folder. `reading` holds arguments of `pandas.read_csv`."""

    name: str
    target: str | int
    dropped: tuple[str | int, ...] = ()
    reading: Settings = field(default_factory=dict)


_FILES = {
    "bank": CsvFile("bank_additional.csv", "y", reading={"sep": ";"}),
    "breast_cancer": CsvFile("breast_cancer_wdbc.csv", "diagnosis", dropped=("id",)),
    "german_credit": CsvFile("german_credit.csv", "default"),
    "horse_colic": CsvFile(
        "horse_colic_noheader.csv", 23, dropped=(2,), reading={"header": None, "na_values": "?"}
    ),
    "letters": CsvFile("letter_recognition.csv", "letter"),
    "penguins": CsvFile("penguins.csv", "species"),
    "wine": CsvFile(
        "winequality_red_decimal_comma.csv",
        "quality",
        dropped=("Id",),
        reading={"sep": ";", "decimal": ","},
    ),
    "concrete": CsvFile("concrete.csv", "strength"),
    "energy": CsvFile("energy_efficiency.csv", "heatload", dropped=("coolload",)),
}
REGRESSION = ("concrete", "energy")
CLASSIFICATION = (*(name for name in _FILES if name not in REGRESSION), "digits", "susy", "vowel")


class Split(NamedTuple):
    """Training rows with few labels, and test rows."""

    x: pd.DataFrame
    y: np.ndarray  # -1 or NaN where the label is hidden
    x_test: pd.DataFrame
    y_test: np.ndarray
    truth: np.ndarray  # every training row's label


def load(name: str, folder: Path) -> tuple[pd.DataFrame, np.ndarray]:
    """A whole table, and its class ids or regression targets."""
    if name in _FILES:
        file = _FILES[name]
        table = pd.read_csv(folder / file.name, **file.reading)
        x = table.drop(columns=[file.target, *file.dropped])
        y = table[file.target].to_numpy()
    elif name == "digits":
        x, y = load_digits(return_X_y=True)
    else:
        x, y = all_rows(name)
    if name in REGRESSION:
        y = y.astype(float)
    else:
        _, y = np.unique(y, return_inverse=True)
    return pd.DataFrame(x).rename(columns=str), y


def splits(name: str, folder: Path, count: int, development: bool = False) -> Iterator[Split]:
    """Test rows come from one fixed half of the table, which development splits never touch."""
    x, y = load(name, folder)
    first_half, second_half = np.array_split(np.random.default_rng(0).permutation(len(x)), 2)
    if development:
        train_pool = first_half
        test_pool = first_half
        test_share = 0.3
    else:
        train_pool = np.arange(len(x))
        test_pool = second_half
        test_share = 0.6
    test_rows = min(round(test_share * len(test_pool)), MOST_ROWS)
    labels = LEAST_LABELS
    if name not in REGRESSION:
        labels = max(labels, LABELS_A_CLASS * (int(y.max()) + 1))
    for seed in range(count):
        rng = np.random.default_rng([seed, development])
        test = rng.choice(test_pool, test_rows, replace=False)
        train = rng.permutation(np.setdiff1d(train_pool, test))[:MOST_ROWS]
        hidden = datasets.hide_labels(y[train], labels, seed=seed)
        yield Split(x.iloc[train], hidden, x.iloc[test], y[test], y[train])
