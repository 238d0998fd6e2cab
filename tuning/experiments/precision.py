"""What the encoders' quick arithmetic costs in accuracy, and what smaller photos would."""

import contextlib
import os
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize

from keras_sae.estimators import SAEClassifier
from tuning.common import Experiment, Scores, a_few_a_class, parser, percent_right
from tuning.experiments import embedded_data, finding, pile, rare_data, text_data
from tuning.experiments.embedded_data import RawData

DRAWS = 3
SIDES = (224, 168, 112)
PAIRED_DRAWS = 10
RECALL_DRAWS = 25  # one row that is found sooner changes all later rounds
_TEXT_LABELS = 8  # a class
_SEARCHED = ("software", "banking77", "clinc150")
PAIRED = {
    **{f"classes_{name}": title for name, title in text_data.TITLES.items()},
    "names": "CIFAR-10, from the class names",
    **{f"recall_{name}": f"{rare_data.TITLES[name]}, recall" for name in _SEARCHED},
}
_SIDE_ROWS = 500  # to train on, and as many to test


def _in_float32() -> contextlib.AbstractContextManager[object]:
    return mock.patch.dict(os.environ, KERAS_SAE_PRECISION="float32")


def compared(data: RawData, y: np.ndarray) -> Scores:
    """The model of quick vectors is also given float32 ones, as on another CPU."""
    x, x_test = data.for_estimator()
    model = SAEClassifier(random_state=0).fit(x, y)
    quick = model.predict(x_test)
    with _in_float32():
        x, x_test = data.for_estimator()
        moved = model.predict(x_test)
        exact = SAEClassifier(random_state=0).fit(x, y).predict(x_test)
    predictions = {"exact": exact, "quick": quick, "moved": moved}
    scores = {name: percent_right(own, data.y_test) for name, own in predictions.items()}
    return scores | {"same": percent_right(moved, quick)}


def text_accuracy(name: str, folder: Path, draw: int) -> float:
    data = text_data.draw(name, "even", _TEXT_LABELS, draw, folder)
    predicted = SAEClassifier(random_state=0).fit(data.x, data.y).predict(data.x_test)
    return percent_right(predicted, data.y_test)


def accuracy_from_names(folder: Path, draw: int) -> float:
    """No label is given, so the pile's photos can be scored beside the test's."""
    train, test = pile.photos(folder, draw)
    scored = pd.concat([train, test])
    predicted = pile.fitted_on_names(train, draw).predict(scored[["path"]])
    return percent_right(predicted, scored["label"].to_numpy())


def paired_runs(texts: Path, photos: Path) -> dict[str, Callable[[int], float]]:
    """From a draw to its score, by the names of `PAIRED`."""
    piles = rare_data.piles(texts, Path(), photos)

    def recall(name: str, draw: int) -> float:
        return finding.first_recall(piles[name](draw), draw)

    return {
        **{f"classes_{name}": partial(text_accuracy, name, texts) for name in text_data.TITLES},
        **{f"recall_{name}": partial(recall, name) for name in _SEARCHED},
        "names": partial(accuracy_from_names, photos),
    }


def at_side(data: RawData, side: int) -> float:
    """The accuracy of a logistic regression on DINOv2's vectors of photos of so many pixels."""
    import torch
    from transformers import AutoImageProcessor, AutoModel

    sizes = {"size": {"shortest_edge": side * 8 // 7}, "crop_size": side}
    processor = AutoImageProcessor.from_pretrained("facebook/dinov2-small", **sizes)
    model = AutoModel.from_pretrained("facebook/dinov2-small", dtype=torch.bfloat16).eval()

    def vectors(photos: np.ndarray) -> np.ndarray:
        parts = []
        for batch in np.array_split(photos[:_SIDE_ROWS], _SIDE_ROWS // 10):
            inputs = processor(list(batch), return_tensors="pt").to(torch.bfloat16)
            with torch.inference_mode():
                parts.append(model(**inputs).pooler_output.float().numpy())
        return normalize(np.concatenate(parts))

    line = LogisticRegression(C=10).fit(vectors(np.asarray(data.x)), data.y[:_SIDE_ROWS])
    return percent_right(line.predict(vectors(np.asarray(data.x_test))), data.y_test[:_SIDE_ROWS])


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("texts", type=Path, help="holds the text files")
    options = arguments.parse_args()
    experiment = Experiment("precision", options.out)
    warnings.simplefilter("ignore")
    for name, labels in embedded_data.LABELS_A_CLASS.items():
        data = embedded_data.load(name, options.texts)
        for draw in experiment.missing(name, "draw", range(DRAWS)):
            y = a_few_a_class(data.y, labels, draw)
            experiment.record(name, draw=draw, **compared(data, y))
    for name, score in paired_runs(options.texts, experiment.scratch / "photos").items():
        draws = RECALL_DRAWS if name.startswith("recall") else PAIRED_DRAWS
        for draw in experiment.missing(name, "draw", range(draws)):
            with _in_float32():
                exact = score(draw)
            experiment.record(name, draw=draw, exact=exact, quick=score(draw))
    for side in experiment.missing("sides", "side", SIDES):
        photos = embedded_data.load("cifar10", options.texts)
        experiment.record("sides", side=side, accuracy=at_side(photos, side))


if __name__ == "__main__":
    main()
