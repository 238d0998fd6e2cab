"""MNIST from 100 labels, with the frozen codes of `strokes_conv`.

The codes tell styles apart, and the recipe on pixels joins a style that has no label to its class.
So that one labels every training row, and a second model learns those labels from the codes.
"""

import keras
import numpy as np

from keras_sae import models, zoo
from tuning.common import Experiment, Scores, accuracy, parser
from tuning.experiments import semi_mnist

LABELS = 100
METHODS = {
    "pixels": "The recipe on pixels",
    "codes": "The recipe on the codes",
    "taught": "The recipe on the codes, with the first model's predictions as labels",
}


def _on_codes(codes: np.ndarray, y: np.ndarray, epochs: int) -> models.SupervisedAutoencoder:
    model = models.semi_supervised_sae(codes.shape[1], num_classes=10)
    model.fit(codes, y, epochs=epochs, verbose=0)
    return model


def errors(codes: np.ndarray, test_codes: np.ndarray, draw: int) -> Scores:
    (x, _), (x_test, y_test) = semi_mnist.mnist()
    few = semi_mnist.few_labels(LABELS, draw)
    teacher = semi_mnist.trained(LABELS, draw, semi_mnist.EPOCHS)
    predicted = teacher.predict(x, batch_size=1000, verbose=0)["prediction"].argmax(1)
    keras.utils.set_random_seed(draw)
    taught = _on_codes(codes, np.where(few >= 0, few, predicted), epochs=4)
    return {
        "pixels": 100 - accuracy(teacher, x_test, y_test),
        "codes": 100 - accuracy(_on_codes(codes, few, epochs=6), test_codes, y_test),
        "taught": 100 - accuracy(taught, test_codes, y_test),
    }


def main() -> None:
    experiment = Experiment("strokes_mnist", parser(__doc__).parse_args().out)
    entry = zoo.load("strokes_conv")
    codes, test_codes = (entry.encode(x, batch_size=256) for x, _ in semi_mnist.mnist())
    for draw in experiment.missing("errors", "draw", range(semi_mnist.DRAWS)):
        experiment.record("errors", draw=draw, **errors(codes, test_codes, draw))


if __name__ == "__main__":
    main()
