"""`SAEClassifier` on texts and photos, beside its peers on the same vectors."""

import os
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import NearestCentroid, NearestNeighbors
from sklearn.semi_supervised import LabelSpreading

from keras_sae import estimators
from keras_sae.estimators import SAEClassifier
from tuning.common import Experiment, a_few_a_class, calibration_error, parser
from tuning.experiments import embedded_data

DRAWS = 3
PEERS = {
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
            yield (
                LabelSpreading("knn", n_neighbors=neighbors, alpha=alpha).fit(x, y).predict(x_test)
            )
    else:
        import graphlearning

        both = np.r_[x, x_test]  # it cannot predict for new rows, so they are in its graph
        distances, places = NearestNeighbors(n_neighbors=21).fit(both).kneighbors(both)
        for neighbors in (10, 20):
            graph = graphlearning.weightmatrix.knn(
                None, neighbors, knn_data=(places, distances + 1e-6)
            )
            yield graphlearning.ssl.poisson(graph).fit_predict(np.flatnonzero(known), y[known])[
                len(x) :
            ]


def timed(data: embedded_data.Data) -> dict[str, float]:
    """The whole command, from a file to a saved model, with no vector in the cache."""
    labels = np.array([*data.names, ""])[a_few_a_class(data.y, 3, 0)]
    with tempfile.TemporaryDirectory() as folder:
        table, model = Path(folder, "texts.csv"), Path(folder, "model.keras")
        pd.DataFrame({"text": data.x, "intent": labels}).to_csv(table, index=False)
        command = [sys.executable, "-m", "_keras_sae_launcher", "fit", str(table)]
        start, environment = time.perf_counter(), {**os.environ, "KERAS_SAE_CACHE": folder}
        subprocess.run([*command, "--target=intent", f"--out={model}"], env=environment, check=True)
        seconds, truth = time.perf_counter() - start, np.array(data.names)[data.y_test]
        accuracy = estimators.load(model).score(data.x_test, truth)
    return {"accuracy": 100 * accuracy, "seconds": seconds}


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("folder", type=Path, help="holds the text files of `embedded_data`")
    arguments.add_argument(
        "--methods", nargs="+", default=["ours", *PEERS], choices=["ours", *PEERS]
    )
    arguments.add_argument("--data", nargs="+", default=list(embedded_data.TITLES))
    arguments.add_argument("--time", action="store_true", help="only time the command line")
    options = arguments.parse_args()
    experiment = Experiment("embeddings", options.out)
    if options.time:
        if not experiment.rows("banking77_timed"):
            found = timed(embedded_data.load("banking77", options.folder))
            experiment.record("banking77_timed", draw=0, **found)
        return
    for name in options.data:
        data, count = embedded_data.load(name, options.folder), embedded_data.LABELS_A_CLASS[name]
        for method in options.methods:
            for draw in experiment.missing(f"{name}_{method}", "draw", range(DRAWS)):
                y = a_few_a_class(data.y, count, draw)
                if method == "ours":
                    x, x_test = data.for_estimator()
                    p = SAEClassifier(random_state=0).fit(x, y).predict_proba(x_test)
                    found = {
                        "accuracy": 100 * np.mean(p.argmax(1) == data.y_test),
                        "confidence": 100 * p.max(1).mean(),
                        "calibration_error": calibration_error(p, data.y_test),
                    }
                else:
                    x, x_test = data.vectors()
                    with warnings.catch_warnings(action="ignore"):
                        tried = list(peer_predictions(method, x, y, x_test))
                    found = {"accuracy": 100 * max(np.mean(p == data.y_test) for p in tried)}
                experiment.record(f"{name}_{method}", draw=draw, **found)


if __name__ == "__main__":
    main()
