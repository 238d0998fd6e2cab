"""`semi_supervised_sae` on data as users have it, after Oliver et al. (2018)."""

import functools
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sklearn.decomposition import PCA
from sklearn.preprocessing import StandardScaler
from sklearn.semi_supervised import LabelSpreading
from sklearn.svm import SVC

from keras_sae import datasets, models
from tuning.common import Experiment, Restartable, a_few_a_class, only_at, parser
from tuning.experiments import embedded_data, semi_other_data

DRAWS, EPOCHS, MOST_ROWS = 3, 20, 12_000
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
_OFF = ("adversarial", "entropy", "balance", "neighbor_noise", "reconstruction_weight")


class Problem(NamedTuple):
    x: np.ndarray
    y: np.ndarray
    x_test: np.ndarray
    y_test: np.ndarray
    shares: np.ndarray  # of the classes, among the rows that the user cares about

    def accuracy(self, predicted: np.ndarray) -> float:
        weights = (self.shares / np.bincount(self.y_test))[self.y_test]
        return 100 * float(np.average(predicted == self.y_test, weights=weights))


@functools.cache
def load(name: str, folder: Path, development: bool) -> tuple[np.ndarray, ...]:
    """In development, the last fifth of the training rows stands in for the test rows."""
    if name == "banking77":
        data = embedded_data.load(name, folder)
        (x, x_test), y, y_test = data.vectors(), data.y, data.y_test
    else:
        parts = datasets.load(name) if name == "mnist" else semi_other_data.load(name, folder)
        (x, y), (x_test, y_test) = parts
    if development:
        kept, held = np.split(np.random.default_rng(0).permutation(len(x)), [len(x) * 4 // 5])
        return x[kept], y[kept], x[held[:4000]], y[held[:4000]]
    return x, y, x_test, y_test


def problem(name: str, fault: str, draw: int, folder: Path, development: bool = False) -> Problem:
    x, y, x_test, y_test = load(name, folder, development)
    rng, sizes, count = np.random.default_rng(draw), np.bincount(y), LABELS_A_CLASS[name]
    rows, classes = rng.permutation(len(y)), rng.permutation(len(sizes))
    if fault.endswith("tail"):
        # The classes are in random order, as far as each has the rows for its place.
        head = np.argsort(-sizes * rng.uniform(0.7, 1, len(sizes)))
        wanted = np.geomspace(1, 1 / 50, len(sizes))
        wanted = np.ceil(wanted * min(sizes[head[0]], MOST_ROWS / wanted.sum())).astype(int)
        kept = [rows[y[rows] == c][:size] for c, size in zip(head, wanted, strict=True)]
        rows = rng.permutation(np.concatenate(kept))
    x, y = x[rows[:MOST_ROWS]], y[rows[:MOST_ROWS]]
    shares = np.bincount(y if fault.endswith("tail") else y_test).astype(float)
    few = a_few_a_class(y, 1 if fault == "one" else count, draw)
    if fault == "tail":
        few = only_at(y, np.arange(count * len(sizes)))
    elif fault == "unknown":
        hidden = classes[: round(0.4 * len(sizes))]
        few[np.isin(y, hidden)], shares[hidden] = -1, 0
    elif fault == "wrong":
        changed = rng.permutation(np.flatnonzero(few >= 0))[: count * len(sizes) // 5]
        few[changed] = (y[changed] + rng.integers(1, len(sizes), len(changed))) % len(sizes)
    return Problem(x, few, x_test, y_test, shares)


@functools.cache
def _network(shape: tuple[int, ...], classes: int, is_alone: bool) -> Restartable:
    off: dict[str, Any] = dict.fromkeys(_OFF * is_alone, 0.0)
    return Restartable(lambda: models.semi_supervised_sae(shape, num_classes=classes, **off))


def predictions(method: str, task: Problem, draw: int) -> Iterator[np.ndarray]:
    """One for each of the method's settings."""
    x, y, x_test, known = *task[:3], task.y >= 0
    if method in ("ours", "alone"):
        names, ids = np.unique(y[known], return_inverse=True)
        model = _network(x.shape[1:], len(names), method == "alone").fresh(draw)
        if method == "ours":
            model.fit(x, np.where(known, np.searchsorted(names, y), -1), epochs=EPOCHS, verbose=0)
        else:
            model.adapt(x)
            model.fit(x[known], ids, 50, EPOCHS, verbose=0, steps_per_epoch=40)
        yield names[np.argmax(model.head(model.encode(x_test)), axis=1)]
        return
    x, x_test = (part.reshape(len(part), -1).astype("float32") for part in (x, x_test))
    if x.shape[1] != 384:  # the encoder's vectors need nothing
        prepare = PCA(50, random_state=0) if x.shape[1] > 50 else StandardScaler()
        x, x_test = prepare.fit_transform(x), prepare.transform(x_test)
    if method == "svm":
        for strength in (1, 10):
            for factor in (0.3, 1, 3):
                svm = SVC(C=strength, gamma=factor / x.var(0).sum())
                yield svm.fit(x[known], y[known]).predict(x_test)
    else:
        for neighbors, alpha in ((7, 0.95), (20, 0.8), (20, 0.95)):
            spreading = LabelSpreading("knn", n_neighbors=neighbors, alpha=alpha)
            yield spreading.fit(x, y).predict(x_test)


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("folder", type=Path, help="holds the folders `tables` and `text`")
    arguments.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    arguments.add_argument("--data", nargs="+", choices=TITLES, default=list(TITLES))
    options = arguments.parse_args()
    experiment = Experiment("untidy", options.out)
    for name in options.data:
        folder = options.folder / ("text" if name == "banking77" else "tables")
        for method in options.methods:
            done = {(row["fault"], int(row["draw"])) for row in experiment.rows(f"{name}_{method}")}
            for fault, draw in ((f, d) for f in FAULTS for d in range(DRAWS) if (f, d) not in done):
                task = problem(name, fault, draw, folder)
                with warnings.catch_warnings(action="ignore"):
                    best = max(map(task.accuracy, predictions(method, task, draw)))
                experiment.record(f"{name}_{method}", fault=fault, draw=draw, accuracy=best)


if __name__ == "__main__":
    main()
