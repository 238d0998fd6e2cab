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
from keras_sae.objective._terms import Step, Term

_TINY = 1e-20  # keeps the logarithm of a probability of 0, and its gradient, finite


class Consistency(Term):
    """A row's prediction must survive augmentation, noise and a virtual adversarial step.

        D(f(x), f(noise(augment(x)) + radius · spacing · r))

    The unit vector r is the worst direction at x (Miyato et al. 2018), and f(x) takes no gradient.
    """

    name = "consistency"
    needs_labels = True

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

    def __call__(self, step: Step) -> Tensor:
        clean = step.passes.clean()
        perturbed = step.passes.perturbed(self.seed)
        outputs = _task(step).outputs
        x = perturbed.x
        if self.noise:
            x = ops.cast(self.noise(x, training=True), x.dtype)
        if self.radius and x.shape[-1]:
            before, direction = adversary.worst_step(clean.predict, clean.x, outputs, self.seed)
            x = x + self.radius * self.spacing * direction
        else:
            before = ops.stop_gradient(clean.predict(clean.x))
        return adversary.divergence(before, perturbed.predict(x), outputs)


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
