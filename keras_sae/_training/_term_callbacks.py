"""Callbacks that keep the weights of the user's terms current. They run after all others."""

import keras

from keras_sae._training._model import Logs
from keras_sae.objective import TermWeights


class StartClock(keras.callbacks.Callback):
    """Schedules go on from the optimizer's steps, which a backup may just have restored."""

    def __init__(self, weights: TermWeights) -> None:
        super().__init__()
        self._weights = weights

    def on_train_begin(self, logs: Logs | None = None) -> None:
        self._weights.start_at(self.model.optimizer.iterations)


class RefreshWeights(keras.callbacks.Callback):
    """For Keras's own loop."""

    def __init__(self, weights: TermWeights) -> None:
        super().__init__()
        self._weights = weights

    def on_train_batch_begin(self, batch: int, logs: Logs | None = None) -> None:
        # On JAX, reading `model` makes the loop take the variables' values anew.
        if self._weights.is_stale() and self.model is not None:
            self._weights.refresh()
