"""`SAEClassifier` on texts and photos, beside its peers on the same vectors."""

import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import NearestCentroid, NearestNeighbors
from sklearn.semi_supervised import LabelSpreading

from keras_sae.estimators import SAEClassifier
from tuning.common import (
    Experiment,
    Scores,
    a_few_a_class,
    calibration_error,
    parser,
    percent_right,
)
from tuning.experiments import embedded_data
from tuning.experiments.embedded_data import RawData

DRAWS = 3
METHODS = {
    "ours": "Ours",
    "logistic": "Logistic regression",
    "mean": "Nearest class mean",
    "spreading": "`LabelSpreading`",
    "poisson": "Poisson learning",
}


def peer_predictions(
    peer: str, x: np.ndarray, y: np.ndarray, x_test: np.ndarray
) -> Iterator[np.ndarray]:
    """One for each of the peer's settings."""
    known = y >= 0
    if peer == "logistic":
        for strength in (1, 10, 100):
            yield LogisticRegression(C=strength).fit(x[known], y[known]).predict(x_test)
    elif peer == "mean":
        yield NearestCentroid().fit(x[known], y[known]).predict(x_test)
    elif peer == "spreading":
        for neighbors, alpha in ((10, 0.95), (20, 0.8), (20, 0.95)):
            spreading = LabelSpreading("knn", n_neighbors=neighbors, alpha=alpha)
            yield spreading.fit(x, y).predict(x_test)
    else:
        yield from _poisson_predictions(x, y, x_test)


def _poisson_predictions(x: np.ndarray, y: np.ndarray, x_test: np.ndarray) -> Iterator[np.ndarray]:
    import graphlearning

    labeled = np.flatnonzero(y >= 0)
    both = np.concatenate([x, x_test])  # it cannot predict for new rows, so they are in its graph
    distances, places = NearestNeighbors(n_neighbors=21).fit(both).kneighbors(both)
    for neighbors in (10, 20):
        graph = graphlearning.weightmatrix.knn(None, neighbors, knn_data=(places, distances + 1e-6))
        predicted = graphlearning.ssl.poisson(graph).fit_predict(labeled, y[labeled])
        yield predicted[len(x) :]


def peer_scores(peer: str, data: RawData, y: np.ndarray) -> Scores:
    """Of the peer's best setting, picked on the test rows."""
    x, x_test = data.estimator_vectors()
    with warnings.catch_warnings(action="ignore"):
        predictions = list(peer_predictions(peer, x, y, x_test))
    return {"accuracy": max(percent_right(predicted, data.y_test) for predicted in predictions)}


def our_scores(data: RawData, y: np.ndarray) -> Scores:
    x, x_test = data.for_estimator()
    probabilities = SAEClassifier(random_state=0).fit(x, y).predict_proba(x_test)
    return {
        "accuracy": percent_right(probabilities.argmax(1), data.y_test),
        "confidence": 100 * probabilities.max(1).mean(),
        "calibration_error": calibration_error(probabilities, data.y_test),
    }


def compare(experiment: Experiment, name: str, methods: list[str], folder: Path) -> None:
    """Record the missing draws on one data set."""
    data = embedded_data.load(name, folder)
    for method in methods:
        table = f"{name}_{method}"
        for draw in experiment.missing(table, "draw", range(DRAWS)):
            y = a_few_a_class(data.y, embedded_data.LABELS_A_CLASS[name], draw)
            scores = our_scores(data, y) if method == "ours" else peer_scores(method, data, y)
            experiment.record(table, draw=draw, **scores)


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("folder", type=Path, help="holds the text files of `embedded_data`")
    arguments.add_argument("--methods", nargs="+", default=list(METHODS), choices=METHODS)
    arguments.add_argument("--data", nargs="+", default=list(embedded_data.TITLES))
    options = arguments.parse_args()
    experiment = Experiment("embeddings", options.out)
    for name in options.data:
        compare(experiment, name, options.methods, options.folder)


if __name__ == "__main__":
    main()
