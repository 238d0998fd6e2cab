"""Cross-validation of one compiled model, which is reset rather than rebuilt for each fold."""

import copy
from collections.abc import Callable
from numbers import Integral
from typing import Any

import keras
import numpy as np

from keras_sae._backend import keras_compat
from keras_sae._inputs import Rows, Schema
from keras_sae._numerics.folds import Fold, over_labeled_rows
from keras_sae._utils import arrays
from keras_sae.models import SupervisedAutoencoder


def split(folds: Any, schema: Schema, rows: Rows, groups: Any, seed: int) -> list[Fold]:
    if rows.labels is None:
        raise ValueError("Cross-validation needs labels. Pass `y`, or leave `folds` out.")
    labeled = schema.labeled(rows)
    if isinstance(folds, Integral):
        classes = (
            schema.task.classes(rows.labels)[labeled] if hasattr(schema.task, "classes") else None
        )
        pairs = over_labeled_rows(labeled, classes, int(folds), seed)
    else:
        pairs = folds.split(arrays.parts(rows.x)[0], np.nan_to_num(rows.labels, nan=-1), groups)
    scored = [Fold(train, held_out) for train, held_out in pairs if labeled[held_out].any()]
    if not scored:
        raise ValueError("No validation fold holds a labeled row.")
    return scored


def cross_validate(
    model: SupervisedAutoencoder,
    reset: Callable[[], None],
    rows: Rows,
    folds: list[Fold],
    callbacks: list[keras.callbacks.Callback],
    fit_options: dict[str, Any],
) -> dict[str, float]:
    """Return the mean validation logs, and leave the model refitted on all rows.

    A fold is scored after its last epoch: picking its best would learn from the validation rows.
    """
    # TensorBoard's writers cannot be copied, and one curve a trial is what it expects.
    writers = [c for c in callbacks if "tensorboard" in type(c).__module__]
    # A backup of one fold has seen the others' validation rows, so a killed trial starts over.
    backups = keras.callbacks.BackupAndRestore
    callbacks = [c for c in callbacks if c not in writers and not isinstance(c, backups)]

    def fit(part: Rows, *extra: keras.callbacks.Callback) -> None:
        reset()  # this forgets the scaling and the kernel's centres too
        fresh = [c if keras_compat.tuner_of(c) else copy.deepcopy(c) for c in callbacks]
        own: dict[str, Any] = {"sample_weight": part.weights, "callbacks": [*fresh, *extra]}
        model.fit(part.x, part.targets(), **own, **fit_options)

    scores = []
    for train, held_out in folds:
        fit(rows.subset(train))
        part = rows.subset(held_out)
        # Wider than a small fold, which then runs as a short batch and is never compiled.
        batch_size = arrays.rows_per_slice(part.x) // 4 + 1
        scores.append(
            model.evaluate(part.x, part.targets(), batch_size, 0, part.weights, return_dict=True)
        )
    fit(rows, *writers)
    return {f"val_{name}": float(np.mean([logs[name] for logs in scores])) for name in scores[0]}
