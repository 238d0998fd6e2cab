"""Setting a model's scaling and kernel centres, in one pass over its training rows."""

import random
from collections.abc import Iterable
from typing import Any

import keras
import numpy as np

from keras_sae._backend.tensors import to_numpy
from keras_sae._inputs import Rows, column_names
from keras_sae._utils import arrays
from keras_sae.models import _inputs
from keras_sae.models._inputs import Port
from keras_sae.models._scaler import Moments


def adapt(model: keras.Model, parts: Iterable[Rows]) -> None:
    ports = model._ports
    inputs, targets = arrays.each(lambda _: Moments(), ports), Moments()
    sample = _Reservoir(model._sample_size())
    for rows in parts:
        for x in arrays.slices(rows.x):
            arrays.each(_observe, ports, inputs, x)
            sample.add(x)
        if model._target and rows.labels is not None:
            targets.add(rows.labels.reshape(rows.size, -1))

    def adapt_port(port: Port, moments: Moments, example: np.ndarray, mode: Any) -> None:
        if port.categories or not mode:
            port.scaler.adapted.assign(1.0)
            return
        # Only values that go straight to the scaler can have their origin taken off beforehand.
        is_direct = port.feed == "scaled" and port.mask_value is None and not model.augmentation
        exact = is_direct and _is_wide(example) and port.shape == port.field.shape
        port.field.origin = port.scaler.adapt_to(moments, exact)

    arrays.each(adapt_port, ports, inputs, x, model._scalings(ports))
    if np.any(targets.count):
        model._target.field.origin = model._target.scaler.adapt_to(targets, _is_wide(rows.labels))
    if sample.rows is not None:
        x, centered = _inputs.opened(model.schema.batch(Rows(sample.rows))[0])
        model._adapt_to_sample(to_numpy(_inputs.packed(ports, model._scaled(x, centered))))


def adapt_kernel(model: keras.Model, scaled: np.ndarray) -> None:
    model.kernel.adapt(scaled)
    features = Moments()
    for x in arrays.slices(scaled, 512):
        features.add(to_numpy(model.kernel(x)))
    model._feature_scaler.adapt_to(features)


def adapt_once(model: keras.Model, rows: Rows, *, is_whole: bool) -> None:
    """Adapt what is not adapted yet, if `rows` are all the training rows."""
    last = arrays.parts(model._decoded_ports)[0].scaler
    if (model.scaling or model._sample_size()) and not last.is_adapted():
        if not is_whole:
            raise ValueError(
                "This model sets its scaling or kernel centres from the training rows, and "
                "cannot see them all in a stream or a batch. Call `model.adapt(data)` first."
            )
        adapt(model, [rows])
    target = model._target
    if target and rows.labels is not None and not target.scaler.is_adapted():
        moments = Moments()
        moments.add(rows.labels.reshape(rows.size, -1))
        if not is_whole:
            target.scaler.adapted.assign(1.0)  # the head learns raw targets from now on
        elif np.any(moments.count):
            target.field.origin = target.scaler.adapt_to(moments, _is_wide(rows.labels))


def note_columns(model: keras.Model, x: Any) -> None:
    """Remember the first DataFrame's names, by which later ones are put in order."""

    def note(port: Port, part: Any) -> None:
        names = column_names(part)
        if names and len(set(names)) == len(names):
            port.field.columns = port.field.columns or names

    arrays.each(note, model._ports, x)


def _observe(port: Port, moments: Moments, x: np.ndarray) -> None:
    x = x.reshape(-1, *port.field.shape)
    if port.shape != port.field.shape:
        x = to_numpy(port.fitted(x))
    if port.mask_value is not None:
        x = np.where((x == port.mask_value).all(-1, keepdims=True), np.nan, x)
    moments.add(x)


def _is_wide(array: Any) -> bool:
    """Whether it has digits that the model's floats do not."""
    return not np.can_cast(array.dtype, keras.config.floatx())


class _Reservoir:
    """A uniform sample of a stream's rows: those that drew the smallest random keys."""

    def __init__(self, size: int) -> None:
        self._size, self._keys = size, np.empty(0)
        self._rng: Any = np.random.default_rng(random.getrandbits(64)) if size else None
        self.rows: Any = None

    def add(self, rows: Any) -> None:
        if self._size:
            keys = np.concatenate([self._keys, self._rng.random(arrays.count(rows))])
            if self.rows is not None:
                rows = arrays.each(lambda *both: np.concatenate(both), self.rows, rows)
            kept = np.argsort(keys)[: self._size]
            self._keys, self.rows = keys[kept], arrays.take(rows, kept)
