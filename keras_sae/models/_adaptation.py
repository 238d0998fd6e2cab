"""Setting a model's scaling and kernel centres, in one pass over its training rows."""

import random
from collections.abc import Iterable

import keras
import numpy as np

from keras_sae import _arrays
from keras_sae.layers._scaler import Moments, Scaler
from keras_sae.models._rows import Rows


def adapt(model: keras.Model, parts: Iterable[Rows]) -> None:
    inputs, targets = Moments(), Moments()
    sample = _Reservoir(model._sample_size()) if model._sample_size() else None
    for rows in parts:
        for x in _arrays.slices(rows.x):
            x = x.reshape(-1, *model._row_shape)
            inputs.add(x)
            if sample:
                sample.add(x)
        if model.task == "regression" and "prediction" in rows.y:
            targets.add(rows.y["prediction"].reshape(len(rows.x), -1))
    if model.scaling:
        model.scaler.adapt_to(inputs)
    if sample:
        model._adapt_to_sample(_arrays.to_numpy(model.scaler(sample.rows)))
    if model._target_scaler and np.any(targets.count):
        model._target_scaler.adapt_to(targets)


def adapt_kernel(model: keras.Model, scaled: np.ndarray) -> None:
    model.kernel.adapt(scaled)
    features = Moments()
    for x in _arrays.slices(scaled, 512):
        features.add(_arrays.to_numpy(model.kernel(x)))
    model._feature_scaler.adapt_to(features)


def adapt_once(model: keras.Model, rows: Rows, *, is_whole: bool) -> None:
    """Adapt what is not adapted yet, if `rows` are all the training rows."""
    scaler = model._output_scaler() if model.scaling or model._sample_size() else None
    if scaler and not _is_adapted(scaler):
        if not is_whole:
            raise ValueError(
                "This model sets its scaling or kernel centres from the training rows, and "
                "cannot see them all in a stream or a batch. Call `model.adapt(data)` first."
            )
        adapt(model, [rows])
    if model._target_scaler and "prediction" in rows.y and not _is_adapted(model._target_scaler):
        targets = Moments()
        targets.add(rows.y["prediction"].reshape(len(rows.x), -1))
        if not is_whole:
            model._target_scaler.adapted.assign(1.0)  # the head learns raw targets from now on
        elif np.any(targets.count):
            model._target_scaler.adapt_to(targets)


def _is_adapted(scaler: Scaler) -> bool:
    return bool(keras.ops.convert_to_numpy(scaler.adapted))


class _Reservoir:
    """A uniform sample of a stream's rows: those that drew the smallest random keys."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._rng = np.random.default_rng(random.getrandbits(64))
        self._keys = np.empty(0)
        self.rows = np.empty(0)

    def add(self, rows: np.ndarray) -> None:
        keys = np.concatenate([self._keys, self._rng.random(len(rows))])
        rows = np.concatenate([self.rows, rows]) if len(self.rows) else rows
        kept = np.argsort(keys)[: self._size]
        self._keys, self.rows = keys[kept], rows[kept]
