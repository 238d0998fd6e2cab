"""Cross-validation of one compiled model, which is reset rather than rebuilt for each fold."""

import copy
from collections.abc import Callable, Iterator
from numbers import Integral
from typing import Any

import keras
import numpy as np
from sklearn.model_selection import KFold, StratifiedKFold

from keras_sae import _arrays
from keras_sae.models import SupervisedAutoencoder
from keras_sae.models._rows import Rows, is_labeled

Fold = tuple[np.ndarray, np.ndarray]


def split(folds: Any, rows: Rows, task: str, groups: Any, seed: int) -> list[Fold]:
    if "prediction" not in rows.y:
        raise ValueError("Cross-validation needs labels. Pass `y`, or leave `folds` out.")
    y = rows.y["prediction"]
    labeled = is_labeled(task, y)
    if isinstance(folds, Integral):
        if groups is not None:
            raise ValueError(
                "`groups` needs a splitter that uses them, such as folds=GroupKFold()."
            )
        pairs = _over_labeled_rows(int(folds), y, labeled, task, seed)
    else:
        pairs = folds.split(rows.x, np.nan_to_num(y, nan=-1), groups)
    scored = [(train, held_out) for train, held_out in pairs if labeled[held_out].any()]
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
    callbacks = [c for c in callbacks if c not in writers]

    def fit(training: Rows, *extra: keras.callbacks.Callback) -> None:
        reset()  # this forgets the scaling and the kernel's centres too
        fresh = [c if hasattr(c, "tuner") else copy.deepcopy(c) for c in callbacks]
        x, y, weights = training
        model.fit(x, y, sample_weight=weights, callbacks=[*fresh, *extra], **fit_options)

    scores = []
    for train, held_out in folds:
        fit(rows.take(train))
        x, y, weights = rows.take(held_out)
        # Wider than a small fold, which then runs as a short batch and is never compiled.
        batch_size = _arrays.rows_per_slice(x) // 4 + 1
        logs = model.evaluate(x, y, batch_size, 0, weights, return_dict=True)
        scores.append(logs)
    fit(rows, *writers)
    return {f"val_{name}": float(np.mean([logs[name] for logs in scores])) for name in scores[0]}


def _over_labeled_rows(
    count: int, y: np.ndarray, labeled: np.ndarray, task: str, seed: int
) -> Iterator[Fold]:
    known = np.flatnonzero(labeled)
    if len(known) < count:
        raise ValueError(f"folds={count} needs as many labeled rows, but there are {len(known)}.")
    y = y[known].reshape(len(known), -1)
    classes = y.argmax(1) if y.shape[1] > 1 else y[:, 0]
    can_stratify = task == "classification" and np.bincount(classes.astype(int)).max() >= count
    splitter = (StratifiedKFold if can_stratify else KFold)(count, shuffle=True, random_state=seed)
    for _, held_out in splitter.split(known, classes):
        yield np.setdiff1d(np.arange(len(labeled)), known[held_out]), known[held_out]
