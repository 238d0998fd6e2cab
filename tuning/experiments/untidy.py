"""`semi_supervised_sae` on data as users have it, after Oliver et al. (2018)."""

import functools
import itertools
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.decomposition import PCA
from sklearn.preprocessing import StandardScaler
from sklearn.semi_supervised import LabelSpreading
from sklearn.svm import SVC

from keras_sae import datasets, models
from tuning.common import (
    LABELS_ONLY,
    Data,
    Experiment,
    Restartable,
    a_few_a_class,
    only_at,
    parser,
    with_a_fifth_wrong,
)
from tuning.experiments import embedded_data, semi_other_data

DRAWS = 3
EPOCHS = 20
MOST_ROWS = 12_000
MOST_DEVELOPMENT_ROWS = 4000
IMBALANCE = 50  # in a long tail, of the commonest class to the rarest
UNKNOWN_FRACTION = 0.4  # of the classes
TITLES = {"mnist": "MNIST", "letters": "Letters", "banking77": "Banking77"}
LABELS_A_CLASS = {"mnist": 10, "letters": 10, "banking77": 3}
FAULTS = {
    "tail": "Long tail, random labels",
    "even_tail": "Long tail, as many labels a class",
    "unknown": "Unknown classes",
    "wrong": "Wrong labels",
    "one": "One label a class",
}
METHODS = {"ours": "Ours", "alone": "Labels alone", "svm": "SVM", "spreading": "`LabelSpreading`"}
_VECTOR_WIDTH = 384  # of the text encoder
_COMPONENTS = 50


class Problem(NamedTuple):
    """A data set with one fault."""

    x: np.ndarray
    y: np.ndarray
    x_test: np.ndarray
    y_test: np.ndarray
    class_sizes: np.ndarray  # among the rows that the user cares about

    def accuracy(self, predicted: np.ndarray) -> float:
        """In percent, with the test rows weighted to those class sizes."""
        weights = (self.class_sizes / np.bincount(self.y_test))[self.y_test]
        return 100 * float(np.average(predicted == self.y_test, weights=weights))


@functools.cache
def load(name: str, folder: Path, development: bool) -> tuple[Data, Data]:
    """In development, a fifth of the training rows stands in for the test rows."""
    if name == "banking77":
        data = embedded_data.load(name, folder)
        x, x_test = data.vectors()
        y = data.y
        test = (x_test, data.y_test)
    elif name == "mnist":
        (x, y), test = datasets.load(name)
    else:
        (x, y), test = semi_other_data.load(name, folder)
    if not development:
        return (x, y), test
    kept, held_out = np.split(np.random.default_rng(0).permutation(len(x)), [len(x) * 4 // 5])
    held_out = held_out[:MOST_DEVELOPMENT_ROWS]
    return (x[kept], y[kept]), (x[held_out], y[held_out])


def _long_tail(y: np.ndarray, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Some of the shuffled `rows`, among which the classes' sizes fall geometrically."""
    sizes = np.bincount(y)
    # The classes are in random order, as far as each has the rows for its place.
    ranked = np.argsort(-sizes * rng.uniform(0.7, 1, len(sizes)))
    ratios = np.geomspace(1, 1 / IMBALANCE, len(sizes))
    largest = min(sizes[ranked[0]], MOST_ROWS / ratios.sum())
    wanted = np.ceil(ratios * largest).astype(int)
    kept = [rows[y[rows] == label][:size] for label, size in zip(ranked, wanted, strict=True)]
    return rng.permutation(np.concatenate(kept))


def problem(name: str, fault: str, draw: int, folder: Path, development: bool = False) -> Problem:
    (x, y), (x_test, y_test) = load(name, folder, development)
    classes = int(y.max()) + 1
    labels = LABELS_A_CLASS[name] * classes
    rng = np.random.default_rng(draw)
    rows = rng.permutation(len(y))
    class_order = rng.permutation(classes)
    has_tail = fault in ("tail", "even_tail")
    if has_tail:
        rows = _long_tail(y, rows, rng)
    x = x[rows[:MOST_ROWS]]
    y = y[rows[:MOST_ROWS]]
    class_sizes = np.bincount(y) if has_tail else np.bincount(y_test)

    if fault == "tail":
        few = only_at(y, np.arange(labels))
    elif fault == "one":
        few = a_few_a_class(y, 1, draw)
    else:
        few = a_few_a_class(y, LABELS_A_CLASS[name], draw)
    if fault == "unknown":
        hidden = class_order[: round(UNKNOWN_FRACTION * classes)]
        few[np.isin(y, hidden)] = -1
        class_sizes[hidden] = 0
    elif fault == "wrong":
        few = with_a_fifth_wrong(few, classes, rng)
    return Problem(x, few, x_test, y_test, class_sizes)


@functools.cache
def _network(method: str, shape: tuple[int, ...], classes: int) -> Restartable:
    options = LABELS_ONLY if method == "alone" else {}
    return Restartable(lambda: models.semi_supervised_sae(shape, num_classes=classes, **options))


def _network_prediction(method: str, task: Problem, draw: int) -> np.ndarray:
    known = task.y >= 0
    classes = np.unique(task.y[known])
    ids = np.where(known, np.searchsorted(classes, task.y), -1)
    model = _network(method, task.x.shape[1:], len(classes)).fresh(draw)
    if method == "ours":
        model.fit(task.x, ids, epochs=EPOCHS, verbose=0)
    else:
        model.adapt(task.x)
        model.fit(
            task.x[known], ids[known], batch_size=50, epochs=EPOCHS, steps_per_epoch=40, verbose=0
        )
    return classes[np.argmax(model.head(model.encode(task.x_test)), axis=1)]


def _prepared(task: Problem) -> tuple[np.ndarray, np.ndarray]:
    """The training rows and the test rows, for a scikit-learn model."""
    x = task.x.reshape(len(task.x), -1).astype("float32")
    x_test = task.x_test.reshape(len(task.x_test), -1).astype("float32")
    if x.shape[1] == _VECTOR_WIDTH:  # the encoder's vectors need nothing
        return x, x_test
    prepare = PCA(_COMPONENTS, random_state=0) if x.shape[1] > _COMPONENTS else StandardScaler()
    return prepare.fit_transform(x), prepare.transform(x_test)


def predictions(method: str, task: Problem, draw: int) -> Iterator[np.ndarray]:
    """One for each of the method's settings."""
    if method in ("ours", "alone"):
        yield _network_prediction(method, task, draw)
        return
    x, x_test = _prepared(task)
    if method == "svm":
        known = task.y >= 0
        for strength, factor in itertools.product((1, 10), (0.3, 1, 3)):
            svm = SVC(C=strength, gamma=factor / x.var(0).sum())
            yield svm.fit(x[known], task.y[known]).predict(x_test)
    else:
        for neighbors, alpha in ((7, 0.95), (20, 0.8), (20, 0.95)):
            spreading = LabelSpreading("knn", n_neighbors=neighbors, alpha=alpha)
            yield spreading.fit(x, task.y).predict(x_test)


def run(experiment: Experiment, name: str, method: str, folder: Path) -> None:
    """Record the method's missing faults and draws on one data set, at its best setting."""
    table = f"{name}_{method}"
    done = {(row["fault"], int(row["draw"])) for row in experiment.rows(table)}
    for fault, draw in itertools.product(FAULTS, range(DRAWS)):
        if (fault, draw) in done:
            continue
        task = problem(name, fault, draw, folder)
        with warnings.catch_warnings(action="ignore"):
            best = max(map(task.accuracy, predictions(method, task, draw)))
        experiment.record(table, fault=fault, draw=draw, accuracy=best)


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("folder", type=Path, help="holds the folders `tables` and `text`")
    arguments.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    arguments.add_argument("--data", nargs="+", choices=TITLES, default=list(TITLES))
    options = arguments.parse_args()
    experiment = Experiment("untidy", options.out)
    for name in options.data:
        subfolder = "text" if name == "banking77" else "tables"
        for method in options.methods:
            run(experiment, name, method, options.folder / subfolder)


if __name__ == "__main__":
    main()
