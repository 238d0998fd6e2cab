"""Letting the labels reject a part of a warp: a stretch in time, for one, changes a pitch.

Each labeled row is compared with the nearest other ones, and again with the nearest warped copies
of others. A part is rejected if the first mostly have its label, and the second far less often.
"""

import math

import numpy as np

from keras_sae._backend.tensors import to_numpy
from keras_sae._inputs import Data, InputPipeline
from keras_sae._numerics.neighbors import SquaredDistances
from keras_sae._utils import arrays
from keras_sae.layers import RandomTimeWarp, RandomWarp
from keras_sae.objective import has_classes

Warp = RandomTimeWarp | RandomWarp

# Bounds on time and memory.
_MOST_ROWS = 300
_MOST_VALUES = 2**19

# Rules of thumb. An error is 0 for a perfect prediction, and 1 for a random other row's label.
_LEAST_ROWS = 6
_COPIES = 6
_NEAR = 0.02  # the share of the rows that count as near one
_MOST_PLAIN_ERROR = 0.2  # with more, these distances say too little of what a network can learn
_LEAST_ADDED_ERROR = 0.15
_BY_CHANCE = 2  # further wrong rows


def rejected_parts(warp: Warp, data: Data, pipeline: InputPipeline) -> tuple[str, ...]:
    """The names of those of the warp's arguments that blur what the labels tell apart."""
    x, y = _labeled_sample(data)
    if len(y) < _LEAST_ROWS or not np.ptp(y, axis=0).any():
        return ()
    x = pipeline.filled_rows(x)
    plain_error = _error(x, x, y, warp)
    if plain_error > _MOST_PLAIN_ERROR:
        return ()
    copies = np.concatenate([x] * _COPIES)
    rejected = []
    for part in warp.PARTS:
        others = dict.fromkeys(set(warp.PARTS) - {part}, 0)
        alone = warp.from_config(warp.get_config() | others | {"seed": 0})
        warped = to_numpy(alone(copies, training=True))
        if _error(x, warped, y, warp) > plain_error + _LEAST_ADDED_ERROR + _BY_CHANCE / len(y):
            rejected.append(part)
    return tuple(rejected)


def _labeled_sample(data: Data) -> tuple[np.ndarray, np.ndarray]:
    """Raw rows, and their one-hot classes, tags or standardised targets."""
    schema = data.schema
    most = min(_MOST_ROWS, _MOST_VALUES // arrays.row_size(data.rows.x))
    labeled = np.flatnonzero(schema.labeled(data.rows))
    rows = data.rows.take(np.random.default_rng(0).permutation(labeled)[:most])
    assert rows.labels is not None
    x = rows.x.reshape(-1, *schema.inputs.shape).astype("float32")
    if has_classes(schema.task):
        return x, np.eye(schema.target.shape[0])[schema.task.classes(rows.labels)]
    y = rows.labels.reshape(len(x), schema.target.shape[0])
    is_whole = ~np.isnan(y).any(1)
    if not is_whole.any():
        return x[is_whole], y[is_whole]
    return x[is_whole], y[is_whole] / np.maximum(y[is_whole].std(0), 1e-12)


def _error(x: np.ndarray, copies: np.ndarray, y: np.ndarray, warp: Warp) -> float:
    """Under the distance that does best. `copies` has versions of all of `x`, again and again."""
    originals = np.arange(len(copies)) % len(x)
    is_itself = np.arange(len(x))[:, None] == originals
    count = len(copies) // len(x) * math.ceil(_NEAR * len(x))
    errors = []
    for queries, known in zip(_views(x, warp), _views(copies, warp), strict=True):
        center = queries.mean(0)
        distances = SquaredDistances(known - center).of(queries - center)
        nearest = np.where(is_itself, np.inf, distances).argsort(1)[:, :count]
        errors.append(np.square(y[:, None] - y[originals[nearest]]).mean())
    return float(min(errors) / (2 * y.var(0).mean()))


def _views(x: np.ndarray, warp: Warp) -> list[np.ndarray]:
    """The values, and their spectrum, which is the same wherever a pattern starts."""
    axes = (1,) if isinstance(warp, RandomTimeWarp) else (1, 2)
    spectrum = np.abs(np.fft.rfftn(x, axes=axes))
    return [view.reshape(len(x), -1).astype(float) for view in (x, spectrum)]
