"""What users of `semi_supervised_sae` wait for. The case `recipe` needs the real MNIST."""

import itertools
from collections.abc import Callable
from functools import partial

import keras
import numpy as np

from benchmarks import recipe_peer
from benchmarks.data import images
from benchmarks.timing import Contender, Result, fitting, product_rate, race
from keras_sae import datasets, models

_DRAWS = 3
_EPOCHS = 20
_LABELS = 100

Predict = Callable[[np.ndarray], np.ndarray]  # from images to classes
Train = Callable[[np.ndarray, np.ndarray], Predict]


def recipe(rounds: int) -> Result:
    """From building the model to its test error. Each round has another draw of labels."""
    (x, y), (x_test, y_test) = datasets.load("mnist")
    trainers: dict[str, Train] = {
        "ours": partial(_ours, batch_size=None),
        "ours, `batch_size=256`": partial(_ours, batch_size=256),
        "pytorch": _pytorch,
    }
    errors: dict[str, list[float]] = {name: [] for name in trainers}

    def next_draw(name: str) -> float:
        draw = len(errors[name])
        keras.utils.set_random_seed(draw)
        predict = trainers[name](x, datasets.hide_labels(y, _LABELS, seed=draw, stratify=True))
        errors[name].append(round(100 * float(np.mean(predict(x_test) != y_test)), 2))
        return errors[name][-1]

    contenders: dict[str, Contender] = {name: partial(next_draw, name) for name in trainers}
    result = race(contenders, min(rounds, _DRAWS), warm_up=False)
    for name, found in errors.items():
        result[name]["errors"] = found
    ceiling = _operations(len(x)) / product_rate()
    return result | {"ceiling": {"median": round(ceiling, 1)}}


def _ours(x: np.ndarray, y: np.ndarray, batch_size: int | None) -> Predict:
    model = models.semi_supervised_sae((28, 28), num_classes=10)
    model.fit(x, y, batch_size, _EPOCHS, verbose=0)
    return lambda rows: np.argmax(model.head(model.encode(rows)), axis=1)


def _pytorch(x: np.ndarray, y: np.ndarray) -> Predict:
    adapted = models.semi_supervised_sae((28, 28), num_classes=10)
    adapted.adapt(x)
    peer = recipe_peer.Recipe(adapted)
    peer.fit(x, y, _EPOCHS)
    return peer.classes


def _operations(rows: int) -> float:
    """In the matrix products of all steps, if the rows are projected beforehand."""
    encoder_and_head = _kernel_values(100, 512, 256, 10)
    trained_pass = 3 * encoder_and_head - _kernel_values(100, 512)  # the input needs no gradient
    of_every_row = trained_pass + 3 * _kernel_values(256, 64, 784)
    noise = 2 * _kernel_values(100, 1200)
    of_a_doubtful_row = 2 * encoder_and_head + noise + trained_pass
    drawn_rows = _EPOCHS * (rows - _LABELS) * 8 / 7
    return 2 * drawn_rows * (of_every_row + of_a_doubtful_row / 3)


def _kernel_values(*widths: int) -> int:
    return sum(before * after for before, after in itertools.pairwise(widths))


def conv_recipe_epoch(rounds: int) -> Result:
    """The last of a fit's epochs with `encoder="conv"`, on as many rows as MNIST has."""
    x, y = images(60000)
    few = datasets.hide_labels(y, _LABELS, seed=0, stratify=True)
    contenders = {}
    for name, batch_size in (("ours", None), ("ours, `batch_size=256`", 256)):
        model = models.semi_supervised_sae((28, 28), num_classes=10, encoder="conv")
        contenders[name] = fitting(
            model, x, few, batch_size=batch_size, initial_epoch=_EPOCHS - 1, epochs=_EPOCHS
        )
    return race(contenders, min(rounds, _DRAWS))
