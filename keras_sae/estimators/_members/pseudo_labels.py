"""The neural member of a wide table, which learns from the pseudo-labels of label propagation."""

from typing import Any

import numpy as np
import pandas as pd

from keras_sae._numerics import calibration
from keras_sae._numerics.geometry import in_metric
from keras_sae._numerics.propagation import Propagation
from keras_sae.estimators._members.base import Member, Scorer
from keras_sae.estimators._members.network import NetworkMember, NetworkSettings
from keras_sae.estimators._tasks import Classification
from keras_sae.estimators._training_set import TrainingSet

# These were chosen on held-out training rows of Banking77, CLINC150 and CIFAR-10.
_DEFAULTS = {"units": (256,), "noise": 0.3, "components": None, "radius": 0.4}
BATCH_SIZE = 256
_LEAST_CONFIDENCE = 0.8  # of a pseudo-label; below it, a row stays unlabeled for the network
_UNKNOWN_ACCURACY = 0.7  # usual from one label a class
_NAME_WEIGHT = 2  # beside 1 for a label; chosen on training rows of Banking77, SST-2 and TREC

# A network is too confident of every row that it trained on, so a few are kept from it.
_MOST_UNSEEN_ROWS = 500
_LEAST_UNSEEN_ROWS = 20
_ROWS_AN_UNSEEN_ROW = 10


class PseudoLabeler:
    """Label propagation over a training set, and what a network needs to learn from it.

    Attributes:
        unseen: The positions of the rows that are kept from the network.
        seen: Those of all others.
        network_options: The network's defaults, where they differ from a narrow table's.
    """

    def __init__(self, training: TrainingSet) -> None:
        assert isinstance(training.task, Classification)
        self._shares = training.task.shares
        row_weights = training.row_weights
        self._weights = np.ones(len(training.x)) if row_weights is None else row_weights
        self._weights[training.names] = _NAME_WEIGHT
        self._propagation = Propagation(in_metric(training.x, training.metric))
        unseen_count = min(_MOST_UNSEEN_ROWS, len(training.unlabeled) // _ROWS_AN_UNSEEN_ROW)
        if unseen_count < _LEAST_UNSEEN_ROWS:
            unseen_count = 0
        self.unseen = training.unlabeled[:unseen_count]
        self.seen = np.setdiff1d(np.arange(len(training.x)), self.unseen)

        self.network_options: dict[str, Any] = dict(_DEFAULTS)
        self._least_confidence = _LEAST_CONFIDENCE
        if len(self.seen) < training.x.shape[1]:
            # So few rows leave most directions untrained, where the first weights would be noise.
            self.network_options["components"] = len(self.seen) - 1
            # They also form no clusters, so the graph's best guess beats the network's own.
            self._least_confidence = 0

    def probabilities(self, rows: np.ndarray, y: np.ndarray) -> np.ndarray:
        """For every row, given the labels of `rows`."""
        weights = self._weights[rows].astype("float32")
        probabilities = self._propagation.probabilities(rows, weights[:, None] * y, self._shares)
        probabilities[rows] = y
        return probabilities

    def agreement_of_neighbors(self, ids: np.ndarray) -> float:
        return self._propagation.agreement_of_neighbors(ids)

    def confident(self, probabilities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The places among `seen` of the rows to learn from, and their pseudo-labels.

        Each class keeps at least the usual share of its rows, or a rare one would keep none.
        """
        labels = probabilities[self.seen]
        confidence = pd.Series(labels.max(1))
        is_confident = confidence > self._least_confidence
        by_class = confidence.groupby(labels.argmax(1))
        least_in_class = by_class.transform("quantile", 1 - is_confident.mean())
        places = np.flatnonzero(is_confident | (confidence >= least_in_class))
        return places, labels[places]


class PseudoLabelMember(Member):
    """A `NetworkMember` that learns from a `PseudoLabeler`.

    It does about as well on new rows as the pseudo-labels do on the unlabeled ones. So those, which
    are far quicker, stand in for it in cross-validation.

    Attributes:
        labeler: It has the pseudo-labels.
        unseen: The positions of the unlabeled rows that are kept from it.
        pseudo_labeled: Those of the other unlabeled rows.
    """

    follows_class_shares = True

    def __init__(self, training: TrainingSet, settings: NetworkSettings) -> None:
        super().__init__(training.x)
        self.labeler = PseudoLabeler(training)
        self.unseen = self.labeler.unseen
        self.pseudo_labeled = np.setdiff1d(training.unlabeled, self.unseen)
        self._pseudo_labels = np.empty(0)  # of the latest `fit`
        settings = settings._replace(options={**self.labeler.network_options, **settings.options})
        x = training.x[self.labeler.seen]
        weights = training.row_weights
        if weights is not None:
            weights = weights[self.labeler.seen]
        self._network = NetworkMember(x, training.task, settings, weights, batch_size=BATCH_SIZE)

    def held_out_scores(self, rows: np.ndarray, y: np.ndarray, held_out: np.ndarray) -> np.ndarray:
        return _logits(self.labeler.probabilities(rows, y)[held_out])

    def fit(self, rows: np.ndarray, y: np.ndarray) -> Scorer:
        self._pseudo_labels = self.labeler.probabilities(rows, y)
        scorer = self._network.fit(*self.labeler.confident(self._pseudo_labels))
        if not len(self.unseen):
            return scorer
        # It memorises a rare class's few rows, and then finds too few of them among new ones.
        logits = scorer(self._x[self.unseen])
        wanted = np.eye(logits.shape[1])[self._pseudo_labels[self.unseen].argmax(1)]
        offsets = calibration.matching_offsets(logits, wanted)
        return lambda x: scorer(x) + offsets

    def inverse_temperature(self, scorer: Scorer, accuracy: float | None) -> float:
        """The factor on its scores at which its confidence in new rows is `accuracy`."""
        return 1 / _matching_temperature(scorer(self.new_rows()), accuracy)

    def new_rows(self) -> np.ndarray:
        """Those that it has not seen. A small table cannot spare any, so its own stand in."""
        return self._x[self.unseen] if len(self.unseen) else self._x[:_MOST_UNSEEN_ROWS]

    def confidence_of_pseudo_labels(self, accuracy: float | None) -> np.ndarray:
        """After `fit`: how likely the pseudo-label of each of `pseudo_labeled` is right."""
        logits = _logits(self._pseudo_labels[self.pseudo_labeled])
        return calibration.confidence(logits / _matching_temperature(logits, accuracy))


def _logits(probabilities: np.ndarray) -> np.ndarray:
    """With a floor, so that one label that the graph rules out does not rule a temperature."""
    return np.log(probabilities + 1e-9)


def _matching_temperature(logits: np.ndarray, accuracy: float | None) -> float:
    if accuracy is None:
        halfway_from_chance = 0.5 + 0.5 / logits.shape[1]
        accuracy = max(_UNKNOWN_ACCURACY, halfway_from_chance)
    return calibration.matching_temperature(logits, accuracy)
