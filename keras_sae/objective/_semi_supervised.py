"""The terms through which unlabeled rows train the prediction.

They need no label of their own, but without any there are no classes to be consistent about.
"""

from typing import NamedTuple

import keras
import numpy as np
from keras import ops

from keras_sae._backend import adversary
from keras_sae._utils.arguments import Tensor
from keras_sae.layers import ClusterPenalty, NeighborNoise
from keras_sae.objective._tasks import Task
from keras_sae.objective._terms import Passes, Step, Term, Total, total_of_rows

_TINY = 1e-20  # keeps the logarithm of a probability of 0, and its gradient, finite

# Which rows of a large batch the consistency term takes. Chosen on held-out training rows.
_ONE_IN = 3
_LEAST_PRIORITY = 0.1  # as a fraction of the mean one, so that no row is left out for good


class Consistency(Term):
    """A row's prediction must survive augmentation, noise and a virtual adversarial step.

        D(f(x), f(noise(augment(x)) + radius · spacing · r))

    The unit vector r is the worst direction at x (Miyato et al. 2018), and f(x) takes no gradient.

    Its passes are most of a step's work, and a row that is far from any border learns little from
    them. So a `fit` in large batches sets `takes_doubtful_rows`, for a mean over those alone.
    """

    name = "consistency"
    needs_labels = True
    takes_doubtful_rows = False

    def __init__(
        self,
        weight: float,
        radius: float,
        spacing: keras.Variable,
        noise: NeighborNoise | None,
        seed: keras.random.SeedGenerator,
    ) -> None:
        self.weight = weight
        self.radius = radius
        self.spacing = spacing
        self.noise = noise
        self.seed = seed

    def __call__(self, step: Step) -> Tensor | Total:
        task = _task(step)
        if not self.takes_doubtful_rows:
            return self._divergences(step.passes, task.outputs)
        rows = doubtful_rows(task.probabilities(step.prediction), step.row_weights, self.seed)
        divergences = self._divergences(step.passes.of_rows(rows), task.outputs)
        return total_of_rows(divergences, ops.take(step.row_weights, rows))

    def _divergences(self, passes: Passes, outputs: str) -> Tensor:
        clean = passes.clean()
        perturbed = passes.perturbed(self.seed)
        x = perturbed.x
        if self.noise:
            x = ops.cast(self.noise(x, training=True), x.dtype)
        if self.radius and x.shape[-1]:
            before, direction = adversary.worst_step(clean.predict, clean.x, outputs, self.seed)
            x = x + self.radius * self.spacing * direction
        else:
            before = ops.stop_gradient(clean.predict(clean.x))
        return adversary.divergence(before, perturbed.predict(x), outputs)


def doubtful_rows(
    probabilities: Tensor, row_weights: Tensor, seed: keras.random.SeedGenerator
) -> Tensor:
    """The positions, in order, of a third of a batch's rows.

    A row's chance grows with the square root of the probability that its class is another. Rows
    of weight 0, which only pad the batch, come last.
    """
    probabilities = ops.stop_gradient(ops.cast(probabilities, "float32"))
    leader = ops.one_hot(ops.argmax(probabilities, axis=1), probabilities.shape[1], dtype="float32")
    doubt = ops.sqrt(ops.sum(probabilities * (1 - leader), axis=1) + _TINY)
    priority = doubt + _LEAST_PRIORITY * ops.mean(doubt)
    draws = 1 - keras.random.uniform(ops.shape(priority), dtype="float32", seed=seed)
    keys = ops.where(row_weights > 0, priority / draws, 0.0)
    _, rows = ops.top_k(keys, ops.shape(keys)[0] // _ONE_IN)
    return ops.sort(rows)


class Entropy(Term):
    """Entropy minimisation (Grandvalet and Bengio 2004), which moves borders away from rows."""

    name = "entropy"
    needs_labels = True

    def __call__(self, step: Step) -> Tensor:
        p = _task(step).probabilities(step.prediction)
        return -ops.sum(p * ops.log(p + _TINY), axis=1)


class Balance(Term):
    """Keeps the predicted classes near their shares, so that none swallows another."""

    name = "balance"
    needs_labels = True

    def __init__(self, clusters: ClusterPenalty) -> None:
        self.weight = clusters.balance
        self.clusters = clusters

    def __call__(self, step: Step) -> Tensor:
        counts = step.row_weights
        if "prediction" in step.sample_weights:  # a label of weight 0 is none
            counts = counts * ops.cast(step.sample_weights["prediction"] > 0, counts.dtype)
        self.clusters.observe(step.labels, counts)
        probabilities = _task(step).probabilities(step.prediction)
        return self.clusters.imbalance(probabilities, step.row_weights)


class Line(NamedTuple):
    """From scaled rows to standardised targets, or to the logit of the second of two classes."""

    weights: np.ndarray
    bias: np.ndarray


class LinearTeacher(Term):
    """Holds the prediction for every row near that of a linear model, if a `fit` has set one."""

    name = "linear"
    needs_labels = True
    line: Line | None = None

    def __call__(self, step: Step) -> Tensor:
        if self.line is None:
            return None
        task = _task(step)
        x, predict = step.passes.clean()
        target = ops.matmul(x, ops.cast(self.line.weights, x.dtype))
        target += ops.cast(self.line.bias, x.dtype)
        if task.outputs == "regression":  # `step.prediction` may be in the user's units
            return adversary.divergence(target, predict(x), task.outputs)
        target = ops.sigmoid(ops.concatenate([-target, target], axis=1))
        return adversary.divergence(target, task.probabilities(step.prediction), task.outputs)


def _task(step: Step) -> Task:
    assert step.task is not None, "a term that needs labels never runs in a plain autoencoder"
    return step.task
