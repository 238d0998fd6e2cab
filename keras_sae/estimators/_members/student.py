"""The network of a wide table, which learns from the pseudo-labels of label propagation."""

import numpy as np

from keras_sae._numerics import calibration
from keras_sae._numerics.geometry import in_metric
from keras_sae._numerics.propagation import Propagation
from keras_sae.estimators._members.base import LinearModel, Member
from keras_sae.estimators._members.network import Network, NetworkSettings
from keras_sae.estimators._training_set import TrainingSet

# These were chosen on held-out training rows of Banking77, CLINC150 and CIFAR-10.
_DEFAULTS = {"units": (256,), "noise": 0.3, "components": None, "radius": 0.4}
_BATCH_SIZE = 256
_LEAST_CONFIDENCE = 0.8  # of a pseudo-label; below it, a row stays unlabeled for the network
_UNKNOWN_ACCURACY = 0.7  # usual from one label a class

# A network is too confident of every row that it trained on, so a few are kept from it.
_MOST_UNSEEN_ROWS = 500
_LEAST_UNSEEN_ROWS = 20
_ROWS_AN_UNSEEN_ROW = 10


class Student(Member):
    """A `Network` whose teacher is `Propagation`.

    It does about as well on new rows as its teacher does on the unlabeled ones. So the teacher,
    which is far quicker, stands in for it in cross-validation.

    Attributes:
        pseudo_labeled: The positions of the unlabeled rows that it trains on.
    """

    def __init__(self, training: TrainingSet, settings: NetworkSettings) -> None:
        x = training.x
        super().__init__(x)
        unseen_count = min(_MOST_UNSEEN_ROWS, len(training.unlabeled) // _ROWS_AN_UNSEEN_ROW)
        self._unseen = training.unlabeled[:unseen_count]
        self._seen = np.setdiff1d(np.arange(len(x)), self._unseen)
        self.pseudo_labeled = np.setdiff1d(training.unlabeled, self._unseen)
        self._teacher = Propagation(in_metric(x, training.metric))
        self._pseudo_labels = np.empty(0)  # of the latest `fit`

        options = dict(_DEFAULTS)
        self._least_confidence = _LEAST_CONFIDENCE
        if len(self._seen) < x.shape[1]:
            # So few rows leave most directions untrained, where the first weights would be noise.
            options["components"] = len(self._seen) - 1
            # They also form no clusters, so the teacher's best guess beats the network's own.
            self._least_confidence = 0
        settings = NetworkSettings(settings.steps, {**options, **settings.options})
        self._network = Network(x[self._seen], training.task, settings, batch_size=_BATCH_SIZE)
        self.model = self._network.model

    def held_out_scores(self, rows: np.ndarray, y: np.ndarray, held_out: np.ndarray) -> np.ndarray:
        return _logits(self._teacher.probabilities(rows, y)[held_out])

    def fit(self, rows: np.ndarray, y: np.ndarray) -> LinearModel:
        self._pseudo_labels = self._teacher.probabilities(rows, y)
        self._pseudo_labels[rows] = y
        labels = self._pseudo_labels[self._seen]
        confident = np.flatnonzero(labels.max(1) > self._least_confidence)
        return self._network.fit(confident, labels[confident])

    def inverse_temperature(self, fitted: LinearModel, accuracy: float | None) -> float:
        """The factor on its scores at which its confidence in new rows is `accuracy`."""
        if len(self._unseen) >= _LEAST_UNSEEN_ROWS:
            rows = self._x[self._unseen]
        else:
            rows = self._x[:_MOST_UNSEEN_ROWS]
        return 1 / _matching_temperature(fitted.scores(rows), accuracy)

    def teacher_confidence(self, accuracy: float | None) -> np.ndarray:
        """After `fit`: how likely the pseudo-label of each of `pseudo_labeled` is right."""
        logits = _logits(self._pseudo_labels[self.pseudo_labeled])
        return calibration.confidence(logits / _matching_temperature(logits, accuracy))


def _logits(probabilities: np.ndarray) -> np.ndarray:
    """With a floor, so that one label that the teacher rules out does not rule a temperature."""
    return np.log(probabilities + 1e-9)


def _matching_temperature(logits: np.ndarray, accuracy: float | None) -> float:
    if accuracy is None:
        halfway_from_chance = 0.5 + 0.5 / logits.shape[1]
        accuracy = max(_UNKNOWN_ACCURACY, halfway_from_chance)
    return calibration.matching_temperature(logits, accuracy)
