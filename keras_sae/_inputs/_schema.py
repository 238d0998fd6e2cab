"""The one place where data is checked: arrays whole, and streams a batch at a time."""

from dataclasses import dataclass
from typing import Any

import keras
import numpy as np

from keras_sae._inputs._rows import (
    CENTERED,
    Rows,
    by_output,
    check_shape,
    known_keys,
    narrow,
    numeric,
)
from keras_sae._utils import arrays
from keras_sae._utils.arguments import Shape


@dataclass
class Field:
    """What a model expects of one array.

    Attributes:
        shape: Of a row.
        ids: How many, if the values are ids from 0 up.
        columns: Their names, if the model was adapted to a DataFrame.
        origin: The training mean, if float32 is too coarse to take it off.
    """

    shape: Shape
    ids: int | None = None
    columns: list[str] | None = None
    origin: np.ndarray | None = None

    def check(self, name: str, data: Any) -> Any:
        x = numeric(name, self._in_order(name, data))
        check_shape(name, x.shape, self.shape)
        if x.shape[0] == 0:
            raise ValueError(f"`{name}` has no rows.")
        start, largest = 0, np.finfo(keras.config.floatx()).max
        values = x.data if arrays.is_sparse(x) else x
        for part in arrays.slices(values) if x.dtype.kind == "f" or self.ids else ():
            low, high = (0, self.ids - 1) if self.ids else (-largest, largest)
            if not (low <= part.min() and part.max() <= high) or (self.ids and (part % 1).any()):
                is_good = (low <= part) & (part <= high) & (not self.ids or part % 1 == 0)
                at = tuple(np.argwhere(~is_good)[0])
                row = start + at[0]
                row = row if values is x else np.searchsorted(x.indptr, row, "right") - 1
                raise ValueError(self._complaint(name, part[at], row))
            start += len(part)
        return x

    def centered(self, x: np.ndarray, leading: int) -> np.ndarray:
        return x if self.origin is None else x - self.origin.reshape(x.shape[leading:])

    def _in_order(self, name: str, data: Any) -> Any:
        given = column_names(data)
        if not (self.columns and given) or given == self.columns:
            return data
        if absent := [column for column in self.columns if given.count(column) != 1]:
            raise ValueError(
                f"`{name}` must have one column named {absent[0]!r}, as the training table did. "
                "To match columns by position instead, pass an array."
            )
        return data[self.columns]

    def _complaint(self, name: str, value: Any, row: int) -> str:
        if not np.isfinite(value):
            return (
                f"`{name}` holds NaN or infinite values, first in row {row}. "
                "Fill or drop them first."
            )
        if self.ids:
            return f"`{name}` must hold ids from 0 to {self.ids - 1}, but row {row} has {value}."
        return f"`{name}` holds {value:g} in row {row}, which is too large for float32."


def column_names(data: Any) -> list[str] | None:
    names = list(getattr(data, "columns", ()))
    return names if names and all(isinstance(name, str) for name in names) else None


@dataclass(frozen=True)
class Schema:
    """What a model expects of its data.

    Attributes:
        inputs: A `Field`, or a dict of them.
        task: An `objective.Task`, which has the rules for labels. None in a plain autoencoder.
        target: The prediction's shape, and the origin of regression targets.
        sparse_loss: Whether the loss takes class ids only.
        embedder: What turns text or images into the vectors that the model takes, if anything.
    """

    inputs: Any
    task: Any
    target: Field
    sparse_loss: bool = False
    embedder: Any = None

    def check(self, x: Any, name: str = "x") -> Any:
        """Raw inputs, as the arrays that the model takes."""
        if not isinstance(self.inputs, dict):
            if self.embedder and not _are_vectors(x):
                x = self.embedder.embed(x)
                x /= np.maximum(np.linalg.norm(x, axis=1, keepdims=True), 1e-12)
            return self.inputs.check(name, x)
        if not isinstance(x, dict) or set(self.inputs) - set(x):
            found = list(x) if isinstance(x, dict) else type(x).__name__
            raise ValueError(f"`{name}` must be a dict of {list(self.inputs)}. Received: {found}")
        x = {key: field.check(f"{name}[{key!r}]", x[key]) for key, field in self.inputs.items()}
        if len(set((counts := {key: part.shape[0] for key, part in x.items()}).values())) > 1:
            raise ValueError(f"The arrays in `{name}` must have as many rows. Received: {counts}")
        return x

    def rows(self, x: Any, y: Any = None, sample_weight: Any = None) -> Rows:
        given = known_keys("y", by_output(y))
        inputs, labels, clean = self.check(x), given.get("prediction"), given.get("reconstruction")
        labels = None if labels is None else self._labels(labels)
        clean = None if clean is None or clean is x else self.check(clean, "y['reconstruction']")
        weights = {
            name: _sample_weights(value)
            for name, value in known_keys("sample_weight", by_output(sample_weight)).items()
        }
        rows = arrays.count(inputs)
        for name, array in (
            ("y", labels),
            ("y", clean),
            *(("sample_weight", w) for w in weights.values()),
        ):
            if array is not None and arrays.count(array) != rows:
                raise ValueError(f"`x` has {rows} rows, but `{name}` has {arrays.count(array)}.")
        return Rows(inputs, labels, clean, weights)

    def weighted(self, rows: Rows, class_weight: Any) -> Rows:
        if not class_weight or rows.labels is None:
            return rows
        by_class = self._class_weights(class_weight)[self.task.classes(rows.labels)]
        both = by_class * rows.weights.get("prediction", 1)
        return rows._replace(weights={**rows.weights, "prediction": both})

    def labeled(self, rows: Rows) -> np.ndarray:
        if rows.labels is None:
            return np.zeros(rows.size, bool)
        return self.task.is_labeled(rows.labels.reshape(rows.size, -1))

    def batch(self, rows: Rows, leading: int = 1) -> tuple[Any, ...]:
        """As Keras's steps take it. `leading` is 2 for a stack of batches."""

        def ready(x: Any, fields: Any) -> Any:
            return arrays.each(lambda part, field: narrow(field.centered(part, leading)), x, fields)

        fields = {"prediction": self.target, "reconstruction": self.inputs}
        x = ready(rows.x, self.inputs)
        y = {name: ready(target, fields[name]) for name, target in rows.targets().items()}
        y = y or ({"reconstruction": x} if rows.weights else {})  # Keras takes no empty dict
        if any(field.origin is not None for field in (*arrays.parts(self.inputs), self.target)):
            x = {CENTERED: x}
        return (x, y, arrays.each(narrow, rows.weights)) if rows.weights else (x, y) if y else (x,)

    def balanced(self, parts: Any) -> dict[int, float]:
        """Class weights under which every class of these labeled rows weighs the same."""
        counts = np.zeros_like(self._class_weights({}), float)
        for rows in parts:
            if rows.labels is not None:
                ids = self.task.classes(rows.labels)[self.labeled(rows)]
                counts += np.bincount(ids, minlength=len(counts))
        mean = counts.sum() / max(1, np.count_nonzero(counts))
        return {index: mean / count for index, count in enumerate(counts) if count}

    def _labels(self, y: Any) -> np.ndarray:
        if self.task is None:
            raise ValueError(
                "This is a plain autoencoder, so it takes no labels. `with_head` gives it a task."
            )
        y = numeric("y", y)
        y = y.toarray() if arrays.is_sparse(y) else y
        self.task.check(y, self.target.shape[0], self.sparse_loss)
        return y.astype(np.result_type(y, keras.config.floatx()), copy=False)

    def _class_weights(self, class_weight: Any) -> np.ndarray:
        if not hasattr(self.task, "classes"):
            name = self.task and self.task.name
            raise ValueError(f"`class_weight` needs a classification, but the task is {name}.")
        if not isinstance(class_weight, dict):
            raise ValueError(
                f"`class_weight` must be a dict or 'balanced'. Received: {class_weight!r}"
            )
        classes = self.target.shape[0]
        if unknown := [key for key in class_weight if key not in range(-1, classes)]:
            raise ValueError(
                f"The keys of `class_weight` must be classes from 0 to {classes - 1}. "
                f"Received: {unknown[0]!r}"
            )
        return _sample_weights([class_weight.get(i, 1.0) for i in range(classes)], "class_weight")


def _are_vectors(x: Any) -> bool:
    return np.ndim(x) == 2 if hasattr(x, "shape") else False


def _sample_weights(value: Any, name: str = "sample_weight") -> np.ndarray:
    weights = numeric(name, value).astype(keras.config.floatx())
    if weights.size != len(weights) or not (np.isfinite(weights) & (weights >= 0)).all():
        raise ValueError(f"`{name}` must hold single numbers that are finite and not negative.")
    return weights.ravel()
