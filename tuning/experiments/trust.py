"""The labeling loop: which rows to label, rows of no known class, wrong labels, calibration."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import keras
import numpy as np
from sklearn.cluster import KMeans
from sklearn.datasets import load_digits
from sklearn.metrics import roc_auc_score

from keras_sae import datasets, labeling, models
from keras_sae.estimators import SAEClassifier
from tuning.common import (
    Experiment,
    Scores,
    a_few_a_class,
    calibration_error,
    only_at,
    parser,
    percent_right,
)
from tuning.experiments import embedded_data
from tuning.experiments.embedded_data import Rows

DRAWS = 3
FIRST_LABELS = {"banking77": 154, "cifar10": 20}  # two a class
CHOICES = {"random": "Random", "kmeans": "Nearest to k-means centres", "suggest": "`suggest`"}
MNIST_ROWS = 12_000
CALIBRATION_ROWS = 6000
CALIBRATION_LABELS_A_CLASS = (1, 10)


def _fitted(x: Rows, y: np.ndarray) -> SAEClassifier:
    return SAEClassifier(unlabeled=-1, random_state=0).fit(x, y)


def first_rows(folder: Path, name: str, choice: str, draw: int) -> Scores:
    """The accuracy from rows that were chosen before there was any label."""
    data = embedded_data.load(name, folder)
    count = FIRST_LABELS[name]
    x, x_test = data.for_estimator()
    if choice == "suggest":
        rows = labeling.suggest(x, None, count, seed=draw)
    elif choice == "kmeans":
        vectors, _ = data.estimator_vectors()
        rows = KMeans(count, random_state=draw).fit_transform(vectors).argmin(0)
    else:
        rows = np.random.default_rng(draw).permutation(len(x))[:count]
    return {"accuracy": 100 * _fitted(x, only_at(data.y, rows)).score(x_test, data.y_test)}


def _separation(classifier: SAEClassifier, x: Rows, is_unknown: np.ndarray) -> Scores:
    """The AUROC of three ways to find the rows of no known class."""
    signs = {
        "unfamiliarity": classifier.unfamiliarity(x),
        "probability": -classifier.predict_proba(x).max(1),
        "reconstruction": -classifier.score_samples(x),
    }
    return {name: float(roc_auc_score(is_unknown, sign)) for name, sign in signs.items()}


def out_of_scope(folder: Path, draw: int) -> Scores:
    """CLINC150 has test queries that are like no training row."""
    data = embedded_data.load("clinc150", folder)
    queries = [*data.x_test, *embedded_data.texts("clinc150", "oos_test", folder)["text"]]
    classifier = _fitted(data.x, a_few_a_class(data.y, 5, draw))
    return _separation(classifier, queries, np.arange(len(queries)) >= len(data.x_test))


def unknown_digits(draw: int) -> Scores:
    """Six digits have ten labels each. The other four occur only among the unlabeled rows."""
    (x, y), (x_test, y_test) = datasets.load("mnist")
    x = x[:MNIST_ROWS]
    y = y[:MNIST_ROWS]
    unknown = np.random.default_rng(draw).permutation(10)[:4]
    few = np.where(np.isin(y, unknown), -1, a_few_a_class(y, 10, draw))
    classifier = _fitted(x.reshape(len(x), -1), few)
    suggested_digits = y[labeling.suggest(x, few, 10, seed=draw)]
    scores = _separation(classifier, x_test.reshape(len(x_test), -1), np.isin(y_test, unknown))
    scores["found"] = len(set(unknown) & set(suggested_digits))
    return scores


def unknown_intents(folder: Path, draw: int) -> Scores:
    """Of Banking77's intents, 15 occur only among the unlabeled rows."""
    data = embedded_data.load("banking77", folder)
    hidden = np.random.default_rng(draw).permutation(77)[:15]
    few = np.where(np.isin(data.y, hidden), -1, a_few_a_class(data.y, 5, draw))
    return _separation(_fitted(data.x, few), data.x_test, np.isin(data.y_test, hidden))


def wrong_labels(folder: Path, name: str, draw: int) -> Scores:
    """Of 500 labels, 50 are changed to another class. How many of the top 25 are those?"""
    if name == "digits":
        x, y = load_digits(return_X_y=True)
    else:
        data = embedded_data.load(name, folder)
        x = data.x
        y = data.y
    classes = y.max() + 1
    rng = np.random.default_rng(draw)
    labeled = rng.permutation(len(y))[:500]
    changed = labeled[:50]
    few = only_at(y, labeled)
    few[changed] = (y[changed] + rng.integers(1, classes, len(changed))) % classes
    most_doubted = _fitted(x, few).doubtful_labels_.index[:25]
    return {"flipped": int(most_doubted.isin(changed).sum())}


def keras_calibration(labels_a_class: int, draw: int) -> Scores:
    """A Keras model's calibration error, before and after `calibrate`."""
    (x, y), (x_test, y_test) = datasets.load("mnist")
    x = x[:CALIBRATION_ROWS]
    few = a_few_a_class(y[:CALIBRATION_ROWS], labels_a_class, draw)
    keras.utils.set_random_seed(draw)
    model = models.semi_supervised_sae((28, 28), num_classes=10, units=(256, 128), neighbor_noise=0)
    model.fit(x, few, epochs=10, verbose=0)
    before = np.asarray(model(x_test)["prediction"])
    model.calibrate(x, few)
    after = np.asarray(model(x_test)["prediction"])
    return {
        "accuracy": percent_right(after.argmax(1), y_test),
        "before": calibration_error(before, y_test),
        "after": calibration_error(after, y_test),
    }


def runs(folder: Path) -> dict[str, Callable[[int], Scores]]:
    """From a draw to its scores, by the name of the result file."""
    found: dict[str, Callable[[int], Scores]] = {
        "unknown_digits": unknown_digits,
        "unknown_intents": partial(unknown_intents, folder),
        "out_of_scope": partial(out_of_scope, folder),
        "wrong_digits": partial(wrong_labels, folder, "digits"),
        "wrong_banking77": partial(wrong_labels, folder, "banking77"),
    }
    for name in FIRST_LABELS:
        for choice in CHOICES:
            found[f"first_{name}_{choice}"] = partial(first_rows, folder, name, choice)
    for count in CALIBRATION_LABELS_A_CLASS:
        found[f"keras_calibration_{count}"] = partial(keras_calibration, count)
    return found


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("folder", type=Path, help="holds the text files of `embedded_data`")
    arguments.add_argument("--only", nargs="+", default=[""], help="the starts of runs' names")
    options = arguments.parse_args()
    experiment = Experiment("trust", options.out)
    for name, run in runs(options.folder).items():
        if name.startswith(tuple(options.only)):
            for draw in experiment.missing(name, "draw", range(DRAWS)):
                experiment.record(name, draw=draw, **run(draw))


if __name__ == "__main__":
    main()
