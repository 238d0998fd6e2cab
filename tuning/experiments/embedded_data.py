"""The texts and photos that the estimators are judged on."""

import functools
import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from PIL import Image
from sklearn.preprocessing import normalize

from keras_sae import datasets, pretrained
from keras_sae.estimators import SAEClassifier
from tuning import cards

LABELS_A_CLASS = {"banking77": 3, "clinc150": 2, "cifar10": 4}
TITLES = {"banking77": "Banking77", "clinc150": "CLINC150", "cifar10": "CIFAR-10"}
CREDITS = {"banking77": "Casanueva et al. 2020, PolyAI; CC BY 4.0", "cifar10": "Krizhevsky 2009"}
# The first ones, since two cores embed only some 8 a second.
CIFAR_ROWS = 5000
CIFAR_TEST_ROWS = 1500
CIFAR_FILES = {"train": 2200, "test": 600}  # fewer, since SigLIP is slower still

Rows = list[str] | np.ndarray  # texts, or an array of images or vectors


class RawData(NamedTuple):
    """Rows before they are embedded. The classes are ids into `names`."""

    x: Rows
    y: np.ndarray
    x_test: Rows
    y_test: np.ndarray
    names: list[str]

    def vectors(self) -> tuple[np.ndarray, np.ndarray]:
        """One encoder's, of the training rows and of the test rows, with length 1."""
        return _vectors(self.x), _vectors(self.x_test)

    def estimator_vectors(self) -> tuple[np.ndarray, np.ndarray]:
        """The same as an estimator has them: for texts, two encoders' side by side."""
        if not isinstance(self.x, list):
            return self.vectors()
        any_labels = np.r_[0, 1, np.full(len(self.x) - 2, -1)]  # the vectors do not depend on them
        reader = SAEClassifier(members=["linear"], steps=0).fit(self.x, any_labels)
        return normalize(reader.prepare(self.x)), normalize(reader.prepare(self.x_test))

    def for_estimator(self) -> tuple[Rows, Rows]:
        """A table holds images as paths, so those of an array are given as their vectors."""
        if isinstance(self.x, list):
            return self.x, self.x_test
        return self.vectors()


def _vectors(rows: Rows) -> np.ndarray:
    if isinstance(rows, list):
        return normalize(pretrained.embed_text(rows, verbose=False))
    return normalize(pretrained.embed_images(rows, verbose=False))


@functools.cache
def load(name: str, folder: Path) -> RawData:
    """`folder` holds banking77_train.csv, banking77_test.csv and clinc150.json."""
    if name == "cifar10":
        return _cifar10()
    train = texts(name, "train", folder)
    test = texts(name, "test", folder)
    names = sorted(set(train["category"]))
    return RawData(
        x=train["text"].tolist(),
        y=np.searchsorted(names, train["category"]),
        x_test=test["text"].tolist(),
        y_test=np.searchsorted(names, test["category"]),
        names=names,
    )


def texts(name: str, part: str, folder: Path) -> pd.DataFrame:
    """One part of a text data set, with the columns "text" and "category"."""
    if name == "banking77":
        return pd.read_csv(folder / f"banking77_{part}.csv")
    parts = json.loads((folder / "clinc150.json").read_bytes())
    return pd.DataFrame(parts[part], columns=["text", "category"])


@functools.cache
def cifar10_files(part: str, folder: Path) -> pd.DataFrame:
    """Writes the first photos of "train" or "test" there, and gives their "path" and "label"."""
    data = _cifar10()
    photos, y = (data.x, data.y) if part == "train" else (data.x_test, data.y_test)
    paths = [str(folder / f"{part}{row}.png") for row in range(CIFAR_FILES[part])]
    folder.mkdir(parents=True, exist_ok=True)
    for path, photo in zip(paths, np.asarray(photos), strict=False):
        Image.fromarray(photo).save(path)
    return pd.DataFrame({"path": paths, "label": np.array(data.names)[y[: len(paths)]]})


def _cifar10() -> RawData:
    (x, y), (x_test, y_test) = datasets.load("cifar10")
    return RawData(
        x=x[:CIFAR_ROWS],
        y=y[:CIFAR_ROWS],
        x_test=x_test[:CIFAR_TEST_ROWS],
        y_test=y_test[:CIFAR_TEST_ROWS],
        names=cards.SOURCES["cifar10"].classes,
    )
