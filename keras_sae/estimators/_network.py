"""The ensemble's neural member, which also gives the codes and the reconstruction."""

import math
from collections.abc import Mapping
from typing import Any

import keras
import numpy as np

from keras_sae import models
from keras_sae.models._restart import remember

STEPS, EPOCHS, BATCH_SIZE = 500, 5, 128
DEFAULTS = {
    "units": (128, 64),
    "noise": 0.2,
    "radius": 0.3,
    "neighbor_noise": 0.0,
    "learning_rate": 6e-3,
}


class Network:
    """One compiled `semi_supervised_sae`, which every fit starts afresh."""

    def __init__(
        self, x: np.ndarray, output: dict[str, int], steps: int, options: Mapping[str, Any]
    ) -> None:
        self._x, self._steps = x, steps
        self.model = models.semi_supervised_sae(
            x.shape[1], **{**DEFAULTS, **options, **output, "scaling": None}
        )
        self.model.adapt(x)
        self.model.optimizer.build(self.model.trainable_variables)
        self._reset = remember(self.model.variables + self.model.optimizer.variables)

    def fit(self, rows: np.ndarray, y: np.ndarray) -> None:
        """Train on all rows, of which `rows` have these one-hot labels or targets."""
        self._reset()
        if self.model.task == "classification":
            labels = np.full(len(self._x), -1)
            labels[rows] = y.argmax(1)
        else:
            labels = np.full((len(self._x), y.shape[1]), np.nan)
            labels[rows] = y
        # Copies keep a small table from ending every pass in a short batch.
        order = np.tile(np.arange(len(labels)), math.ceil(4000 / len(labels)))
        steps = math.ceil(self._steps / EPOCHS)
        if steps:
            x, labels = (self._x[order], labels[order]) if len(labels) < 4000 else (self._x, labels)
            self.model.fit(x, labels, BATCH_SIZE, EPOCHS, 0, steps_per_epoch=steps)

    def scores(self, x: np.ndarray) -> np.ndarray:
        """The head's outputs before any softmax."""
        weights, bias = self.head()
        return self.model.encode(x) @ weights + bias

    def head(self) -> list[np.ndarray]:
        return [keras.ops.convert_to_numpy(weight) for weight in self.model.head.weights]
