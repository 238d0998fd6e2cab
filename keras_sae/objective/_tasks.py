"""One class for each kind of target: its labels' rules, its loss, its metric and its head."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import keras
import numpy as np
from keras import ops

from keras_sae._backend.tensors import cast
from keras_sae._utils.arguments import Tensor, one_of, positive_int
from keras_sae.objective import _scorers


class Aligned(NamedTuple):
    """Labels and predictions as one loss or metric takes them, and a weight for each entry."""

    y_true: Tensor
    y_pred: Tensor
    present: Tensor  # of shape (rows, entries a row); a fully labeled row adds up to 1


def whole_rows(y: Tensor, predicted: Tensor) -> Aligned:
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
    activation: Any = None
    loss: Any = "mean_squared_error"
    metric: Any = "mae"
    rule = "finite in float32, or NaN where there is no label"
    standardizes = False
    accuracy: Any = None  # the class of metric that "accuracy" means
    outputs = "regression"  # what the consistency term takes the prediction for
    gives_logits = False  # set by a model whose head leaves the activation out

    def head(
        self, width: int, *, flatten: bool, before: Sequence[keras.Layer] = (), **dense: Any
    ) -> keras.Layer:
        precision = keras.config.dtype_policy().variable_dtype
        output = keras.layers.Dense(width, self.activation, dtype=precision, **dense)
        front = [keras.layers.Flatten(data_format="channels_last")] if flatten else []
        return keras.Sequential([*front, *before, output], name="head")

    def is_valid(self, values: np.ndarray, width: int) -> np.ndarray:
        """Which of these label values, none of them NaN, are allowed."""
        return np.abs(values) <= np.finfo(keras.config.floatx()).max

    def is_known(self, y: Any) -> Any:
        """Which cells of an array or a tensor hold a label."""
        return y == y

    def is_labeled(self, y: np.ndarray) -> np.ndarray:
        return self.is_known(y).any(1)

    def check(self, y: np.ndarray, width: int, sparse_loss: bool) -> None:
        if y.ndim > 2 or math.prod(y.shape[1:]) != width:
            raise ValueError(f"`y` must have the shape (rows, {width}). Received: shape={y.shape}")
        self._check_values(y, width, self.rule)

    def align(self, scorer: Any, y: Tensor, prediction: Tensor) -> Aligned:
        """Fit labels to a loss or metric. Missing ones become zeros, with no weight."""
        if self.gives_logits and _scorers.wants_probabilities(scorer):
            prediction = self.probabilities(prediction)
        y = cast(y, prediction.dtype)
        y = ops.expand_dims(y, -1) if len(y.shape) == 1 else y
        known = self.is_known(y)
        y = ops.where(known, y, ops.zeros_like(y))
        return self._align(scorer, y, cast(known, y.dtype), prediction)

    def probabilities(self, prediction: Tensor) -> Tensor:
        return (
            keras.activations.get(self.activation)(prediction) if self.gives_logits else prediction
        )

    def error(self, y: np.ndarray, prediction: np.ndarray) -> float:
        """On labeled rows: 0 is perfect, and about 1 is no better than a constant."""
        known = self.is_known(y)
        y = np.where(known, y, np.nan)
        spread = np.nanmean(np.square(y - np.nansum(y, 0) / np.maximum(known.sum(0), 1)))
        return float(np.nanmean(np.square(y - prediction)) / spread) if spread else 0.0

    def get_config(self) -> dict[str, Any]:
        return {}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "Task":
        return cls(**config)

    def _check_values(self, y: np.ndarray, width: int, rule: str) -> None:
        values = y[~np.isnan(y)]
        if len(wrong := values[~self.is_valid(values.astype("float64"), width)]):
            hint = f" ({y.dtype} cannot hold -1: use a signed type)" if y.dtype.kind == "u" else ""
            raise ValueError(f"Labels must be {rule}. Received the label {wrong[0]}{hint}.")

    def _align(self, scorer: Any, y: Tensor, known: Tensor, prediction: Tensor) -> Aligned:
        if _scorers.is_cell_wise(scorer):
            y_true, y_pred = (ops.reshape(tensor, (-1, 1)) for tensor in (y, prediction))
            return Aligned(y_true, y_pred, known / prediction.shape[-1])
        return Aligned(y, prediction, ops.min(known, axis=1, keepdims=True))


class Regression(Task):
    """Real targets, which the model standardises."""

    standardizes = True


class Multilabel(Task):
    """A 0 or a 1 for each output, where -1 marks one that is missing."""

    name = outputs = "multilabel"
    activation, loss, metric = "sigmoid", "binary_crossentropy", "accuracy"
    rule = "from 0 to 1, or -1 where there is no label"
    accuracy = keras.metrics.BinaryAccuracy

    def is_valid(self, values: np.ndarray, width: int) -> np.ndarray:
        return (values == -1) | ((values >= 0) & (values <= 1))

    def is_known(self, y: Any) -> Any:
        return y >= 0


class Classification(Multilabel):
    """One class a row, as its id or as one-hot probabilities, where -1 marks no label."""

    name = outputs = "classification"
    activation, loss = "softmax", "sparse_categorical_crossentropy"
    accuracy = keras.metrics.SparseCategoricalAccuracy

    def is_valid(self, values: np.ndarray, width: int) -> np.ndarray:
        """`width` is 0 for one-hot rows."""
        is_id = (values >= -1) & (values < width) & (np.floor(values) == values)
        return is_id if width else super().is_valid(values, width)

    def is_labeled(self, y: np.ndarray) -> np.ndarray:
        return np.asarray((y > 0).any(1) if y.shape[1] > 1 else y[:, 0] >= 0)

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
        if self.gives_logits:
            return prediction / temperature
        return keras.activations.softmax(ops.log(prediction + 1e-37) / temperature)

    def error(self, y: np.ndarray, prediction: np.ndarray) -> float:
        ids = self.classes(y)
        by_chance = 1 - np.bincount(ids).max() / len(ids)
        return float((prediction.argmax(1) != ids).mean() / by_chance) if by_chance else 0.0

    def _align(self, scorer: Any, y: Tensor, known: Tensor, prediction: Tensor) -> Aligned:
        classes, given_as_ids = prediction.shape[-1], y.shape[-1] == 1
        if given_as_ids:
            ids, present = y[:, 0], known
        else:
            ids = cast(ops.argmax(y, axis=1), y.dtype)
            present = cast(ops.sum(y, axis=1, keepdims=True) > 0, y.dtype)
        if classes == 2 and _scorers.wants_one_column(scorer):
            return Aligned(ids[:, None], prediction[:, 1:], present)
        if _scorers.wants_class_ids(scorer) or getattr(scorer, "sparse_y_true", False):
            return Aligned(ids, prediction, present)
        if given_as_ids and _scorers.wants_one_hot(scorer):
            y = ops.one_hot(cast(ids, "int32"), classes, dtype=y.dtype)
        return Aligned(ids if y.shape[-1] == 1 else y, prediction, present)


_BY_NAME = {task.name: task for task in (Classification, Multilabel, Regression)}
_BY_SIZE = {
    "num_classes": "classification",
    "num_labels": "multilabel",
    "num_targets": "regression",
}


def get_task(task: str | Task) -> Task:
    """An object of its own for each model, which notes on it what its head gives."""
    if isinstance(task, Task):
        return task.from_config(task.get_config())
    return _BY_NAME[one_of("task", task, _BY_NAME)]()


def task_of(sizes: dict[str, Any]) -> tuple[Task | None, int]:
    """The task and its number of outputs. A plain autoencoder has neither."""
    given = [name for name in _BY_SIZE if sizes.get(name) is not None]
    if len(given) > 1:
        raise ValueError(
            f"Give exactly one of {list(_BY_SIZE)}, or none for no task. Received: {given}"
        )
    if sizes.get("num_classes") == 1:
        raise ValueError("`num_classes` must be at least 2; a binary task has two classes.")
    return (
        (get_task(_BY_SIZE[given[0]]), positive_int(given[0], sizes[given[0]]))
        if given
        else (None, 0)
    )
