"""The labeling loop: which rows to label, rows of no known class, wrong labels, calibration."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import keras
import numpy as np
from sklearn.cluster import KMeans
from sklearn.datasets import load_digits
from sklearn.metrics import roc_auc_score

from keras_sae import datasets, labeling, models
from keras_sae.estimators import SAEClassifier
from tuning.common import Experiment, a_few_a_class, accuracy, calibration_error, only_at, parser
from tuning.experiments import embedded_data

DRAWS = 3
FIRST_LABELS = {"banking77": 154, "cifar10": 20}
CHOICES = {"random": "Random", "kmeans": "Nearest to k-means centres", "suggest": "`suggest`"}
ROUNDS = (154, 308, 462)
MNIST_ROWS = 12_000
Scores = dict[str, float]


def _fitted(x: Any, y: np.ndarray) -> SAEClassifier:
    return SAEClassifier(unlabeled=-1, random_state=0).fit(x, y)


def first_rows(folder: Path, name: str, choice: str, draw: int) -> Scores:
    data, count = embedded_data.load(name, folder), FIRST_LABELS[name]
    x, x_test = data.for_estimator()
    if choice == "suggest":
        rows = labeling.suggest(x, None, count, seed=draw)
    elif choice == "kmeans":
        rows = KMeans(count, random_state=draw).fit_transform(data.vectors()[0]).argmin(0)
    else:
        rows = np.random.default_rng(draw).permutation(len(x))[:count]
    return {"accuracy": 100 * _fitted(x, only_at(data.y, rows)).score(x_test, data.y_test)}


def later_rounds(folder: Path, choice: str, draw: int) -> Scores:
    """On Banking77. The first round is that of `first_rows`."""
    data, found = embedded_data.load("banking77", folder), {}
    order, rows = np.random.default_rng(draw).permutation(len(data.y)), np.empty(0, int)
    for total in ROUNDS:
        if choice == "suggest":
            rows = np.r_[
                rows, labeling.suggest(data.x, only_at(data.y, rows), total - len(rows), seed=draw)
            ]
        else:
            rows = order[:total]
        if total != ROUNDS[0]:
            found[str(total)] = 100 * _fitted(data.x, only_at(data.y, rows)).score(
                data.x_test, data.y_test
            )
    return found


def mnist_from_20(draw: int) -> Scores:
    (x, y), test = datasets.load("mnist")
    few = only_at(y, labeling.suggest(x, None, 20, seed=draw))
    keras.utils.set_random_seed(draw)
    model = models.semi_supervised_sae((28, 28), num_classes=10)
    model.fit(x, few, epochs=10, verbose=0)
    return {"error": 100 - accuracy(model, *test), "classes": len(set(few)) - 1}


def _separation(model: SAEClassifier, x: Any, is_unknown: np.ndarray) -> Scores:
    signs = {
        "unfamiliarity": model.unfamiliarity(x),
        "probability": -model.predict_proba(x).max(1),
        "reconstruction": -model.score_samples(x),
    }
    return {name: float(roc_auc_score(is_unknown, sign)) for name, sign in signs.items()}


def out_of_scope(folder: Path, draw: int) -> Scores:
    data = embedded_data.load("clinc150", folder)
    queries = data.x_test + [text for text, _ in embedded_data.clinc(folder)["oos_test"]]
    model = _fitted(data.x, a_few_a_class(data.y, 5, draw))
    return _separation(model, queries, np.arange(len(queries)) >= len(data.x_test))


def unknown_digits(draw: int) -> Scores:
    """Six digits have ten labels each. The other four occur only among the unlabeled rows."""
    (x, y), (x_test, y_test) = datasets.load("mnist")
    x, y, unknown = x[:MNIST_ROWS], y[:MNIST_ROWS], np.random.default_rng(draw).permutation(10)[:4]
    few = np.where(np.isin(y, unknown), -1, a_few_a_class(y, 10, draw))
    model = _fitted(x.reshape(len(x), -1), few)
    found = len(set(unknown) & set(y[labeling.suggest(x, few, 10, seed=draw)]))
    return _separation(model, x_test.reshape(len(x_test), -1), np.isin(y_test, unknown)) | {
        "found": found
    }


def unknown_intents(folder: Path, draw: int) -> Scores:
    """Of Banking77's intents, 15 occur only among the unlabeled rows."""
    data = embedded_data.load("banking77", folder)
    hidden = np.random.default_rng(draw).permutation(77)[:15]
    few = np.where(np.isin(data.y, hidden), -1, a_few_a_class(data.y, 5, draw))
    return _separation(_fitted(data.x, few), data.x_test, np.isin(data.y_test, hidden))


def wrong_labels(folder: Path, name: str, draw: int) -> Scores:
    """Of 500 labels, 50 are changed to another class. How many of the top 25 are those?"""
    x, y = (
        load_digits(return_X_y=True) if name == "digits" else embedded_data.load(name, folder)[:2]
    )
    rng, classes = np.random.default_rng(draw), y.max() + 1
    rows = rng.permutation(len(y))[:500]
    few = only_at(y, rows)
    few[rows[:50]] = (y[rows[:50]] + rng.integers(1, classes, 50)) % classes
    return {"flipped": int(_fitted(x, few).doubtful_labels_.index[:25].isin(rows[:50]).sum())}


def keras_calibration(count: int, draw: int) -> Scores:
    (x, y), (x_test, y_test) = datasets.load("mnist")
    x, few = x[: MNIST_ROWS // 2], a_few_a_class(y[: MNIST_ROWS // 2], count, draw)
    keras.utils.set_random_seed(draw)
    model = models.semi_supervised_sae((28, 28), num_classes=10, units=(256, 128), neighbor_noise=0)
    model.fit(x, few, epochs=10, verbose=0)
    before = np.asarray(model(x_test)["prediction"])
    model.calibrate(x, few)
    after = np.asarray(model(x_test)["prediction"])
    errors = {
        "before": calibration_error(before, y_test),
        "after": calibration_error(after, y_test),
    }
    return {"accuracy": 100 * float(np.mean(after.argmax(1) == y_test)), **errors}


def runs(folder: Path) -> dict[str, Callable[[int], Scores]]:
    """From a draw to its scores, by the name of the result file."""
    return {
        "unknown_digits": unknown_digits,
        "unknown_intents": partial(unknown_intents, folder),
        "out_of_scope": partial(out_of_scope, folder),
        **{f"wrong_{n}": partial(wrong_labels, folder, n) for n in ("digits", "banking77")},
        **{
            f"first_{n}_{c}": partial(first_rows, folder, n, c)
            for n in FIRST_LABELS
            for c in CHOICES
        },
        **{f"later_{c}": partial(later_rounds, folder, c) for c in ("random", "suggest")},
        **{f"keras_calibration_{count}": partial(keras_calibration, count) for count in (1, 10)},
        "mnist_from_20": mnist_from_20,
    }


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("folder", type=Path, help="holds the text files of `embedded_data`")
    arguments.add_argument("--only", nargs="+", default=[""], help="the starts of runs' names")
    options = arguments.parse_args()
    experiment = Experiment("trust", options.out)
    for name, run in runs(options.folder).items():
        for draw in experiment.missing(
            name, "draw", range(DRAWS * name.startswith((*options.only,)))
        ):
            experiment.record(name, draw=draw, **run(draw))


if __name__ == "__main__":
    main()
