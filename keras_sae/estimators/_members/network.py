"""The ensemble's neural member, a `semi_supervised_sae`.

Keras is imported only once one is built, which by default a small table's fit never does.
"""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from keras_sae._utils.warnings import ConstantModel, silenced
from keras_sae.estimators._members.base import Member, Scorer
from keras_sae.estimators._tasks import Task

# A far smaller and shorter run than the builder's own, so that a fit takes seconds.
STEPS = 500
EPOCHS = 5
BATCH_SIZE = 128
DEFAULTS: dict[str, Any] = {
    "units": (128, 64),
    "noise": 0.2,
    "radius": 0.3,
    "neighbor_noise": 0.0,
    "learning_rate": 6e-3,
    "linear": 0.0,  # that is a member of its own
    "class_shares": "labels",  # which the other members and the calibration assume too
}
_XLA_STEPS = 4000  # fewer do not repay compiling, whose memory TensorFlow never frees
_LEAST_ROWS = 4000  # a smaller table is repeated, or many of its batches would be short ones


class NetworkSettings(NamedTuple):
    """An estimator's `steps`, and its `network`: arguments for `semi_supervised_sae`."""

    steps: int
    options: Mapping[str, Any]


class NetworkMember(Member):
    """One compiled `semi_supervised_sae`, which every fit starts afresh.

    So a fit undoes the one before, whose result must not be used again.

    Args:
        fits: How many are to come, which decides whether compiling pays.
    """

    def __init__(
        self,
        x: np.ndarray,
        task: Task,
        settings: NetworkSettings,
        row_weights: np.ndarray | None = None,
        *,
        fits: int = 1,
        batch_size: int = BATCH_SIZE,
    ) -> None:
        import keras

        from keras_sae import models
        from keras_sae._backend import restart

        super().__init__(x, row_weights)
        self._task = task
        self._steps_per_epoch = math.ceil(settings.steps / EPOCHS)
        self._batch_size = batch_size
        options: dict[str, Any] = DEFAULTS | _with_layers_copied(settings.options) | task.head_size
        options["scaling"] = None  # the rows are prepared
        self._model = models.semi_supervised_sae(x.shape[1], **options)
        if keras.backend.backend() == "tensorflow" and fits * settings.steps < _XLA_STEPS:
            self._model.jit_compile = False
        self._model.adapt(x)
        self._model.optimizer.build(self._model.trainable_variables)
        self._reset = restart.remember(restart.training_state(self._model))

    def fit(self, rows: np.ndarray, y: np.ndarray) -> Scorer:
        """Train on all rows, of which `rows` have the labels `y`."""
        self._reset()
        # A teacher that has learned nothing gets no weight.
        with silenced(ConstantModel):
            self._train(self._task.keras_labels(len(self._x), rows, y))
        for weight in self._model.get_weights():
            require_finite(weight)
        weights, bias = self._model.head.get_weights()
        return lambda x: self._model.encode(x) @ weights + bias

    def _train(self, labels: np.ndarray) -> None:
        rows: np.ndarray | slice = slice(None)
        if len(self._x) < _LEAST_ROWS:
            rows = np.tile(np.arange(len(self._x)), math.ceil(_LEAST_ROWS / len(self._x)))
        self._model.fit(
            self._x[rows],
            labels[rows],
            sample_weight=None if self._row_weights is None else self._row_weights[rows],
            batch_size=self._batch_size,
            epochs=EPOCHS,
            steps_per_epoch=self._steps_per_epoch,
            verbose=0,
        )


def require_finite(values: np.ndarray) -> None:
    if not np.isfinite(values).all():
        raise ValueError("Training diverged. Lower `learning_rate` in `network`.")


def _with_layers_copied(options: Mapping[str, Any]) -> dict[str, Any]:
    """Or each fit would train a user's layer further."""
    import keras

    from keras_sae._backend import structure

    copied = dict(options)
    for name, value in options.items():
        if isinstance(value, keras.Layer):
            copied[name] = structure.copy(value)
    return copied
