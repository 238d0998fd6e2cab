"""An estimator's supervised autoencoder in NumPy, which predicts without Keras."""

from typing import NamedTuple, Self

import numpy as np

from keras_sae._numerics.calibration import softmax
from keras_sae._tables import TaskName


class Dense(NamedTuple):
    kernel: np.ndarray
    bias: np.ndarray

    def apply(self, x: np.ndarray) -> np.ndarray:
        return x @ self.kernel + self.bias


class Network(NamedTuple):
    """Dense layers with the SiLU activation give a code, on which two linear layers stand."""

    task: TaskName
    encoder: list[Dense]
    head: Dense
    decoder: Dense

    def codes(self, x: np.ndarray) -> np.ndarray:
        for layer in self.encoder:
            z = layer.apply(x)
            x = z * sigmoid(z)
        return x

    def scores_of_sums(self, sums: np.ndarray) -> np.ndarray:
        """The head's scores, from what the first layer gives before its activation."""
        rest = self._replace(encoder=self.encoder[1:])
        return self.head.apply(rest.codes(sums * sigmoid(sums)))

    def prediction(self, x: np.ndarray) -> np.ndarray:
        """Probabilities, or standardised targets."""
        return activated(self.head.apply(self.codes(x)), self.task)

    def reconstruction(self, x: np.ndarray) -> np.ndarray:
        return self.decoder.apply(self.codes(x))

    @property
    def weights(self) -> list[np.ndarray]:
        """The kernel and the bias of each layer: the encoder's, the head and the decoder."""
        return [weight for layer in (*self.encoder, self.head, self.decoder) for weight in layer]

    @classmethod
    def of_weights(cls, task: TaskName, weights: list[np.ndarray]) -> Self:
        *encoder, head, decoder = map(Dense, weights[::2], weights[1::2])
        return cls(task, encoder, head, decoder)


def activated(scores: np.ndarray, task: TaskName) -> np.ndarray:
    """The prediction, from the head's scores."""
    if task == "classification":
        return softmax(scores)
    return sigmoid(scores) if task == "multilabel" else scores


def sigmoid(x: np.ndarray) -> np.ndarray:
    """By tanh, which is quick and cannot overflow."""
    return 0.5 + 0.5 * np.tanh(0.5 * x)
