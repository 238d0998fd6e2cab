"""Cross-validation of one compiled model, which is reset rather than rebuilt for each fold."""

import copy
from collections.abc import Callable, Iterable, Sequence
from numbers import Integral
from typing import Any, Protocol, TypeAlias, TypeGuard

import keras
import numpy as np
from numpy.typing import ArrayLike

from keras_sae._backend import keras_compat
from keras_sae._inputs import Rows, Schema
from keras_sae._numerics import copies
from keras_sae._numerics.folds import Fold, keeping_copies_together
from keras_sae._utils import arrays
from keras_sae._utils.arguments import Logs
from keras_sae.models import SupervisedAutoencoder
from keras_sae.objective import has_classes

_SPLITTER_FOLDS = 5  # scikit-learn's default; a splitter may need the data to tell its own


class Splitter(Protocol):
    """What we use of a scikit-learn splitter."""

    def split(
        self, x: ArrayLike, y: ArrayLike, groups: ArrayLike | None, /
    ) -> Iterable[tuple[np.ndarray, np.ndarray]]: ...


Folds: TypeAlias = int | Splitter


def is_splitter(folds: object) -> TypeGuard[Splitter]:
    return hasattr(folds, "get_n_splits")  # a string has `split` too


def check_folds(folds: object) -> None:
    is_count = isinstance(folds, Integral) and int(folds) >= 2
    if not (folds is None or is_count or is_splitter(folds)):
        raise ValueError(
            f"`folds` must be None, 2 or more, or a scikit-learn splitter. Received: {folds!r}"
        )


def fits_per_trial(folds: Folds | None) -> int:
    """Roughly, and with the refit on all rows."""
    if folds is None:
        return 1
    if isinstance(folds, Integral):
        return int(folds) + 1
    return _SPLITTER_FOLDS + 1


def split(
    folds: Folds, schema: Schema, rows: Rows, groups: ArrayLike | None, seed: int
) -> list[Fold]:
    """The folds that can be scored, which are those that hold out a labeled row."""
    if rows.labels is None:
        raise ValueError("Cross-validation needs labels. Pass `y`, or leave `folds` out.")
    labeled = schema.labeled(rows)
    if is_splitter(folds):
        labels = np.nan_to_num(rows.labels, nan=-1)
        pairs = folds.split(arrays.parts(rows.x)[0], labels, groups)
    else:
        assert isinstance(folds, Integral)
        classes = None
        if has_classes(schema.task):
            classes = schema.task.classes(rows.labels)[labeled]
        copy_ids = copies.of_rows(rows.x, np.flatnonzero(labeled))
        pairs = keeping_copies_together(labeled, classes, copy_ids, int(folds), seed)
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
) -> Logs:
    """Return the mean validation logs, and leave the model refitted on all rows.

    `reset` puts the model back to its start, and forgets the scaling and a kernel's centres too.
    A fold is scored after its last epoch: picking its best would learn from the validation rows.
    """
    scores = []
    for train, held_out in folds:
        reset()
        _fit(model, rows.subset(train), _for_one_fit(callbacks), fit_options)
        scores.append(_score(model, rows.subset(held_out)))
    reset()
    writers = [callback for callback in callbacks if _is_tensorboard(callback)]
    _fit(model, rows, [*_for_one_fit(callbacks), *writers], fit_options)
    return {f"val_{name}": float(np.mean([logs[name] for logs in scores])) for name in scores[0]}


def _for_one_fit(callbacks: Sequence[keras.callbacks.Callback]) -> list[keras.callbacks.Callback]:
    """Copies of the callbacks, so that no fit starts from what they saw in another."""
    fresh = []
    for callback in callbacks:
        # A backup of one fold has seen the others' validation rows, so a killed trial starts over.
        if isinstance(callback, keras.callbacks.BackupAndRestore) or _is_tensorboard(callback):
            continue
        if keras_compat.tuner_of(callback):
            fresh.append(callback)
        else:
            fresh.append(copy.deepcopy(callback))
    return fresh


def _is_tensorboard(callback: keras.callbacks.Callback) -> bool:
    """Only the refit gets these: their writers cannot be copied, and expect one curve a trial."""
    return "tensorboard" in type(callback).__module__


def _fit(
    model: SupervisedAutoencoder,
    rows: Rows,
    callbacks: list[keras.callbacks.Callback],
    options: dict[str, Any],
) -> None:
    model.fit(rows.x, rows.targets(), sample_weight=rows.weights, callbacks=callbacks, **options)


def _score(model: SupervisedAutoencoder, rows: Rows) -> Logs:
    # Wider than a small fold, which then runs as a short batch and is never compiled.
    batch_size = arrays.rows_per_slice(rows.x) // 4 + 1
    return model.evaluate(
        rows.x, rows.targets(), batch_size, verbose=0, sample_weight=rows.weights, return_dict=True
    )
