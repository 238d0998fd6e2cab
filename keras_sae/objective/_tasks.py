"""One class for each kind of target: its labels' rules, its loss, its metric and its head."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeGuard

import keras
import numpy as np
from keras import ops

from keras_sae._backend.tensors import cast
from keras_sae._utils.arguments import Activation, Config, Tensor, one_of, positive_int
from keras_sae.objective import _scorers
from keras_sae.objective._scorers import LossArgument, MetricsArgument, Scorer

_TINY = 1e-37  # keeps the logarithm of a probability of 0 finite in float32


class Aligned(NamedTuple):
    """Labels and predictions as one loss or metric takes them, and a weight for each entry."""

    y_true: Tensor
    y_pred: Tensor
    present: Tensor  # of shape (rows, entries a row); a fully labeled row adds up to 1


def whole_rows(y: Tensor, predicted: Tensor) -> Aligned:
    """For a target from which nothing is missing."""
    return Aligned(y, predicted, ops.ones((ops.shape(y)[0], 1), predicted.dtype))


class Task:
    """A target with a value for each output, where NaN marks one that is missing.

    Subclass it, set what differs, and register the class with
    `keras.saving.register_keras_serializable`.

    Attributes:
        name: What `model.task` gives.
        activation: Of the head that a builder makes.
        loss: Used unless `compile` gives another.
        metric: Likewise.
        rule: Completes "Labels must be", in the error for one that `is_valid` refuses.
        standardizes: Whether the head learns standardised targets.
    """

    name = "regression"
    activation: Activation = None
    loss: LossArgument = "mean_squared_error"
    metric: MetricsArgument = "mae"
    rule = "finite in float32, or NaN where there is no label"
    standardizes = False
    accuracy: type[keras.Metric] | None = None  # the class of metric that "accuracy" means
    outputs = "regression"  # what the consistency term takes the prediction for
    gives_logits = False  # set by a model whose head leaves the activation out

    def head(
        self, width: int, *, flatten: bool, before: Sequence[keras.Layer] = (), **dense: Any
    ) -> keras.Layer:
        """The head that a builder makes: the layers `before`, then a Dense of these options."""
        precision = keras.config.dtype_policy().variable_dtype
        output = keras.layers.Dense(width, self.activation, dtype=precision, **dense)
        front = [keras.layers.Flatten(data_format="channels_last")] if flatten else []
        return keras.Sequential([*front, *before, output], name="head")

    def is_valid(self, values: np.ndarray, width: int) -> np.ndarray:
        """Which of these label values, none of them NaN, are allowed."""
        return np.abs(values) <= np.finfo(keras.config.floatx()).max

    def is_known(self, y: Tensor) -> Tensor:
        """Which cells of an array or a tensor hold a label."""
        return y == y

    def is_labeled(self, y: np.ndarray) -> np.ndarray:
        """Which rows have a label in any cell."""
        return self.is_known(y).any(1)

    def check(self, y: np.ndarray, width: int, sparse_loss: bool) -> None:
        """Raise a `ValueError` unless these labels suit a head of this width."""
        if y.ndim > 2 or math.prod(y.shape[1:]) != width:
            raise ValueError(f"`y` must have the shape (rows, {width}). Received: shape={y.shape}")
        self._check_values(y, width, self.rule)

    def align(self, scorer: Scorer, y: Tensor, prediction: Tensor) -> Aligned:
        """Fit labels to a loss or metric. Missing ones become zeros, with no weight."""
        if self.gives_logits and _scorers.wants_probabilities(scorer):
            prediction = self.probabilities(prediction)
        y = cast(y, prediction.dtype)
        if len(y.shape) == 1:
            y = ops.expand_dims(y, -1)
        known = self.is_known(y)
        y = ops.where(known, y, ops.zeros_like(y))
        return self._align(scorer, y, cast(known, y.dtype), prediction)

    def probabilities(self, prediction: Tensor) -> Tensor:
        """The prediction after the task's activation, whether or not the head applied it."""
        if self.gives_logits:
            return keras.activations.get(self.activation)(prediction)
        return prediction

    def error(self, y: np.ndarray, prediction: np.ndarray) -> float:
        """On labeled rows: 0 is perfect, and about 1 is no better than a constant."""
        known = self.is_known(y)
        y = np.where(known, y, np.nan)
        means = np.nansum(y, 0) / np.maximum(known.sum(0), 1)
        variance = np.nanmean(np.square(y - means))
        if not variance:
            return 0.0
        return float(np.nanmean(np.square(y - prediction)) / variance)

    def get_config(self) -> Config:
        return {}

    @classmethod
    def from_config(cls, config: Config) -> "Task":
        return cls(**config)

    def _check_values(self, y: np.ndarray, width: int, rule: str) -> None:
        values = y[~np.isnan(y)]
        wrong = values[~self.is_valid(values.astype("float64"), width)]
        if len(wrong):
            hint = f" ({y.dtype} cannot hold -1: use a signed type)" if y.dtype.kind == "u" else ""
            raise ValueError(f"Labels must be {rule}. Received the label {wrong[0]}{hint}.")

    def _align(self, scorer: Scorer, y: Tensor, known: Tensor, prediction: Tensor) -> Aligned:
        if _scorers.is_cell_wise(scorer):
            y_true = ops.reshape(y, (-1, 1))
            y_pred = ops.reshape(prediction, (-1, 1))
            return Aligned(y_true, y_pred, known / prediction.shape[-1])
        return Aligned(y, prediction, ops.min(known, axis=1, keepdims=True))


class Regression(Task):
    """Real targets, which the model standardises."""

    standardizes = True


class Multilabel(Task):
    """A 0 or a 1 for each output, where -1 marks one that is missing."""

    name = "multilabel"
    outputs = "multilabel"
    activation = "sigmoid"
    loss = "binary_crossentropy"
    metric = "accuracy"
    rule = "from 0 to 1, or -1 where there is no label"
    accuracy = keras.metrics.BinaryAccuracy

    def is_valid(self, values: np.ndarray, width: int) -> np.ndarray:
        return (values == -1) | ((values >= 0) & (values <= 1))

    def is_known(self, y: Tensor) -> Tensor:
        return y >= 0


class Classification(Multilabel):
    """One class a row, as its id or as one-hot probabilities, where -1 marks no label."""

    name = "classification"
    outputs = "classification"
    activation = "softmax"
    loss = "sparse_categorical_crossentropy"
    accuracy = keras.metrics.SparseCategoricalAccuracy

    def is_valid(self, values: np.ndarray, width: int) -> np.ndarray:
        """`width` is 0 for one-hot rows."""
        if not width:
            return super().is_valid(values, width)
        return (values >= -1) & (values < width) & (np.floor(values) == values)

    def is_labeled(self, y: np.ndarray) -> np.ndarray:
        if y.shape[1] > 1:
            return np.asarray((y > 0).any(1))
        return y[:, 0] >= 0

    def classes(self, y: np.ndarray) -> np.ndarray:
        """Each row's class id; 0 where it has none."""
        y = np.fmax(y.reshape(len(y), -1), 0)
        return y.argmax(1) if y.shape[1] > 1 else y[:, 0].astype(int)

    def check(self, y: np.ndarray, width: int, sparse_loss: bool) -> None:
        columns = math.prod(y.shape[1:])
        if y.ndim > 2 or columns not in (1, width):
            raise ValueError(f"`y` must have the shape (rows,). Received: shape={y.shape}")
        if columns == 1:
            rule = f"whole numbers from 0 to {width - 1}, or -1 where there is no label"
            self._check_values(y, width, rule)
        elif sparse_loss:
            raise ValueError(
                f"`y` looks one-hot, with shape {y.shape}, but the loss is sparse. Pass "
                "`y.argmax(axis=1)`, or compile with loss='categorical_crossentropy'."
            )
        else:
            self._check_values(y, 0, self.rule)

    def tempered(self, prediction: Tensor, temperature: float) -> Tensor:
        """The prediction, with its logits divided by the temperature."""
        if self.gives_logits:
            return prediction / temperature
        return keras.activations.softmax(ops.log(prediction + _TINY) / temperature)

    def error(self, y: np.ndarray, prediction: np.ndarray) -> float:
        ids = self.classes(y)
        by_chance = 1 - np.bincount(ids).max() / len(ids)
        if not by_chance:
            return 0.0
        return float((prediction.argmax(1) != ids).mean() / by_chance)

    def _align(self, scorer: Scorer, y: Tensor, known: Tensor, prediction: Tensor) -> Aligned:
        classes = prediction.shape[-1]
        given_as_ids = y.shape[-1] == 1
        if given_as_ids:
            ids = y[:, 0]
            present = known
        else:
            ids = cast(ops.argmax(y, axis=1), y.dtype)
            present = cast(ops.sum(y, axis=1, keepdims=True) > 0, y.dtype)
        if classes == 2 and _scorers.wants_one_column(scorer):
            return Aligned(ids[:, None], prediction[:, 1:], present)
        if _scorers.wants_class_ids(scorer) or getattr(scorer, "sparse_y_true", False):
            return Aligned(ids, prediction, present)
        if not given_as_ids:
            return Aligned(y, prediction, present)
        if _scorers.wants_one_hot(scorer):
            one_hot = ops.one_hot(cast(ids, "int32"), classes, dtype=y.dtype)
            return Aligned(one_hot, prediction, present)
        return Aligned(ids, prediction, present)


_BY_NAME: dict[str | None, type[Task]] = {
    task.name: task for task in (Classification, Multilabel, Regression)
}
_BY_SIZE = {
    "num_classes": "classification",
    "num_labels": "multilabel",
    "num_targets": "regression",
}


def get_task(task: str | Task | None) -> Task:
    """An object of its own for each model, which notes on it what its head gives."""
    if isinstance(task, Task):
        return task.from_config(task.get_config())
    return _BY_NAME[one_of("task", task, _BY_NAME)]()


def has_classes(task: Task | None) -> TypeGuard[Classification]:
    """Whether each labeled row has one class. A user's task shows that by having `classes`."""
    return hasattr(task, "classes")


def task_of(sizes: Mapping[str, object]) -> tuple[Task | None, int]:
    """The task and its number of outputs. A plain autoencoder has neither."""
    given = [name for name in _BY_SIZE if sizes.get(name) is not None]
    if len(given) > 1:
        raise ValueError(
            f"Give exactly one of {list(_BY_SIZE)}, or none for no task. Received: {given}"
        )
    if sizes.get("num_classes") == 1:
        raise ValueError("`num_classes` must be at least 2; a binary task has two classes.")
    if not given:
        return None, 0
    (name,) = given
    return get_task(_BY_SIZE[name]), positive_int(name, sizes[name])
