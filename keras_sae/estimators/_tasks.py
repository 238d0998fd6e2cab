"""What a fit does differently for classes, for tags and for regression targets."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping
from functools import partial
from typing import Literal, Self, TypeAlias

import numpy as np
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from keras_sae._numerics import calibration, class_shares, thresholds
from keras_sae._numerics.scores import score
from keras_sae._tables import TaskName
from keras_sae._utils.arguments import non_negative

Calibration: TypeAlias = Callable[[np.ndarray], np.ndarray]

# With fewer labels that can be held out, or under half of them, a score would be mostly chance.
LEAST_SCORABLE_LABELS = 10
# Platt's scaling is fitted to at most so many cells, with next to no penalty on its slope.
_MOST_TAG_CELLS = 200_000
_PLATT_INVERSE_PENALTY = 100.0
_DEFAULT_PLATT = (8.0, -4.0)  # slope and intercept: a half at 0.5, where labels tell nothing
# How far the network may fall behind the ensemble, whose held-out results stand for its own.
_MOST_LOST_SCORE = 0.02  # of accuracy or micro-F1
_MOST_ADDED_ERROR = 0.2  # as a share of the ensemble's held-out squared error
MANY_CLASSES = 200  # past so many, a fit spares what would grow with labels times classes

ClassWeight: TypeAlias = Mapping[Hashable, float] | Literal["balanced"] | None
Factors: TypeAlias = np.ndarray | Literal["balanced"] | None


class Task(ABC):
    """The labels of a fit, and how to predict and score them.

    Attributes:
        name: Of the saved model's task.
        y: A row for each label, as the members learn it: one-hot, 0/1 or standardised.
        class_ids: Of those rows, or None unless each has one class.
        scorable: A mask of the labels that can be held out.
        sample_weights: How much each label counts in a member's fit, with a mean of 1.
        label_weights: How many of the table's rows each label stands for, with a mean of 1.
            They rest on an estimate, so no score that is stated uses them.
        shift: What moves logits from the labels' class shares to the table's.
        spread: The factor that brings a prediction back to the labels' units.
        head_size: The builders' argument for the network's head.
        search_objective: A metric of the network, and whether its "min" or its "max" is best.
    """

    name: TaskName
    class_ids: np.ndarray | None = None
    search_objective = ("val_prediction_loss", "min")

    def __init__(self, y: np.ndarray, weights: np.ndarray) -> None:
        self.y = y
        self.scorable = np.ones(len(y), bool)
        self.sample_weights = _with_mean_of_one(weights)
        self.label_weights = self.sample_weights
        self.shift = np.zeros(y.shape[1], "float32")
        self.spread = np.array(1.0)
        self.head_size = {"num_targets": y.shape[1]}

    @property
    def can_be_scored(self) -> bool:
        return bool(self.scorable.sum() >= max(LEAST_SCORABLE_LABELS, len(self.y) / 2))

    @property
    def _most_lost_score(self) -> float:
        """Few labels give a rough score anyway, and then it is half its standard error."""
        return max(_MOST_LOST_SCORE, 0.25 / len(self.y) ** 0.5)

    @abstractmethod
    def score(self, predictions: np.ndarray) -> float:
        """Of a prediction for each label. Higher is better."""

    @abstractmethod
    def strays(self, found: np.ndarray, answers: np.ndarray, held_out: np.ndarray) -> bool:
        """Whether predictions are so far from the ensemble's `answers` as to score lower.

        `held_out` has the ensemble's predictions for the labels.
        """

    @property
    def offsets(self) -> np.ndarray:
        """What is added to the scores of the network's head, once it is trained."""
        return np.zeros(self.y.shape[1])

    def with_offsets(self, predictions: np.ndarray) -> np.ndarray:
        return predictions

    def activate(self, scores: np.ndarray) -> np.ndarray:
        """From a member's scores to its predictions."""
        return scores

    def inverse_temperature(self, scores: np.ndarray, shift: np.ndarray, rows: np.ndarray) -> float:
        """The factor on a member's held-out scores that suits the labels at `rows` best."""
        return 1.0

    def calibration(self, held_out: np.ndarray) -> Calibration:
        """The ensemble's last step, from its held-out predictions."""
        return lambda predictions: predictions

    def keras_labels(self, size: int, rows: np.ndarray, y: np.ndarray) -> np.ndarray:
        """What a Keras model's `fit` takes for `size` rows, of which `rows` have the labels `y`."""
        labels = np.full((size, y.shape[1]), np.nan)
        labels[rows] = y
        return labels


class Classification(Task):
    """One class a row. Scores are logits, and predictions are probabilities.

    Args:
        named: The ids of the classes whose names serve as labels too.
        weights: The labels' sample weights. What a class's have in common acts as its factor.
        factors: On the classes' probabilities, once those are calibrated.

    Attributes:
        shares: The classes' shares of all rows. At first they are those of the labels.
    """

    name = "classification"
    search_objective = ("val_accuracy", "max")
    class_ids: np.ndarray

    def __init__(
        self,
        one_hot: np.ndarray,
        named: np.ndarray,
        weights: np.ndarray | None = None,
        factors: Factors = None,
    ) -> None:
        classes = one_hot.shape[1]
        self.class_ids = one_hot.argmax(1)
        weights = np.ones(len(one_hot)) if weights is None else _with_mean_of_one(weights)
        self._class_means = _means_by_class(weights, self.class_ids, classes)
        self._factors = factors
        super().__init__(one_hot.astype("float32"), weights / self._class_means[self.class_ids])
        self.head_size = {"num_classes": classes}
        # A class's only example cannot be predicted from the others.
        examples = np.bincount(np.r_[self.class_ids, named], minlength=classes)
        self.scorable = examples[self.class_ids] > 1
        self.shares = class_shares.of_labels(self.y)

    def with_shares(self, shares: np.ndarray) -> Self:
        """For a table whose rows have other class shares than its labels."""
        ratios = shares / class_shares.of_labels(self.y)
        task = copy.copy(self)
        task.shares = shares
        task.shift = np.log(ratios).astype("float32")
        task.label_weights = _with_mean_of_one(self.sample_weights * ratios[self.class_ids])
        return task

    @property
    def learned_shares(self) -> np.ndarray:
        """Those that the members' probabilities average to, which no pseudo-count evens out."""
        totals = self.label_weights @ self.y
        return np.where(totals > 0, totals / max(1, len(self.y)), self.shares)

    @property
    def offsets(self) -> np.ndarray:
        """What class weights and sample weights add to the calibrated logits."""
        if isinstance(self._factors, str):
            return -np.log(self.learned_shares)
        factors = self._class_means * (1 if self._factors is None else self._factors)
        return calibration.logits_of(factors)

    def score(self, predictions: np.ndarray) -> float:
        return score(self.name, self.class_ids, predictions.argmax(1), self.sample_weights)

    def strays(self, found: np.ndarray, answers: np.ndarray, held_out: np.ndarray) -> bool:
        """The answers say how likely each predicted class is to be right."""
        chances = answers[np.arange(len(found)), found.argmax(1)]
        return bool(np.mean(answers.max(1) - chances) > self._most_lost_score)

    def with_offsets(self, predictions: np.ndarray) -> np.ndarray:
        return self.activate(calibration.logits_of(predictions) + self.offsets)

    def activate(self, scores: np.ndarray) -> np.ndarray:
        return calibration.softmax(scores)

    def expected_accuracy(self, held_out: np.ndarray) -> float | None:
        """Of the model that saw every label, from these scores or probabilities."""
        if not self.can_be_scored:
            return None
        is_right = held_out.argmax(1) == self.class_ids
        weights = self._calibration_weights(held_out)
        return calibration.expected_accuracy(is_right, weights)

    def inverse_temperature(self, scores: np.ndarray, shift: np.ndarray, rows: np.ndarray) -> float:
        ids = self.class_ids[rows]
        weights = self.label_weights[rows]
        return 1 / calibration.likeliest_temperature(scores, ids, weights, calibration.VAGUE, shift)

    def calibration(self, held_out: np.ndarray) -> Calibration:
        if not self.can_be_scored:
            return super().calibration(held_out)
        logits = calibration.logits_of(held_out)
        weights = self._calibration_weights(held_out)
        temperature = calibration.likeliest_temperature(logits, self.class_ids, weights)
        return partial(calibration.tempered, temperature=temperature)

    def keras_labels(self, size: int, rows: np.ndarray, y: np.ndarray) -> np.ndarray:
        labels = np.full(size, -1)
        labels[rows] = y.argmax(1)
        return labels

    def _calibration_weights(self, held_out: np.ndarray) -> np.ndarray:
        is_right = held_out.argmax(1) == self.class_ids
        examples = np.maximum(np.bincount(self.class_ids)[self.class_ids], 1 + self.scorable)
        return self.label_weights * calibration.held_out_weights(examples, is_right)


class Tagging(Task):
    """Any number of tags a row. The members regress on zeros and ones.

    That lets all tags share one ridge strength and one calibration, which their few labels could
    not set one by one.
    """

    name = "multilabel"

    def __init__(self, tags: np.ndarray, weights: np.ndarray) -> None:
        super().__init__(tags.astype(float), weights)

    def score(self, predictions: np.ndarray) -> float:
        """Micro-F1, at the best threshold that all tags have in common."""
        is_predicted = predictions >= thresholds.best_common(predictions, self.y)
        return score(self.name, self.y, is_predicted, self.sample_weights)

    def strays(self, found: np.ndarray, answers: np.ndarray, held_out: np.ndarray) -> bool:
        """The answers say how likely each predicted tag is to be right."""
        threshold = thresholds.best_common(answers, answers)
        own = thresholds.expected_f1(answers >= threshold, answers)
        return own - thresholds.expected_f1(found >= threshold, answers) > self._most_lost_score

    def calibration(self, held_out: np.ndarray) -> Calibration:
        """Platt's scaling, from scores of about 0 or 1."""
        rows = slice(_MOST_TAG_CELLS // self.y.shape[1])
        cells = self.y[rows].ravel()
        slope, intercept = _DEFAULT_PLATT
        if self.can_be_scored and cells.min() < cells.max():
            fit = LogisticRegression(C=_PLATT_INVERSE_PENALTY)
            fit.fit(held_out[rows].reshape(-1, 1), cells)
            slope, intercept = fit.coef_[0, 0], fit.intercept_[0]
        return lambda scores: expit(slope * scores + intercept)


class Regression(Task):
    """One or more targets a row. They come centred, and the members learn them standardised."""

    name = "regression"

    def __init__(self, targets: np.ndarray, weights: np.ndarray) -> None:
        targets = targets.astype(float)
        deviations = targets.std(0)
        spread = np.where(deviations > 0, deviations, 1)
        super().__init__(targets / spread, weights)
        self.spread = spread

    def score(self, predictions: np.ndarray) -> float:
        return score(self.name, self.y, predictions, self.sample_weights)

    def strays(self, found: np.ndarray, answers: np.ndarray, held_out: np.ndarray) -> bool:
        """By each target's own error, on which the width of its intervals rests."""
        added = np.square(found - answers).mean(0)
        return bool(np.any(added > _MOST_ADDED_ERROR * np.square(held_out - self.y).mean(0)))


def _with_mean_of_one(weights: np.ndarray) -> np.ndarray:
    return weights / weights.mean() if len(weights) else weights


def _means_by_class(weights: np.ndarray, ids: np.ndarray, classes: int) -> np.ndarray:
    """1 for a class with no label."""
    counts = np.bincount(ids, minlength=classes)
    totals = np.bincount(ids, weights, classes)
    return np.divide(totals, counts, out=np.ones(classes), where=counts > 0)


def factors_of(class_weight: ClassWeight, classes: list[Hashable]) -> Factors:
    """Those for "balanced" must wait for the classes' shares."""
    if class_weight is None or (isinstance(class_weight, str) and class_weight == "balanced"):
        return class_weight
    if not isinstance(class_weight, Mapping):
        raise ValueError(
            "`class_weight` must be 'balanced', or a dict of class: weight. "
            f"Received: class_weight={class_weight!r}"
        )
    for name in class_weight:
        if name not in classes:
            raise ValueError(f"`class_weight` names {name!r}, which is none of the classes.")
    factors = [non_negative("class_weight", class_weight.get(name, 1)) for name in classes]
    if not any(factors):
        raise ValueError("`class_weight` is zero for every class.")
    return np.array(factors)
