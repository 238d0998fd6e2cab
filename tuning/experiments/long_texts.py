"""Texts whose deciding sentence is hidden at a random place among sentences of film reviews."""

import itertools
import warnings
from pathlib import Path

import numpy as np

from keras_sae.estimators import SAEClassifier
from tuning.common import Experiment, Scores, only_at, parser
from tuning.experiments import text_data

DRAWS = 3
TITLES = {"trec": "TREC", "banking77": "Banking77, 10 intents"}
LONG_SHARES = (0, 45, 100)  # of the training rows, in percent

_OTHER_WORDS = 400
_ROWS = 200
_LABELS = 150
_TEST_ROWS = 300
_MOST_CLASSES = 10


def _hidden(text: str, others: list[str], rng: np.random.Generator) -> str:
    sentences: list[str] = []
    while sum(len(sentence.split()) for sentence in sentences) < _OTHER_WORDS:
        sentences.append(others[rng.integers(len(others))])
    sentences.insert(int(rng.integers(len(sentences) + 1)), text)
    return " ".join(sentences)


def scores(name: str, long_share: int, draw: int, folder: Path) -> Scores:
    """The accuracy on the test rows as they are, and on the same rows hidden."""
    rng = np.random.default_rng(draw)
    train, test = text_data.parts(name, folder)
    classes = rng.permutation(np.unique(train["category"]))[:_MOST_CLASSES]
    train = train[train["category"].isin(classes)].sample(_ROWS, random_state=draw)
    test = test[test["category"].isin(classes)].sample(_TEST_ROWS, random_state=draw)
    ids = {category: place for place, category in enumerate(classes)}
    reviews, test_reviews = (part["text"].tolist() for part in text_data.parts("sst2", folder))

    is_long = rng.permutation(_ROWS) < _ROWS * long_share / 100
    pairs = zip(train["text"], is_long, strict=True)
    x = [_hidden(text, reviews, rng) if long else text for text, long in pairs]
    few = only_at(train["category"].map(ids).to_numpy(), np.arange(_LABELS))
    classifier = SAEClassifier(unlabeled=-1, random_state=0).fit(x, few)
    y_test = test["category"].map(ids).to_numpy()
    hidden = [_hidden(text, test_reviews, rng) for text in test["text"]]
    return {
        "short": 100 * classifier.score(test["text"].tolist(), y_test),
        "hidden": 100 * classifier.score(hidden, y_test),
    }


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("folder", type=Path, help="holds the text files of `text_data`")
    options = arguments.parse_args()
    experiment = Experiment("long_texts", options.out)
    warnings.simplefilter("ignore")
    for draw, name, share in itertools.product(range(DRAWS), TITLES, LONG_SHARES):
        if draw not in experiment.column(name, "draw", long=str(share)):
            found = scores(name, share, draw, options.folder)
            experiment.record(name, long=share, draw=draw, **found)


if __name__ == "__main__":
    main()
