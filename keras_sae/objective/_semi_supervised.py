"""The terms through which unlabeled rows train the prediction.

They need no label of their own, but without any there are no classes to be consistent about.
"""

from typing import Any

import keras
from keras import ops

from keras_sae._backend import adversary
from keras_sae._utils.arguments import Tensor
from keras_sae.layers import ClusterPenalty, NeighborNoise
from keras_sae.objective._terms import Step, Term


class Consistency(Term):
    """A row's prediction must survive augmentation, noise and a virtual adversarial step.

        D(f(x), f(noise(augment(x)) + radius · spacing · r))

    The unit vector r is the worst direction at x (Miyato et al. 2018), and f(x) takes no gradient.
    """

    name, needs_labels = "consistency", True

    def __init__(
        self,
        weight: float,
        radius: float,
        spacing: keras.Variable,
        noise: NeighborNoise | None,
        seed: Any,
    ) -> None:
        self.weight, self.radius, self.spacing = weight, radius, spacing
        self.noise, self.seed = noise, seed

    def __call__(self, step: Step) -> Tensor:
        clean, perturbed = step.passes.clean(), step.passes.perturbed(self.seed)
        outputs, x = step.task.outputs, perturbed.x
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

    name, needs_labels = "entropy", True

    def __call__(self, step: Step) -> Tensor:
        p = step.task.probabilities(step.prediction)
        return -ops.sum(p * ops.log(p + 1e-20), axis=1)


class Balance(Term):
    """Keeps the predicted classes near their shares, so that none swallows another."""

    name, needs_labels = "balance", True

    def __init__(self, clusters: ClusterPenalty) -> None:
        self.weight, self.clusters = clusters.balance, clusters

    def __call__(self, step: Step) -> Tensor:
        self.clusters.observe(step.labels, step.share)
        return self.clusters.imbalance(step.task.probabilities(step.prediction), step.share)
