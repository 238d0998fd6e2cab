"""The ensemble's neural member, which also gives the codes and the reconstruction."""

import math
from collections.abc import Mapping
from typing import Any

import keras
import numpy as np
from scipy import special

from keras_sae import models
from keras_sae._backend import structure
from keras_sae._backend.restart import remember
from keras_sae._numerics import calibration
from keras_sae._numerics.propagation import Propagation

STEPS, EPOCHS, BATCH_SIZE = 500, 5, 128
DEFAULTS = {
    "units": (128, 64),
    "noise": 0.2,
    "radius": 0.3,
    "neighbor_noise": 0.0,
    "learning_rate": 6e-3,
    "class_shares": "labels",  # which the other members and the calibration assume too
}
WIDE_DEFAULTS = {**DEFAULTS, "units": (256,), "noise": 0.3, "components": None, "radius": 0.4}
_SURE = 0.8  # below this probability, a row stays unlabeled for the network
_XLA_STEPS = 4000  # fewer do not repay compiling, whose memory TensorFlow never frees
_UNSEEN_ROWS = 500
_UNKNOWN_ACCURACY = 0.7  # usual from one label a class


class Network:
    """One compiled `semi_supervised_sae`, which every fit starts afresh."""

    _batch_size = BATCH_SIZE

    def __init__(
        self,
        x: np.ndarray,
        output: dict[str, int],
        steps: int,
        options: Mapping[str, Any],
        fits: int = 1,
    ) -> None:
        self._x, self._steps = x, steps
        # Each fit would train a user's layer further.
        options = {
            n: structure.copy(v) if isinstance(v, keras.Layer) else v for n, v in options.items()
        }
        self.model = models.semi_supervised_sae(
            x.shape[1], **{**DEFAULTS, **options, **output, "scaling": None}
        )
        if keras.backend.backend() == "tensorflow" and fits * steps < _XLA_STEPS:
            self.model.jit_compile = False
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
            self.model.fit(x, labels, self._batch_size, EPOCHS, 0, steps_per_epoch=steps)

    def held_out_scores(self, rows: np.ndarray, y: np.ndarray, held_out: np.ndarray) -> np.ndarray:
        self.fit(rows, y)
        return self.scores(self._x[held_out])

    def scores(self, x: np.ndarray) -> np.ndarray:
        """The head's outputs before any softmax."""
        weights, bias = self.head()
        return self.model.encode(x) @ weights + bias

    def head(self) -> list[np.ndarray]:
        return [keras.ops.convert_to_numpy(weight) for weight in self.model.head.weights]


class TaughtNetwork(Network):
    """For a wide table: it learns from the labels that `Propagation` gives the unlabeled rows.

    It does about as well on new rows as its teacher does on those. So the teacher, which is far
    quicker, stands in for it in cross-validation.
    """

    _batch_size = 2 * BATCH_SIZE

    def __init__(
        self,
        x: np.ndarray,
        output: dict[str, int],
        steps: int,
        options: Mapping[str, Any],
        metric: np.ndarray,
        unlabeled: np.ndarray,
    ) -> None:
        # A network is too sure of every row that it trained on, so a few are kept from it.
        unseen = unlabeled[: min(_UNSEEN_ROWS, len(unlabeled) // 10)]
        self._seen = np.setdiff1d(np.arange(len(x)), unseen)
        self._unseen = x[unseen if len(unseen) >= 20 else slice(_UNSEEN_ROWS)]
        self._taught = np.setdiff1d(unlabeled, unseen)
        self._teacher = Propagation((x * metric)[:, metric > 0])
        # Few rows leave most directions untrained, and there the first weights would be noise.
        # They also form no clusters, so the teacher's best guess beats the network's own.
        is_few = len(self._seen) < x.shape[1]
        span = {"components": len(self._seen) - 1} if is_few else {}
        self._sure = 0 if is_few else _SURE
        super().__init__(x[self._seen], output, steps, {**WIDE_DEFAULTS, **span, **options})

    def held_out_scores(self, rows: np.ndarray, y: np.ndarray, held_out: np.ndarray) -> np.ndarray:
        return np.log(self._teacher.probabilities(rows, y)[held_out] + 1e-9)

    def fit(self, rows: np.ndarray, y: np.ndarray) -> None:
        p = self._lesson = self._teacher.probabilities(rows, y)
        p[rows] = y
        sure = np.flatnonzero(p[self._seen].max(1) > self._sure)
        super().fit(sure, p[self._seen][sure])

    def sharpness(self, accuracy: float | None) -> float:
        """The factor on its scores at which it is as sure of new rows as it is right."""
        return _sharpness(self.scores(self._unseen), accuracy)

    def taught(self, accuracy: float | None) -> tuple[np.ndarray, np.ndarray]:
        """The unlabeled rows that it trained on, and how likely its teacher is right on each."""
        logs = np.log(self._lesson[self._taught] + 1e-9)
        factor = _sharpness(logs, accuracy)
        return self._taught, special.softmax(factor * logs, axis=1).max(1)


def _sharpness(scores: np.ndarray, accuracy: float | None) -> float:
    guess = max(_UNKNOWN_ACCURACY, 0.5 + 0.5 / scores.shape[1])
    return 1 / calibration.matching_temperature(scores, accuracy or guess)
