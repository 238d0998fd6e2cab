"""Warnings for a fit that would otherwise go wrong without a word."""

import keras
import numpy as np

from keras_sae._backend import structure
from keras_sae._backend.tensors import to_numpy
from keras_sae._inputs import Data, Inputs
from keras_sae._training import _traits
from keras_sae._training._model import TrainableModel
from keras_sae._utils.warnings import ConstantModel, warn
from keras_sae.objective import Objective, Task

# Rules of thumb. Errors are those of `Task.error`, where a constant prediction has about 1.
_SAMPLE_ROWS = 256
_LEAST_LABELS = 8
_LEAST_STEPS = 100  # before them, one class for all rows may be a matter of time
_FAR_WORSE = 0.35
_LARGEST_ERROR = 2  # a regression's has no bound, so beyond this all count alike
_USELESS_ERROR = 0.9
_CONSTANT_SPREAD = 0.02  # of the predictions: of a probability, or of the targets' range


def check_outcome(
    model: TrainableModel, objective: Objective, data: Data, history: dict[str, list[float]]
) -> None:
    """After a `fit`: whether the model is of any use on its own labeled rows."""
    if not np.isfinite(history.get("loss", [0])[-1]):
        warn("The fitted model diverged: its loss is not finite. Lower the learning rate.")
        return
    # Dense layers that have learned in training do the same in inference.
    is_dense = _traits.is_dense(model, objective)
    if is_dense and _has_halved(history.get("prediction_loss", [])):
        return
    labeled = np.flatnonzero(data.schema.labeled(data.rows))
    if data.schema.task and len(labeled) >= _LEAST_LABELS and objective.weights["prediction"]:
        rows = data.rows.take(labeled[:: max(1, len(labeled) // _SAMPLE_ROWS)])
        x, y, *_ = data.schema.batch(rows)
        labels = y["prediction"].reshape(rows.size, -1)
        _check_predictions(model, data.schema.task, x, labels, is_dense)


def _has_halved(losses: list[float]) -> bool:
    return len(losses) > 1 and losses[-1] < losses[0] / 2


def _check_predictions(
    model: TrainableModel, task: Task, x: Inputs, labels: np.ndarray, is_dense: bool
) -> None:
    x = keras.tree.map_structure(keras.ops.convert_to_tensor, x)
    predictions = _predict(model, task, x, training=False)
    error = task.error(labels, predictions)
    if error >= _FAR_WORSE and not is_dense:
        training_error = task.error(labels, _predict(model, task, x, training=True))
        if min(error, _LARGEST_ERROR) - training_error > _FAR_WORSE:
            warn(
                "The fitted model is far worse in inference mode than in training. "
                f"{_likely_cause(model)}"
            )
            return
    has_trained = to_numpy(model.optimizer.iterations) >= _LEAST_STEPS
    has_one_class = task.outputs == "classification" and not np.ptp(predictions.argmax(1))
    is_constant = _are_constant(task, labels, predictions) or (has_trained and has_one_class)
    if error > _USELESS_ERROR and is_constant:
        warn(
            "The fitted model gives every row the same prediction. Its units may have died: lower "
            "the learning rate or the penalties, and check that the inputs vary, and that no "
            "augmentation hides what tells the labels apart.",
            ConstantModel,
        )


def _predict(model: TrainableModel, task: Task, x: Inputs, *, training: bool) -> np.ndarray:
    outputs = structure.without_effects(model, training=training)(x)
    return to_numpy(task.probabilities(outputs["prediction"])).astype("float64")


def _are_constant(task: Task, labels: np.ndarray, predictions: np.ndarray) -> bool:
    spreads = np.ptp(predictions, axis=0)
    if task.outputs == "regression":
        spans = np.fmax.reduce(labels) - np.fmin.reduce(labels)
        return not (spreads > _CONSTANT_SPREAD * spans).any()
    return bool(spreads.max() <= _CONSTANT_SPREAD)


def _likely_cause(model: TrainableModel) -> str:
    """Of a gap between inference and training."""
    if structure.batch_norms(model):
        return (
            "The moving statistics of its BatchNormalization lag behind: train for more steps, or "
            "lower that layer's `momentum`."
        )
    return (
        "Look for a layer that acts in training only, such as an augmentation that changes the "
        "inputs' range."
    )
