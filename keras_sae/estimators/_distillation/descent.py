"""Training the network on its lesson.

    loss = L_p(head(h), answers) + reconstruction_weight · mean((decoder(h) - x)²),  h = encoder(x)

L_p is the cross-entropy, or half the squared error. Under each, its gradient by the head's scores
is the prediction less the answer.
"""

import math
from typing import NamedTuple

import numpy as np

from keras_sae._prediction.network import Network, activated
from keras_sae._tables import TaskName
from keras_sae._utils.arguments import Shape
from keras_sae.estimators._backpropagation import (
    Adam,
    ForwardPass,
    constant,
    random_encoder,
    rate_at,
)
from keras_sae.estimators._distillation.lesson import Lesson

BATCH_SIZE = 128
RECONSTRUCTION_WEIGHT = 0.2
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
    encoder = random_encoder(lesson.x.shape[1], units, first_scale, rng)
    head = constant(units[-1], _scores_of(lesson.answers.mean(0), task))
    return Network(task, encoder, head, constant(units[-1], lesson.x.mean(0)))


def trained(
    network: Network, lesson: Lesson, schedule: Schedule, rng: np.random.Generator
) -> Network:
    """By Adam, at a rate that warms up and then falls to zero. The network changes in place."""
    steps, learning_rate, plain_width = schedule
    # Most columns of a table may be noise, which a lasso penalty keeps out. A vector's are not.
    of_columns = network.encoder[0].kernel[:plain_width]
    lasso = min(_LASSO * plain_width, _MOST_LASSO)
    adam = Adam(network.weights)
    passes = math.ceil(steps * BATCH_SIZE / len(lesson.x))
    order = np.concatenate([rng.permutation(len(lesson.x)) for _ in range(passes)])
    for step, rows in enumerate(order[: steps * BATCH_SIZE].reshape(steps, BATCH_SIZE)):
        rate = rate_at(step, steps, learning_rate)
        adam.step(gradients(network, lesson.x[rows], lesson.answers[rows]), rate)
        of_columns -= of_columns.clip(-rate * lasso, rate * lasso)
    return network


def gradients(network: Network, x: np.ndarray, answers: np.ndarray) -> list[np.ndarray]:
    """Of the mean loss of these rows, by each of `network.weights`."""
    forward = ForwardPass(network, x)
    by_scores = (activated(forward.scores, network.task) - answers) / len(x)
    by_reconstruction = (forward.reconstruction - x) * (2 * RECONSTRUCTION_WEIGHT / x.size)
    return forward.gradients(by_scores, by_reconstruction)


def _scores_of(prediction: np.ndarray, task: TaskName) -> np.ndarray:
    """The inverse of `activated`."""
    if task == "regression":
        return prediction
    shares = prediction.clip(_LEAST_SHARE, 1 - _LEAST_SHARE)
    return np.log(shares if task == "classification" else shares / (1 - shares))
