"""Training the network in NumPy, which for one so small takes less time than starting Keras.

    loss = L_p(head(h), answers) + reconstruction_weight · mean((decoder(h) - x)²),  h = encoder(x)

L_p is the cross-entropy, or half the squared error. Under each, its gradient by the head's scores
is the prediction less the answer.
"""

import itertools
import math
from typing import NamedTuple

import numpy as np

from keras_sae._prediction.network import Dense, Network, activated, sigmoid
from keras_sae._tables import TaskName
from keras_sae._utils.arguments import Shape
from keras_sae.estimators._distillation.lesson import Lesson

BATCH_SIZE = 128
RECONSTRUCTION_WEIGHT = 0.2
_WARM_UP_STEPS = 20
_MEAN_DECAY = 0.9  # Adam's β₁
_SQUARE_DECAY = 0.99  # Adam's β₂
_LEAST_SHARE = 1e-4  # of a class or a tag, for the head's first bias
_LASSO = 0.0008  # for each feature
_MOST_LASSO = 0.08


class Schedule(NamedTuple):
    steps: int
    learning_rate: float
    plain_width: int  # how many features are no part of a vector


def untrained(
    task: TaskName, lesson: Lesson, units: Shape, first_scale: float, rng: np.random.Generator
) -> Network:
    """It gives every row the mean answer."""
    width = lesson.x.shape[1]
    encoder = []
    for depth, shape in enumerate(itertools.pairwise((width, *units))):
        deviation = math.sqrt(2 / shape[0]) * (1 if depth else first_scale)
        kernel = deviation * rng.standard_normal(shape, "float32")
        encoder.append(Dense(kernel, np.zeros(shape[1], "float32")))
    head = _constant(units[-1], _scores_of(lesson.answers.mean(0), task))
    return Network(task, encoder, head, _constant(units[-1], lesson.x.mean(0)))


def trained(
    network: Network, lesson: Lesson, schedule: Schedule, rng: np.random.Generator
) -> Network:
    """By Adam, at a rate that warms up and then falls to zero. The network changes in place."""
    steps, learning_rate, plain_width = schedule
    # Most columns of a table may be noise, which a lasso penalty keeps out. A vector's are not.
    of_columns = network.encoder[0].kernel[:plain_width]
    lasso = min(_LASSO * plain_width, _MOST_LASSO)
    adam = _Adam(network.weights)
    passes = math.ceil(steps * BATCH_SIZE / len(lesson.x))
    order = np.concatenate([rng.permutation(len(lesson.x)) for _ in range(passes)])
    for step, rows in enumerate(order[: steps * BATCH_SIZE].reshape(steps, BATCH_SIZE)):
        rate = learning_rate * min((step + 1) / _WARM_UP_STEPS, 1) * (1 - step / steps)
        adam.step(gradients(network, lesson.x[rows], lesson.answers[rows]), rate)
        of_columns -= of_columns.clip(-rate * lasso, rate * lasso)
    return network


def gradients(network: Network, x: np.ndarray, answers: np.ndarray) -> list[np.ndarray]:
    """Of the mean loss of these rows, by each of `network.weights`."""
    inputs = []
    slopes = []
    codes = x
    for layer in network.encoder:
        inputs.append(codes)
        z = layer.apply(codes)
        gate = sigmoid(z)
        codes = z * gate
        slopes.append(gate + codes * (1 - gate))

    by_scores = (activated(network.head.apply(codes), network.task) - answers) / len(x)
    by_reconstruction = (network.decoder.apply(codes) - x) * (2 * RECONSTRUCTION_WEIGHT / x.size)
    found = [*_by_weights(codes, by_scores), *_by_weights(codes, by_reconstruction)]

    by_output = by_scores @ network.head.kernel.T + by_reconstruction @ network.decoder.kernel.T
    for depth in reversed(range(len(network.encoder))):
        by_z = by_output * slopes[depth]
        found = [*_by_weights(inputs[depth], by_z), *found]
        if depth:
            by_output = by_z @ network.encoder[depth].kernel.T
    return found


def _by_weights(inputs: np.ndarray, by_outputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The gradients by a dense layer's kernel and bias."""
    return inputs.T @ by_outputs, by_outputs.sum(0)


def _constant(inputs: int, outputs: np.ndarray) -> Dense:
    return Dense(np.zeros((inputs, len(outputs)), "float32"), outputs.astype("float32"))


def _scores_of(prediction: np.ndarray, task: TaskName) -> np.ndarray:
    """The inverse of `activated`."""
    if task == "regression":
        return prediction
    shares = prediction.clip(_LEAST_SHARE, 1 - _LEAST_SHARE)
    return np.log(shares if task == "classification" else shares / (1 - shares))


class _Adam:
    """Changes its weights in place (Kingma and Ba 2015)."""

    def __init__(self, weights: list[np.ndarray]) -> None:
        self._weights = weights
        self._means = [np.zeros_like(weight) for weight in weights]
        self._squares = [np.zeros_like(weight) for weight in weights]
        self._steps = 0

    def step(self, gradients: list[np.ndarray], rate: float) -> None:
        self._steps += 1
        rate *= math.sqrt(1 - _SQUARE_DECAY**self._steps) / (1 - _MEAN_DECAY**self._steps)
        parts = zip(self._weights, gradients, self._means, self._squares, strict=True)
        for weight, gradient, mean, square in parts:
            mean += (1 - _MEAN_DECAY) * (gradient - mean)
            square += (1 - _SQUARE_DECAY) * (np.square(gradient) - square)
            weight -= rate * mean / (np.sqrt(square) + 1e-8)
