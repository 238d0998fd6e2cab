"""What the ensemble does differently for classes and for regression targets."""

from abc import ABC, abstractmethod

import numpy as np
from scipy import special
from sklearn.metrics import r2_score

from keras_sae._numerics import calibration
from keras_sae._numerics.folds import has_second_label

# With fewer labels that can be held out, or under half of them, a score would be mostly chance.
_LEAST_SCORABLE_LABELS = 10


class Task(ABC):
    """The labels of a fit, and how to predict and score them.

    Attributes:
        y: A row for each label, as the members learn it: one-hot, or standardised.
        class_ids: Of those rows, or None in regression.
        scorable: A mask of the labels that can be held out.
        center: With `spread`, what brings a prediction back to the labels' units.
        activation: The Keras name of what `activate` computes.
        head_size: The builders' argument for the network's head.
        search_objective: A metric of the network, and whether its "min" or its "max" is best.
    """

    y: np.ndarray
    class_ids: np.ndarray | None
    scorable: np.ndarray
    center: np.ndarray
    spread: np.ndarray
    activation: str | None
    head_size: dict[str, int]
    search_objective: tuple[str, str]

    @property
    def can_be_scored(self) -> bool:
        return bool(self.scorable.sum() >= max(_LEAST_SCORABLE_LABELS, len(self.y) / 2))

    @abstractmethod
    def activate(self, scores: np.ndarray) -> np.ndarray:
        """From a member's scores to its predictions."""

    @abstractmethod
    def inverse_temperature(self, scores: np.ndarray, rows: np.ndarray) -> float:
        """The factor on a member's held-out scores that suits the labels at `rows` best."""

    @abstractmethod
    def calibrate(self, held_out: np.ndarray) -> tuple[float, np.ndarray]:
        """The ensemble's temperature, and its held-out predictions at that temperature."""

    @abstractmethod
    def score(self, predictions: np.ndarray) -> float:
        """Of a prediction for each label. Higher is better."""

    @abstractmethod
    def keras_labels(self, size: int, rows: np.ndarray, y: np.ndarray) -> np.ndarray:
        """What a Keras model's `fit` takes for `size` rows, of which `rows` have the labels `y`."""


class Classification(Task):
    """One class a row. Scores are logits, and predictions are probabilities."""

    activation = "softmax"
    search_objective = ("val_accuracy", "max")
    class_ids: np.ndarray

    def __init__(self, one_hot: np.ndarray) -> None:
        self.y = one_hot.astype("float32")
        self.class_ids = one_hot.argmax(1)
        self.scorable = has_second_label(self.class_ids)
        self.center = np.array(0.0)
        self.spread = np.array(1.0)
        self.head_size = {"num_classes": one_hot.shape[1]}

    def activate(self, scores: np.ndarray) -> np.ndarray:
        return special.softmax(scores, axis=-1)

    def inverse_temperature(self, scores: np.ndarray, rows: np.ndarray) -> float:
        ids = self.class_ids[rows]
        return 1 / calibration.likeliest_temperature(scores, ids, prior=calibration.VAGUE)

    def calibrate(self, held_out: np.ndarray) -> tuple[float, np.ndarray]:
        if not self.can_be_scored:
            return 1.0, held_out
        temperature = calibration.cross_validated_temperature(held_out, self.class_ids)
        return temperature, self.activate(calibration.logits_of(held_out) / temperature)

    def score(self, predictions: np.ndarray) -> float:
        return float(np.mean(predictions.argmax(1) == self.class_ids))

    def keras_labels(self, size: int, rows: np.ndarray, y: np.ndarray) -> np.ndarray:
        labels = np.full(size, -1)
        labels[rows] = y.argmax(1)
        return labels


class Regression(Task):
    """One or more targets a row, which the members learn standardised."""

    activation = None
    search_objective = ("val_prediction_loss", "min")
    class_ids = None

    def __init__(self, targets: np.ndarray) -> None:
        targets = targets.astype(float)
        deviations = targets.std(0)
        self.center = targets.mean(0)
        self.spread = np.where(deviations > 0, deviations, 1)
        self.y = (targets - self.center) / self.spread
        self.scorable = np.ones(len(targets), bool)
        self.head_size = {"num_targets": targets.shape[1]}

    def activate(self, scores: np.ndarray) -> np.ndarray:
        return scores

    def inverse_temperature(self, scores: np.ndarray, rows: np.ndarray) -> float:
        return 1.0

    def calibrate(self, held_out: np.ndarray) -> tuple[float, np.ndarray]:
        return 1.0, held_out

    def score(self, predictions: np.ndarray) -> float:
        return float(r2_score(self.y, predictions))

    def keras_labels(self, size: int, rows: np.ndarray, y: np.ndarray) -> np.ndarray:
        labels = np.full((size, y.shape[1]), np.nan)
        labels[rows] = y
        return labels
