"""Warnings for what would otherwise go wrong without a word."""

from typing import Any

import keras
import numpy as np

from keras_sae._backend import structure
from keras_sae._backend.tensors import to_numpy
from keras_sae._inputs import Rows
from keras_sae._utils import arrays
from keras_sae._utils.warnings import warn
from keras_sae.models import _traits
from keras_sae.models._inputs import Port

_SAMPLE = 256
_FAR = 2.5  # training rows lie about 1 from the centre, in the root mean square of scaled values
_FAR_WORSE = 0.35  # of a constant prediction's error


def check_range(port: Port, x: Any) -> None:
    """Whether these rows are in the units of the training rows."""
    if port.feed == "ids" or port.mask_value is not None or not port.scaler.is_adapted():
        return
    center, scale, largest, _ = port.scaler.get_weights()
    if not (center.any() or largest):  # the model does not scale
        return
    x = arrays.take(x, slice(None, None, max(1, x.shape[0] // _SAMPLE))).astype("float64")
    if center.ndim > 1 and largest > 100 and x.max() <= largest / 10 and (x % 1).any():
        span = "0-1" if x.min() >= 0 and x.max() <= 1 else f"{x.min():.3g} to {x.max():.3g}"
        warn(
            f"These pixels lie in {span}, but the model was trained on 0-{largest:g}. "
            "It scales its inputs itself: pass them unscaled."
        )
        return
    x = x if port.shape == port.field.shape else to_numpy(port.fitted(x))
    scaled = (x.reshape(len(x), -1) - center.ravel()) / scale.ravel()
    if len(x) >= 4 and (distance := np.sqrt(np.median(np.square(scaled).mean(1)))) > _FAR:
        warn(
            f"These rows lie {distance:.3g} deviations from the model's training rows, so they may "
            "be in other units, or inverted. Convert them; or, to train on them, call "
            "`model.adapt(x)` first."
        )


def check_outcome(model: keras.Model, rows: Rows, history: dict[str, list[Any]]) -> None:
    """After a `fit`: whether the model is of any use on its own labeled rows."""
    losses = history.get("prediction_loss", [])
    if not np.isfinite(history.get("loss", [0])[-1]):
        return _warn("diverged: its loss is not finite. Lower the learning rate.")
    # Dense layers that have learnt in training do the same in inference.
    has_learnt = len(losses) > 1 and losses[-1] < losses[0] / 2 and _traits.is_dense(model)
    labeled = np.flatnonzero(model.schema.labeled(rows))
    if has_learnt or len(labeled) < 8 or not model._objective.weights["prediction"]:
        return None
    rows = rows.take(labeled[:: max(1, len(labeled) // _SAMPLE)])
    (x, y, *_), task = model.schema.batch(rows), model._task
    x = keras.tree.map_structure(keras.ops.convert_to_tensor, x)
    labels = y["prediction"].reshape(rows.size, -1)

    def predicted(training: bool) -> np.ndarray:
        run = structure.without_effects(model, training=training)
        return to_numpy(task.probabilities(run(x)["prediction"])).astype("float64")

    inference = predicted(training=False)
    error = task.error(labels, inference)
    gap = (
        0
        if error < _FAR_WORSE or _traits.is_dense(model)
        else min(error, 2) - task.error(labels, predicted(True))
    )
    if gap > _FAR_WORSE:
        cause = (
            "The moving statistics of its BatchNormalization lag behind: train for more steps, or "
            "lower that layer's `momentum`."
            if structure.batch_norms(model)
            else "Look for a layer that acts in training only, such as an augmentation that "
            "changes the inputs' range."
        )
        return _warn(f"is far worse in inference mode than in training. {cause}")
    if error > 0.9 and np.ptp(inference, axis=0).max() <= 1e-3 * np.abs(inference).max():
        return _warn(
            "gives every row the same prediction. Its units may have died: lower the learning "
            "rate or the penalties, and check that the inputs vary."
        )
    return None


def _warn(what: str) -> None:
    warn(f"The fitted model {what}")
