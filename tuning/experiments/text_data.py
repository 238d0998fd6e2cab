"""Draws from the text data sets: as published, or with a long tail of rare classes."""

import functools
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from tuning.experiments import embedded_data

TITLES = {
    "sst2": "SST-2",
    "subjectivity": "Subjectivity",
    "trec": "TREC",
    "banking77": "Banking77, 20 intents",
    "clinc150": "CLINC150, 20 intents",
}
LABELS_A_CLASS = {"even": (3, 5, 8, 64), "tail": (3, 8, 64)}  # as published, and with a long tail

# These keep a fit to some ten seconds.
_MOST_ROWS = 3000
_MOST_CLASSES = 20

_HEAD_TO_TAIL = 20  # the first class keeps so many times the last one's share of its rows
_LEAST_UNLABELED = 10  # rows of a class that are never labeled


class Draw(NamedTuple):
    """Classes are ids, so their names cannot help, and -1 marks a row without a label."""

    x: list[str]
    y: np.ndarray
    x_test: list[str]
    y_test: np.ndarray
    test_weights: np.ndarray  # they give the test rows the same tail as the unlabeled rows


@functools.cache
def parts(name: str, folder: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The training rows and the test rows, with the columns "text" and "category"."""
    if name in ("banking77", "clinc150"):
        return embedded_data.texts(name, "train", folder), embedded_data.texts(name, "test", folder)
    if name == "subjectivity":
        rows = _read(folder / "subjectivity.csv")
        return rows[:_MOST_ROWS], rows[_MOST_ROWS:]
    return _read(folder / f"{name}_train.csv")[:_MOST_ROWS], _read(folder / f"{name}_test.csv")


def draw(name: str, shape: str, labels_a_class: int, seed: int, folder: Path) -> Draw:
    """The classes, their order in the tail, and the labeled rows are all random."""
    rng = np.random.default_rng(seed)
    train, test = parts(name, folder)
    classes = rng.permutation(np.unique(train["category"]))[:_MOST_CLASSES]
    kept_shares = _kept_shares(shape, len(classes))

    x: list[str] = []
    y: list[int] = []
    for class_id, category in enumerate(classes):
        texts = rng.permutation(train["text"][train["category"] == category])
        labeled = min(labels_a_class, len(texts) - _LEAST_UNLABELED)
        unlabeled = round(kept_shares[class_id] * (len(texts) - labeled))
        x += texts[: labeled + unlabeled].tolist()
        y += [class_id] * labeled + [-1] * unlabeled
    order = rng.permutation(len(x))

    test = test[test["category"].isin(classes)]
    y_test = pd.Index(classes).get_indexer(test["category"])
    return Draw(
        x=[x[row] for row in order],
        y=np.array(y)[order],
        x_test=test["text"].tolist(),
        y_test=y_test,
        test_weights=kept_shares[y_test],
    )


def _kept_shares(shape: str, classes: int) -> np.ndarray:
    """Of each class's unlabeled rows. In a tail they fall as a power of its rank."""
    if shape == "even":
        return np.ones(classes)
    exponent = np.log(_HEAD_TO_TAIL) / np.log(classes)
    return np.arange(1, classes + 1) ** -exponent


def _read(path: Path) -> pd.DataFrame:
    return pd.read_csv(path).rename(columns={"label": "category"})
