"""The series that `series_conv1d` is scored on, and MiniRocket.

It needs `pip install aeon`, and `KERAS_SAE_SHARED` to name the folder that holds watch.npz.
"""

import os
from functools import cache
from pathlib import Path

import numpy as np
from sklearn.linear_model import RidgeClassifierCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from tuning.common import Data, percent_right
from tuning.experiments import sensors

DEVELOPMENT = [
    "watch",
    "ArrowHead",
    "GunPoint",
    "ItalyPowerDemand",
    "BasicMotions",
    "JapaneseVowels",
]
UNSEEN = ["ACSF1", "OSULeaf", "PickupGestureWiimoteZ", "UnitTest"]
LABELS_A_CLASS = 5


@cache
def load(name: str, development: bool = False) -> tuple[Data, Data]:
    """The published training and test series, as (rows, steps, channels).

    In development, two of the watch's training people stand in for its test people.
    """
    if name == "watch":
        path = Path(os.environ["KERAS_SAE_SHARED"]) / "watch.npz"
        return sensors.load(path, 0 if development else None)
    from aeon.datasets import load_classification

    (train, y_train), (test, y_test) = (load_classification(name, s) for s in ("train", "test"))
    x = _of_one_length([*train, *test])
    _, y = np.unique(np.r_[y_train, y_test], return_inverse=True)
    return (x[: len(train)], y[: len(train)]), (x[len(train) :], y[len(train) :])


def _of_one_length(series: list[np.ndarray]) -> np.ndarray:
    """Each stretched to the length of the longest."""
    times = np.linspace(0, 1, max(row.shape[1] for row in series))
    stretched = [
        [np.interp(times, np.linspace(0, 1, len(channel)), channel) for channel in row]
        for row in series
    ]
    return np.array(stretched, "float32").transpose(0, 2, 1)


def ridge(train: Data, test: Data) -> float:
    """The accuracy of ridge regression on the standardised features of the labeled rows."""
    x, y = train
    model = make_pipeline(StandardScaler(), RidgeClassifierCV(np.logspace(-3, 3, 10)))
    model.fit(x[y >= 0].astype("float64"), y[y >= 0])
    return percent_right(model.predict(test[0]), test[1])


def minirocket_features(train: np.ndarray, test: np.ndarray) -> list[np.ndarray]:
    """Its thresholds come from all the training rows, labeled or not."""
    from aeon.transformations.collection.convolution_based import MiniRocket

    rocket = MiniRocket(random_state=0).fit(train.transpose(0, 2, 1))
    return [rocket.transform(x.transpose(0, 2, 1)) for x in (train, test)]
