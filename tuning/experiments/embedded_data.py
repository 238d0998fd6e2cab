"""The texts and photos that the estimators are judged on."""

import functools
import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.preprocessing import normalize

from keras_sae import datasets, pretrained

LABELS_A_CLASS = {"banking77": 3, "clinc150": 2, "cifar10": 4}
TITLES = {"banking77": "Banking77", "clinc150": "CLINC150", "cifar10": "CIFAR-10"}
CREDITS = {"banking77": "Casanueva et al. 2020, PolyAI; CC BY 4.0", "cifar10": "Krizhevsky 2009"}
CIFAR_ROWS, CIFAR_TEST_ROWS = 5000, 1500  # the first ones; two cores embed some 8 a second


class Data(NamedTuple):
    """Raw rows. The classes are ids into `names`."""

    x: Any
    y: np.ndarray
    x_test: Any
    y_test: np.ndarray
    names: list[str]

    def vectors(self) -> list[np.ndarray]:
        embed = pretrained.embed_text if isinstance(self.x, list) else pretrained.embed_images
        return [normalize(embed(rows, verbose=False)) for rows in (self.x, self.x_test)]

    def for_estimator(self) -> list[Any]:
        """A table holds images as paths, so those of an array are given as their vectors."""
        return [self.x, self.x_test] if isinstance(self.x, list) else self.vectors()


@functools.cache
def load(name: str, folder: Path) -> Data:
    """`folder` holds banking77_train.csv, banking77_test.csv and clinc150.json."""
    if name == "cifar10":
        from tuning.cards import DATA

        (x, y), (x_test, y_test) = datasets.load(name)
        train, test = slice(CIFAR_ROWS), slice(CIFAR_TEST_ROWS)
        return Data(x[train], y[train], x_test[test], y_test[test], DATA[name]["classes"])
    if name == "banking77":
        parts = [pd.read_csv(folder / f"banking77_{part}.csv") for part in ("train", "test")]
    else:
        parts = [
            pd.DataFrame(clinc(folder)[p], columns=["text", "category"]) for p in ("train", "test")
        ]
    names = sorted(set(parts[0]["category"]))
    (x, y), (x_test, y_test) = (
        (p["text"].tolist(), np.searchsorted(names, p["category"])) for p in parts
    )
    return Data(x, y, x_test, y_test, names)


def clinc(folder: Path) -> dict[str, list[list[str]]]:
    return json.loads((folder / "clinc150.json").read_bytes())
