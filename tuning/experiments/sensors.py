"""`encoder="conv1d"` on a smartwatch's windows, against extra trees and MiniRocket.

MiniRocket needs `pip install aeon`.
"""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import keras
import numpy as np
from sklearn.ensemble import ExtraTreesClassifier

from keras_sae import layers, models
from tuning.common import (
    LABELS_ONLY,
    Data,
    Experiment,
    a_few_a_class,
    accuracy,
    parser,
    percent_right,
)

LABELS_A_CLASS = 10
DRAWS = 5
EPOCHS = 20
METHODS = {
    "ours": 'Ours, `encoder="conv1d"`',
    "no_mirror": "Ours, with no mirror",
    "labels_only": "Ours, with the mirror but no term on unlabeled rows",
    "trees": "Extra trees on each channel's mean, deviation, least and greatest value",
    "mirrored_trees": "Those trees, with our mirror",
    "minirocket": "MiniRocket",
    "mirrored_minirocket": "MiniRocket, with our mirror",
}


def load(path: Path, development: int | None = None) -> tuple[Data, Data]:
    """Training and test windows. A `development` split holds out two of the training people."""
    with np.load(path) as file:
        x = file["x_train"].astype("float32")
        y = file["y_train"]
        if development is None:
            return (x, y), (file["x_test"].astype("float32"), file["y_test"])
        people = np.roll(np.unique(file["subject_train"]), -2 * development)
        is_held_out = np.isin(file["subject_train"], people[:2])
    return (x[~is_held_out], y[~is_held_out]), (x[is_held_out], y[is_held_out])


def _network(train: Data, test: Data, draw: int, **options: Any) -> float:
    x, y = train
    keras.utils.set_random_seed(draw)
    model = models.semi_supervised_sae(
        x.shape[1:], num_classes=int(y.max()) + 1, encoder="conv1d", **options
    )
    model.fit(x, y, epochs=EPOCHS, verbose=0)
    return accuracy(model, *test)


def _summaries(x: np.ndarray) -> np.ndarray:
    return np.hstack([x.mean(1), x.std(1), x.min(1), x.max(1)])


def _trees(train: Data, test: Data, draw: int) -> float:
    x, y = train
    trees = ExtraTreesClassifier(500, random_state=draw).fit(_summaries(x[y >= 0]), y[y >= 0])
    return percent_right(trees.predict(_summaries(test[0])), test[1])


def _minirocket(train: Data, test: Data, draw: int) -> float:
    from aeon.classification.convolution_based import MiniRocketClassifier

    x, y = train
    rocket = MiniRocketClassifier(random_state=draw).fit(x[y >= 0].transpose(0, 2, 1), y[y >= 0])
    return percent_right(rocket.predict(test[0].transpose(0, 2, 1)), test[1])


def _without_mirror(train: Data, test: Data, draw: int) -> float:
    return _network(train, test, draw, augmentation=layers.RandomTimeWarp(mirror=[], seed=draw))


def _mirrored(
    rival: Callable[[Data, Data, int], float], train: Data, test: Data, draw: int
) -> float:
    """The rival also gets each row's mirror image."""
    x, y = train
    warp = layers.RandomTimeWarp()
    warp.adapt(x, y)
    return rival((np.r_[x, x * warp.signs.numpy()], np.r_[y, y]), test, draw)


RUNS: dict[str, Callable[[Data, Data, int], float]] = {
    "ours": _network,
    "no_mirror": _without_mirror,
    "labels_only": partial(_network, **LABELS_ONLY),
    "trees": _trees,
    "mirrored_trees": partial(_mirrored, _trees),
    "minirocket": _minirocket,
    "mirrored_minirocket": partial(_mirrored, _minirocket),
}


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("path", type=Path, help="watch.npz")
    arguments.add_argument("--only", nargs="+", choices=RUNS, default=RUNS)
    options = arguments.parse_args()
    experiment = Experiment("sensors", options.out)
    (x, y), test = load(options.path)
    for name in options.only:
        for draw in experiment.missing(name, "draw", range(DRAWS)):
            start = time.process_time()
            score = RUNS[name]((x, a_few_a_class(y, LABELS_A_CLASS, draw)), test, draw)
            seconds = round(time.process_time() - start)
            experiment.record(name, draw=draw, accuracy=score, cpu_seconds=seconds)


if __name__ == "__main__":
    main()
