"""How often the interval that `fit` states holds the truth, over many draws of random labels."""

import itertools
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from keras_sae.estimators import SAEClassifier
from tuning.common import Experiment, Scores, only_at, parser

DRAWS = 100
LABELS = 50
DISTANCES = {"easy": 4.0, "hard": 1.2, "hopeless": 0.0}  # between the classes, in deviations
SHARES = {"even": 0.5, "uneven": 0.2}  # of the second class
MADE_UP = [f"{task}_{shape}" for task, shape in itertools.product(DISTANCES, SHARES)]
ABSTRACTS = "antihistamines"

_ROWS = 200
_TEST_ROWS = 5000
_COLUMNS = 8


def _scores(classifier: SAEClassifier, truth: float) -> Scores:
    rows = classifier.held_out_scores_["rows"]
    right = round(classifier.held_out_scores_["model"] * rows)
    return {"rows": rows, "right": right, "truth": 100 * truth}


def made_up(name: str, draw: int) -> Scores:
    """Two normal classes. The truth is the accuracy on new rows."""
    task, shape = name.split("_")
    rng = np.random.default_rng(draw)
    y = (rng.random(_ROWS + _TEST_ROWS) < SHARES[shape]).astype(int)
    x = rng.normal(size=(len(y), _COLUMNS)) + y[:, None] * DISTANCES[task] / _COLUMNS**0.5
    few = only_at(y[:_ROWS], np.arange(LABELS))
    classifier = SAEClassifier(unlabeled=-1, random_state=draw).fit(x[:_ROWS], few)
    return _scores(classifier, classifier.score(x[_ROWS:], y[_ROWS:]))


def abstracts(folder: Path, draw: int) -> Scores:
    """The truth is the accuracy on the table's other rows."""
    table = pd.read_csv(folder / "screening_antihistamines.csv")
    y = pd.factorize(table["relevant"])[0]
    x = table[["title", "abstract"]]
    few = only_at(y, np.random.default_rng(draw).permutation(len(y))[:LABELS])
    classifier = SAEClassifier(unlabeled=-1, random_state=draw).fit(x, few)
    return _scores(classifier, classifier.score(x[few < 0], y[few < 0]))


def main() -> None:
    names = [*MADE_UP, ABSTRACTS]
    arguments = parser(__doc__)
    arguments.add_argument("folder", type=Path, help="holds screening_antihistamines.csv")
    arguments.add_argument("--only", nargs="+", choices=names, default=names)
    options = arguments.parse_args()
    experiment = Experiment("coverage", options.out)
    warnings.simplefilter("ignore")
    for name in options.only:
        for draw in experiment.missing(name, "draw", range(DRAWS)):
            scores = abstracts(options.folder, draw) if name == ABSTRACTS else made_up(name, draw)
            experiment.record(name, draw=draw, **scores)


if __name__ == "__main__":
    main()
