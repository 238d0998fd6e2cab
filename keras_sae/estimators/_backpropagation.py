"""Training a network in NumPy, which for one so small takes less time than starting Keras."""

import itertools
import math

import numpy as np

from keras_sae._prediction.network import Dense, Network, sigmoid
from keras_sae._utils.arguments import Shape

_WARM_UP_STEPS = 20
_MEAN_DECAY = 0.9  # Adam's β₁
_SQUARE_DECAY = 0.99  # Adam's β₂


def random_encoder(
    width: int, units: Shape, first_scale: float, rng: np.random.Generator
) -> list[Dense]:
    """With He's weights, which in the first layer are multiplied by `first_scale`."""
    encoder = []
    for depth, shape in enumerate(itertools.pairwise((width, *units))):
        deviation = math.sqrt(2 / shape[0]) * (1 if depth else first_scale)
        kernel = deviation * rng.standard_normal(shape, "float32")
        encoder.append(Dense(kernel, np.zeros(shape[1], "float32")))
    return encoder


def constant(inputs: int, outputs: np.ndarray) -> Dense:
    """A layer that gives these outputs for every row."""
    return Dense(np.zeros((inputs, len(outputs)), "float32"), outputs.astype("float32"))


class ForwardPass:
    """A network's outputs for some rows, and the way back from those.

    Attributes:
        scores: The head's, before its activation.
    """

    def __init__(self, network: Network, x: np.ndarray) -> None:
        self._network = network
        self._inputs = []
        self._slopes = []
        for layer in network.encoder:
            self._inputs.append(x)
            z = layer.apply(x)
            gate = sigmoid(z)
            x = z * gate
            self._slopes.append(gate + x * (1 - gate))
        self._codes = x
        self.scores = network.head.apply(x)
        self.reconstruction = network.decoder.apply(x)

    def gradients(self, by_scores: np.ndarray, by_reconstruction: np.ndarray) -> list[np.ndarray]:
        """Of a loss, by each of `network.weights`, from its gradients by the two outputs."""
        network = self._network
        by_codes = by_scores @ network.head.kernel.T + by_reconstruction @ network.decoder.kernel.T
        inputs = [*self._inputs, self._codes, self._codes]
        by_outputs = [*self._by_sums(by_codes), by_scores, by_reconstruction]
        found = []
        for layer_inputs, by_layer_outputs in zip(inputs, by_outputs, strict=True):
            found += [layer_inputs.T @ by_layer_outputs, by_layer_outputs.sum(0)]
        return found

    def slopes_of_score(self) -> np.ndarray:
        """The gradient of a head's one score by each row."""
        by_sums = self._by_sums(self._network.head.kernel.T)
        return by_sums[0] @ self._network.encoder[0].kernel.T

    def _by_sums(self, by_codes: np.ndarray) -> list[np.ndarray]:
        """The gradient by what each layer of the encoder gives before its activation."""
        found = [by_codes * self._slopes[-1]]
        for depth in reversed(range(1, len(self._slopes))):
            by_inputs = found[0] @ self._network.encoder[depth].kernel.T
            found.insert(0, by_inputs * self._slopes[depth - 1])
        return found


def rate_at(step: int, steps: int, learning_rate: float) -> float:
    """It warms up, and then falls to zero."""
    return learning_rate * min((step + 1) / _WARM_UP_STEPS, 1) * (1 - step / steps)


class Adam:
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
