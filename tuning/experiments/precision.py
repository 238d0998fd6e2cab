"""What the encoders' quick arithmetic costs in accuracy, and what smaller photos would."""

import contextlib
import os
import warnings
from pathlib import Path
from unittest import mock

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize

from keras_sae.estimators import SAEClassifier
from tuning.common import Experiment, Scores, a_few_a_class, parser, percent_right
from tuning.experiments import embedded_data
from tuning.experiments.embedded_data import RawData

DRAWS = 3
SIDES = (224, 168, 112)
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
    for side in experiment.missing("sides", "side", SIDES):
        photos = embedded_data.load("cifar10", options.texts)
        experiment.record("sides", side=side, accuracy=at_side(photos, side))


if __name__ == "__main__":
    main()
