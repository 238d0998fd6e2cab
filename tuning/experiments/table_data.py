"""The real tables that the estimators are judged on, and how they are split."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.datasets import load_digits

from keras_sae import datasets

MOST_ROWS = 3000  # of training rows, and of test rows
# The file, its targets, the columns to drop, and how to read it.
_FILES: dict[str, tuple[str, Any, list[Any], dict[str, Any]]] = {
    "bank": ("bank_additional", "y", [], {"sep": ";"}),
    "breast_cancer": ("breast_cancer_wdbc", "diagnosis", ["id"], {}),
    "german_credit": ("german_credit", "default", [], {}),
    "horse_colic": ("horse_colic_noheader", 23, [2], {"header": None, "na_values": "?"}),
    "letters": ("letter_recognition", "letter", [], {}),
    "penguins": ("penguins", "species", [], {}),
    "wine": ("winequality_red_decimal_comma", "quality", ["Id"], {"sep": ";", "decimal": ","}),
    "concrete": ("concrete", "strength", [], {}),
    "energy": ("energy_efficiency", "heatload", ["coolload"], {}),
}
REGRESSION = ("concrete", "energy")
CLASSIFICATION = (*(name for name in _FILES if name not in REGRESSION), "digits", "susy", "vowel")


class Split(NamedTuple):
    x: pd.DataFrame
    y: np.ndarray  # -1 or NaN where the label is hidden
    x_test: pd.DataFrame
    y_test: np.ndarray
    truth: np.ndarray  # every training row's label


def load(name: str, folder: Path) -> tuple[pd.DataFrame, np.ndarray]:
    if name in _FILES:
        file, target, dropped, options = _FILES[name]
        table = pd.read_csv(folder / f"{file}.csv", **options)
        x, y = table.drop(columns=[target, *dropped]), table[target].to_numpy()
    elif name == "digits":
        x, y = load_digits(return_X_y=True)
    else:
        x, y = map(np.concatenate, zip(*datasets.load(name), strict=True))
    y = y.astype(float) if name in REGRESSION else np.unique(y, return_inverse=True)[1]
    return pd.DataFrame(x).rename(columns=str), y


def splits(name: str, folder: Path, count: int, development: bool = False) -> Iterator[Split]:
    """Test rows come from one fixed half of the table, which development splits never touch."""
    x, y = load(name, folder)
    first, second = np.array_split(np.random.default_rng(0).permutation(len(x)), 2)
    labels = 100 if name in REGRESSION else max(100, 10 * (y.max() + 1))
    for seed in range(count):
        rng = np.random.default_rng([seed, development])
        pool, share = (first, 0.3) if development else (second, 0.6)
        test = rng.choice(pool, min(round(share * len(pool)), MOST_ROWS), replace=False)
        train = rng.permutation(np.setdiff1d(first if development else range(len(x)), test))
        train = train[:MOST_ROWS]
        hidden = datasets.hide_labels(y[train], int(labels), seed=seed)
        yield Split(x.iloc[train], hidden, x.iloc[test], y[test], y[train])
