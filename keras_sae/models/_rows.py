"""Checks on users' arrays, made before any of them reaches a training step."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import keras
import numpy as np

from keras_sae import _arrays
from keras_sae._arguments import Shape
from keras_sae.models._targets import by_output, known_keys


class Rows(NamedTuple):
    """Inputs, with targets and sample weights by output name. Keras takes it as a batch."""

    x: np.ndarray
    y: dict[str, np.ndarray]
    weights: dict[str, np.ndarray]

    def take(self, index: Any) -> "Rows":
        return Rows(*keras.tree.map_structure(lambda array: array[index], tuple(self)))

    def as_batch(self) -> tuple[Any, ...]:
        """Keras does not take empty dicts, nor the float64 that would double the traffic."""
        x, y, weights = keras.tree.map_structure(_narrow, tuple(self))
        return (x, y or {"reconstruction": x}, weights) if weights else (x, y) if y else (x,)


def _narrow(array: np.ndarray) -> np.ndarray:
    return array if array.itemsize < 4 else array.astype(keras.config.floatx(), copy=False)


def same_rows(shape: Shape, expected: Shape) -> bool:
    """Whether rows of `shape` are rows of `expected`, flattened or with axes of size 1."""
    if tuple(shape) == (math.prod(expected),):
        return True
    return [size for size in shape if size != 1] == [size for size in expected if size != 1]


def check_shape(name: str, shape: Shape, expected: Shape) -> None:
    if len(shape) < 2 or not same_rows(shape[1:], expected):
        raise ValueError(
            f"`{name}` must have the shape (rows, {', '.join(map(str, expected))}). "
            f"Received: shape={tuple(shape)}"
        )


def is_labeled(task: str, y: np.ndarray) -> np.ndarray:
    y = y.reshape(len(y), -1)
    if task == "regression":
        return np.any(~np.isnan(y), axis=1)
    return np.any(y > 0 if task == "classification" and y.shape[1] > 1 else y >= 0, axis=1)


def numeric(name: str, data: Any) -> np.ndarray:
    if isinstance(data, dict):
        raise ValueError(f"`{name}` must be a single array. Received a dict of {list(data)}.")
    array = _arrays.to_numpy(data)
    if array.dtype.kind in "OUS":
        try:
            array = array.astype(keras.config.floatx())
        except (TypeError, ValueError) as error:
            raise ValueError(f"`{name}` must hold numbers only, but: {error}") from None
    if array.ndim == 0:
        raise ValueError(
            f"`{name}` must be an array with an entry for each row. Received: {data!r}"
        )
    return array


@dataclass(frozen=True)
class Schema:
    """What a model expects of its data."""

    input_shape: Shape
    task: str
    outputs: int
    sparse_loss: bool

    def inputs(self, x: Any, name: str = "x") -> np.ndarray:
        x = numeric(name, x)
        check_shape(name, x.shape, self.input_shape)
        if len(x) == 0:
            raise ValueError(f"`{name}` has no rows.")
        if x.dtype.kind == "f":
            start = 0
            for part in _arrays.slices(x):
                if not np.isfinite(part).all():
                    row = start + np.argwhere(~np.isfinite(part))[0, 0]
                    raise ValueError(
                        f"`{name}` holds NaN or infinite values, first in row {row}. "
                        "Fill or drop them first."
                    )
                start += len(part)
        return x

    def rows(
        self, x: Any, y: Any = None, sample_weight: Any = None, class_weight: Any = None
    ) -> Rows:
        given = {k: v for k, v in known_keys("y", by_output(y)).items() if v is not None}
        inputs, targets = self.inputs(x), {}
        if "prediction" in given:
            targets["prediction"] = self._labels(numeric("y", given["prediction"]))
        if given.get("reconstruction", x) is not x:
            targets["reconstruction"] = self.inputs(given["reconstruction"], "y['reconstruction']")
        weights = {
            name: _sample_weights(value)
            for name, value in known_keys("sample_weight", by_output(sample_weight)).items()
        }
        for name, arrays in (("y", targets), ("sample_weight", weights)):
            for array in arrays.values():
                if len(array) != len(inputs):
                    raise ValueError(f"`x` has {len(inputs)} rows, but `{name}` has {len(array)}.")
        if class_weight and "prediction" in targets:
            labels = targets["prediction"].reshape(len(inputs), -1)
            ids = labels.argmax(1) if labels.shape[1] > 1 else np.fmax(labels[:, 0], 0).astype(int)
            by_class = self.class_weights(class_weight)[ids]
            weights["prediction"] = by_class * weights.get("prediction", 1)
        return Rows(inputs, targets, weights)

    def class_weights(self, class_weight: dict[Any, float]) -> np.ndarray:
        if self.task != "classification":
            raise ValueError(f"`class_weight` needs a classification, but the task is {self.task}.")
        if unknown := [key for key in class_weight if key not in range(-1, self.outputs)]:
            raise ValueError(
                f"The keys of `class_weight` must be classes from 0 to {self.outputs - 1}. "
                f"Received: {unknown[0]!r}"
            )
        table = [class_weight.get(index, 1.0) for index in range(self.outputs)]
        return _sample_weights(table, "class_weight")

    def _labels(self, y: np.ndarray) -> np.ndarray:
        width = math.prod(y.shape[1:])
        is_ids = self.task == "classification" and width == 1
        if y.ndim > 2 or not (is_ids or width == self.outputs):
            expected = "(rows,)" if self.task == "classification" else f"(rows, {self.outputs})"
            raise ValueError(f"`y` must have the shape {expected}. Received: shape={y.shape}")
        if self.task == "classification" and not is_ids and self.sparse_loss:
            raise ValueError(
                f"`y` looks one-hot, with shape {y.shape}, but the loss is sparse. Pass "
                "`y.argmax(axis=1)`, or compile with loss='categorical_crossentropy'."
            )
        known = y[~np.isnan(y)]
        if self.task == "regression":
            wrong, rule = known[np.isinf(known)], "finite, or NaN where there is no label"
        else:
            highest = self.outputs - 1 if is_ids else 1
            known = known[known.astype("float64") != -1]
            wrong = known[(known < 0) | (known > highest) | (is_ids & (known % 1 != 0))]
            kind = "whole numbers " if is_ids else ""
            rule = f"{kind}from 0 to {highest}, or -1 where there is no label"
        if len(wrong):
            hint = f" ({y.dtype} cannot hold -1: use a signed type)" if y.dtype.kind == "u" else ""
            raise ValueError(f"Labels must be {rule}. Received the label {wrong[0]}{hint}.")
        return y.astype(keras.config.floatx())


def _sample_weights(value: Any, name: str = "sample_weight") -> np.ndarray:
    weights = numeric(name, value).astype(keras.config.floatx())
    if weights.size != len(weights) or not (np.isfinite(weights) & (weights >= 0)).all():
        raise ValueError(f"`{name}` must hold single numbers that are finite and not negative.")
    return weights.ravel()
