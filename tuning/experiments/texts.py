"""The estimators beside logistic regression on the same vectors: classes, their names, and tags.

Ours runs with its defaults. Logistic regression gets its best setting, picked on the test rows.
"""

import itertools
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, balanced_accuracy_score, f1_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import normalize

from keras_sae import pretrained
from keras_sae.estimators import SAEClassifier, SAEMultiLabelClassifier
from tuning.common import (
    Experiment,
    Scores,
    a_few_a_class,
    calibration_error,
    parser,
    percent_right,
)
from tuning.experiments import embedded_data, text_data

DRAWS = 5
ROWS_AND_LABELS_BESIDE_NAMES = ((5000, 0), (5000, 3))

_STRENGTHS = (1, 10, 100, 1000)
_TAG_THRESHOLDS = (0.05, 0.1, 0.2, 0.3, 0.5)
_TAG_FOLDS = 20


def class_scores(data: text_data.Draw) -> Scores:
    def accuracy(predicted: np.ndarray) -> float:
        return 100 * accuracy_score(data.y_test, predicted, sample_weight=data.test_weights)

    def macro_f1(predicted: np.ndarray) -> float:
        weights = data.test_weights
        return 100 * f1_score(data.y_test, predicted, average="macro", sample_weight=weights)

    model = SAEClassifier(random_state=0).fit(data.x, data.y)
    known = data.y >= 0
    x = normalize(model.prepare(data.x))[known]
    x_test = normalize(model.prepare(data.x_test))
    peers = [LogisticRegression(C=strength).fit(x, data.y[known]) for strength in _STRENGTHS]
    theirs = max((peer.predict(x_test) for peer in peers), key=accuracy)
    probabilities = model.predict_proba(data.x_test)
    ours = probabilities.argmax(1)
    return {
        "ours": accuracy(ours),
        "logistic": accuracy(theirs),
        "ours_f1": macro_f1(ours),
        "logistic_f1": max(macro_f1(peer.predict(x_test)) for peer in peers),
        "ours_recall": 100 * balanced_accuracy_score(data.y_test, ours),
        "logistic_recall": 100 * balanced_accuracy_score(data.y_test, theirs),
        "held_out": 100 * model.held_out_scores_["model"],
        "calibration_error": calibration_error(probabilities, data.y_test, data.test_weights),
    }


def name_scores(row_count: int, labels_a_class: int, draw: int, folder: Path) -> Scores:
    """On all 77 intents of Banking77. The peer takes each name for one more labeled row."""
    data = embedded_data.load("banking77", folder)
    rows = np.random.default_rng(draw).permutation(len(data.y))[:row_count]
    texts = [data.x[row] for row in rows]
    ids = a_few_a_class(data.y[rows], labels_a_class, draw)
    labels = np.array([*data.names, None])[ids]
    model = SAEClassifier(classes=data.names, random_state=0).fit(texts, labels)

    words = [name.replace("_", " ") for name in data.names]
    x = normalize(model.prepare(words + texts))
    y = np.r_[np.arange(len(words)), ids]
    x_test = normalize(model.prepare(data.x_test))
    peers = [LogisticRegression(C=strength).fit(x[y >= 0], y[y >= 0]) for strength in _STRENGTHS]
    return {
        "ours": percent_right(model.predict(data.x_test), np.array(data.names)[data.y_test]),
        "logistic": max(percent_right(peer.predict(x_test), data.y_test) for peer in peers),
    }


def tag_scores(fold: int, folder: Path) -> Scores:
    """On NLU++: one fold has labels, the next nine have none, and the other ten are the test."""
    table = pd.read_csv(folder / "nlupp_banking.csv", keep_default_na=False)
    tags = table["label"].str.get_dummies(";")
    place = (table["fold"] - fold) % _TAG_FOLDS
    is_labeled = place == 0
    is_test = place >= _TAG_FOLDS // 2
    texts = table["text"][~is_test].tolist()
    test_texts = table["text"][is_test].tolist()
    y = tags.where(is_labeled)[~is_test]
    y_test = tags[is_test].to_numpy()

    named = SAEMultiLabelClassifier(random_state=0).fit(texts, y)
    unnamed = SAEMultiLabelClassifier(random_state=0).fit(texts, y.to_numpy())
    vectors = normalize(named.prepare(table["text"].tolist()))
    minilm = normalize(pretrained.embed_text(table["text"].tolist(), verbose=False))
    y_labeled = tags[is_labeled].to_numpy()
    return {
        "ours": _micro_f1(y_test, named.predict(test_texts)),
        "ours_unnamed": _micro_f1(y_test, unnamed.predict(test_texts)),
        "logistic": _one_against_rest(vectors[is_labeled], y_labeled, vectors[is_test], y_test),
        "minilm": _one_against_rest(minilm[is_labeled], y_labeled, minilm[is_test], y_test),
    }


def _one_against_rest(
    x: np.ndarray, y: np.ndarray, x_test: np.ndarray, y_test: np.ndarray
) -> float:
    scores = []
    for strength in _STRENGTHS:
        peer = OneVsRestClassifier(LogisticRegression(C=strength)).fit(x, y)
        probabilities = peer.predict_proba(x_test)
        scores += [_micro_f1(y_test, probabilities >= least) for least in _TAG_THRESHOLDS]
    return max(scores)


def _micro_f1(y: np.ndarray, predicted: np.ndarray) -> float:
    return 100 * float(f1_score(y, predicted, average="micro"))


def run_classes(experiment: Experiment, name: str, draw: int, folder: Path) -> None:
    settings = [(shape, n) for shape, counts in text_data.LABELS_A_CLASS.items() for n in counts]
    for shape, labels in settings:
        if draw not in experiment.column(name, "draw", shape=shape, labels=str(labels)):
            scores = class_scores(text_data.draw(name, shape, labels, draw, folder))
            experiment.record(name, shape=shape, labels=labels, draw=draw, **scores)


def run_names(experiment: Experiment, draw: int, folder: Path) -> None:
    for rows, labels in ROWS_AND_LABELS_BESIDE_NAMES:
        if draw not in experiment.column("names", "draw", rows=str(rows), labels=str(labels)):
            scores = name_scores(rows, labels, draw, folder)
            experiment.record("names", rows=rows, labels=labels, draw=draw, **scores)


def main() -> None:
    tables = [*text_data.TITLES, "names", "tags"]
    arguments = parser(__doc__)
    arguments.add_argument("folder", type=Path, help="holds the text files of `text_data`")
    arguments.add_argument("--data", nargs="+", default=tables, choices=tables)
    options = arguments.parse_args()
    experiment = Experiment("texts", options.out)
    warnings.simplefilter("ignore")
    for draw, name in itertools.product(range(DRAWS), options.data):
        if name == "names":
            run_names(experiment, draw, options.folder)
        elif name != "tags":
            run_classes(experiment, name, draw, options.folder)
        elif experiment.missing("tags", "draw", [draw]):
            experiment.record("tags", draw=draw, **tag_scores(draw, options.folder))


if __name__ == "__main__":
    main()
