"""The one place where data is checked: arrays whole, and streams a batch at a time."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

import keras
import numpy as np

from keras_sae._inputs._fields import Field, numeric, numeric_labels, same_rows
from keras_sae._inputs._rows import CENTERED, Batch, Inputs, Rows, UserData
from keras_sae._numerics.geometry import unit_length
from keras_sae._utils import arrays
from keras_sae._utils.arrays import PerInput
from keras_sae.objective import Classification, Multilabel, Task, by_output, has_classes, known_keys

if TYPE_CHECKING:
    from keras_sae._embedding import Embedder

ClassWeight: TypeAlias = dict[int, float] | str | None


@dataclass(frozen=True)
class Schema:
    """What a model expects of its data.

    Attributes:
        inputs: A `Field`, or a dict of them.
        task: It has the rules for labels. None in a plain autoencoder.
        target: The prediction's shape, and the origin of regression targets.
        sparse_loss: Whether the loss takes class ids only.
        embedder: What turns text or images into the vectors that the model takes, if anything.
    """

    inputs: PerInput
    task: Task | None
    target: Field
    sparse_loss: bool = False
    embedder: "Embedder | None" = None

    def check(self, x: UserData, name: str = "x") -> Inputs:
        """Raw inputs, as the arrays that the model takes."""
        if isinstance(self.inputs, dict):
            return _check_several(self.inputs, x, name)
        if self.embedder and not _are_vectors(x):
            x = _embedded(self.embedder, x)
        return self.inputs.check(name, x)

    def rows(self, x: UserData, y: UserData = None, sample_weight: UserData = None) -> Rows:
        """Check the data, as `fit` takes it."""
        targets = known_keys("y", self._by_output(y))
        inputs = self.check(x)
        labels = self._labels(targets.get("prediction"))
        clean = self._clean(targets.get("reconstruction"), x)
        given_weights = known_keys("sample_weight", by_output(sample_weight))
        weights = {name: _weights("sample_weight", value) for name, value in given_weights.items()}
        rows = Rows(inputs, labels, clean, weights)
        _check_lengths(rows)
        return rows

    def labeled(self, rows: Rows) -> np.ndarray:
        """A mask of the rows that have a label."""
        if self.task is None or rows.labels is None:
            return np.zeros(rows.size, bool)
        return self.task.is_labeled(rows.labels.reshape(rows.size, -1))

    def without_weightless_labels(self, rows: Rows) -> Rows:
        """For training: a label of weight 0 must not steer the batches or the classes' shares."""
        weights = rows.weights.get("prediction")
        if rows.labels is None or weights is None or weights.all():
            return rows
        labels = rows.labels.copy()
        labels[weights == 0] = -1 if isinstance(self.task, Multilabel) else np.nan
        return rows._replace(labels=labels)

    def weighted(self, rows: Rows, class_weight: ClassWeight) -> Rows:
        """The rows, with their classes' weights in the prediction's sample weights."""
        if not class_weight or rows.labels is None:
            return rows
        task = self._classification()
        by_class = self._class_weights(class_weight)[task.classes(rows.labels)]
        return rows.with_weights("prediction", by_class * rows.weights.get("prediction", 1))

    def balanced(self, parts: Iterable[Rows]) -> dict[int, float]:
        """Class weights under which every class of these labeled rows weighs the same."""
        task = self._classification()
        counts = np.zeros(self.target.shape[0])
        for rows in parts:
            if rows.labels is not None:
                ids = task.classes(rows.labels)[self.labeled(rows)]
                counts += np.bincount(ids, minlength=len(counts))
        mean = counts.sum() / max(1, np.count_nonzero(counts))
        return {index: mean / count for index, count in enumerate(counts) if count}

    def batch(self, rows: Rows, leading_axes: int = 1) -> Batch:
        """As Keras's steps take it. `leading_axes` is 2 for a stack of batches."""
        x = _for_the_device(rows.x, self.inputs, leading_axes)
        y = {}
        if rows.labels is not None:
            y["prediction"] = _for_the_device(rows.labels, self.target, leading_axes)
        if rows.clean is not None:
            y["reconstruction"] = _for_the_device(rows.clean, self.inputs, leading_axes)
        if rows.weights and not y:  # Keras takes no empty dict
            y["reconstruction"] = x
        if any(self.origins()):
            x = {CENTERED: x}
        if rows.weights:
            return x, y, arrays.map_inputs(_narrow, rows.weights)
        return (x, y) if y else (x,)

    def input_batch(self, rows: Rows) -> Inputs:
        """The `x` of their batch, as a model's `call` takes it."""
        return self.batch(Rows(rows.x))[0]

    def origins(self) -> tuple[bool, ...]:
        """For each input and for the target, whether batches come with an origin taken off."""
        fields = [*arrays.parts(self.inputs), self.target]
        return tuple(field.origin is not None for field in fields)

    def _by_output(self, y: UserData) -> dict[str, UserData]:
        """`fit(x, x)` and `fit(noisy, clean)` are how Keras trains an autoencoder."""
        return {"reconstruction": y} if self._is_like_inputs(y) else by_output(y)

    def _is_like_inputs(self, y: UserData) -> bool:
        """Where rows could be labels too, they are."""
        if isinstance(self.inputs, dict):
            return isinstance(y, dict) and y.keys() == self.inputs.keys()
        if y is None or isinstance(y, dict):
            return False
        shape = np.shape(y)[1:]
        may_be_labels = self.task and math.prod(shape) in (1, *self.target.shape)
        return same_rows(shape, self.inputs.shape) and not may_be_labels

    def _labels(self, y: UserData) -> np.ndarray | None:
        if y is None:
            return None
        if self.task is None:
            raise ValueError(
                "This is a plain autoencoder, so it takes no labels. `with_head` gives it a task."
            )
        labels = numeric_labels(y)
        if arrays.is_sparse(labels):
            labels = labels.toarray()
        self.task.check(labels, self.target.shape[0], self.sparse_loss)
        return labels.astype(np.result_type(labels, keras.config.floatx()), copy=False)

    def _clean(self, target: UserData, x: UserData) -> Inputs | None:
        if target is None or target is x:
            return None
        return self.check(target, "y['reconstruction']")

    def _classification(self) -> Classification:
        if has_classes(self.task):
            return self.task
        name = self.task.name if self.task else None
        raise ValueError(f"`class_weight` needs a classification, but the task is {name}.")

    def _class_weights(self, class_weight: ClassWeight) -> np.ndarray:
        """A weight for each class."""
        if not isinstance(class_weight, dict):
            raise ValueError(
                f"`class_weight` must be a dict or 'balanced'. Received: {class_weight!r}"
            )
        classes = self.target.shape[0]
        unknown = [key for key in class_weight if key not in range(-1, classes)]
        if unknown:
            raise ValueError(
                f"The keys of `class_weight` must be classes from 0 to {classes - 1}. "
                f"Received: {unknown[0]!r}"
            )
        return _weights("class_weight", [class_weight.get(i, 1.0) for i in range(classes)])


def _check_several(fields: dict[str, Field], x: UserData, name: str) -> Inputs:
    if not isinstance(x, dict) or set(fields) - set(x):
        found = list(x) if isinstance(x, dict) else type(x).__name__
        raise ValueError(f"`{name}` must be a dict of {list(fields)}. Received: {found}")
    checked = {key: field.check(f"{name}[{key!r}]", x[key]) for key, field in fields.items()}
    counts = {key: part.shape[0] for key, part in checked.items()}
    if len(set(counts.values())) > 1:
        raise ValueError(f"The arrays in `{name}` must have as many rows. Received: {counts}")
    return checked


def _check_lengths(rows: Rows) -> None:
    for name, by_name in {"y": rows.targets(), "sample_weight": rows.weights}.items():
        for count in map(arrays.row_count, by_name.values()):
            if count != rows.size:
                raise ValueError(f"`x` has {rows.size} rows, but `{name}` has {count}.")


def _embedded(embedder: "Embedder", x: UserData) -> np.ndarray:
    """The vectors of raw texts or images, at length 1."""
    from keras_sae._embedding import warn_of_unread

    vectors = embedder.embed(x)
    if embedder.kind == "text":
        warn_of_unread([embedder], x, "the texts")
    return unit_length(vectors)


def _are_vectors(x: UserData) -> bool:
    return hasattr(x, "shape") and np.ndim(x) == 2


def _weights(name: str, value: UserData) -> np.ndarray:
    weights = numeric(name, value).astype(keras.config.floatx())
    if weights.size != len(weights) or not (np.isfinite(weights) & (weights >= 0)).all():
        raise ValueError(f"`{name}` must hold single numbers that are finite and not negative.")
    return weights.ravel()


def _for_the_device(x: Inputs, fields: PerInput, leading_axes: int) -> Inputs:
    """Origins come off first, while the values still have all their digits."""
    return arrays.map_inputs(
        lambda part, field: _narrow(field.centered(part, leading_axes)), x, fields
    )


def _narrow(array: np.ndarray) -> np.ndarray:
    """Wider types would only double the traffic to the device."""
    if array.itemsize < 4:
        return array
    return array.astype(keras.config.floatx(), copy=False)
