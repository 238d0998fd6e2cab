"""What the semi-supervised recipe does between epochs."""

import contextlib
from collections.abc import Iterator, Sequence

import keras
import numpy as np

from keras_sae._backend import structure
from keras_sae._backend.tensors import to_numpy
from keras_sae._inputs import Inputs
from keras_sae._training import Callbacks, Logs

_SETS_THE_RATE = (keras.callbacks.LearningRateScheduler, keras.callbacks.ReduceLROnPlateau)
_FORGOTTEN = 1e-4  # a rule of thumb: at this weight, a moving statistic's start no longer matters


class Annealing(keras.callbacks.Callback):
    """Lowers the learning rate to zero over the second half of the epochs."""

    def __init__(self, optimizer: keras.Optimizer, epochs: int) -> None:
        super().__init__()
        self._optimizer = optimizer
        self._epochs = epochs
        self._full_rate: float | None = None

    @staticmethod
    def suits(optimizer: keras.Optimizer, callbacks: Callbacks) -> bool:
        """Not where the user steers the rate, or runs a list of callbacks of their own."""
        if isinstance(callbacks, keras.callbacks.CallbackList):
            return False
        is_steered = any(isinstance(c, _SETS_THE_RATE) for c in keras.tree.flatten(callbacks))
        return isinstance(optimizer.learning_rate, keras.Variable) and not is_steered

    def on_epoch_begin(self, epoch: int, logs: Logs | None = None) -> None:
        if self._full_rate is None:  # no sooner, since a backup is restored as training begins
            self._full_rate = self._rate()
        progress = (epoch + 0.5) / self._epochs
        self.model.optimizer.learning_rate = self._full_rate * min(1, 2 * (1 - progress))

    def restore(self) -> None:
        """Put the full rate back."""
        if self._full_rate is not None:
            self._optimizer.learning_rate = self._full_rate

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """A checkpoint must hold the full rate, or a resumed fit would lower it twice."""
        lowered = self._rate()
        self.restore()
        try:
            yield
        finally:
            self._optimizer.learning_rate = lowered

    def _rate(self) -> float:
        return float(to_numpy(self.model.optimizer.learning_rate))


class FreshStatistics(keras.callbacks.Callback):
    """Measures batch normalisation's statistics, while its moving ones still recall their start.

    A fit on few rows may take a few hundred steps, and the default momentum needs a thousand.
    """

    def __init__(self, batches: Sequence[Inputs]) -> None:
        super().__init__()
        self._batches = batches
        self._is_due = False

    def on_epoch_begin(self, epoch: int, logs: Logs | None = None) -> None:
        self._is_due = True

    def on_test_begin(self, logs: Logs | None = None) -> None:
        self._measure()

    def on_epoch_end(self, epoch: int, logs: Logs | None = None) -> None:
        if self._is_due:
            self._measure()

    def _measure(self) -> None:
        """Set each stale statistic to its mean over the batches."""
        self._is_due = False
        rates = self._stale_rates()
        variables = [variable for variable in self.model.variables if rates.get(id(variable))]
        if not variables:
            return
        sums = [0.0] * len(variables)
        for x in self._batches:
            updates = self._updates_from_zero(variables, x)
            sums = [total + update for total, update in zip(sums, updates, strict=True)]
        for variable, total in zip(variables, sums, strict=True):
            variable.assign(total / (rates[id(variable)] * len(self._batches)))

    def _stale_rates(self) -> dict[int, float]:
        """1 - momentum, by the `id` of each moving statistic that still recalls its start."""
        steps = int(to_numpy(self.model.optimizer.iterations))
        rates = {}
        for norm in structure.batch_norms(self.model):
            if norm.momentum**steps > _FORGOTTEN:
                rates[id(norm.moving_mean)] = 1 - norm.momentum
                rates[id(norm.moving_variance)] = 1 - norm.momentum
        return rates

    def _updates_from_zero(self, variables: list[keras.Variable], x: Inputs) -> list[np.ndarray]:
        """From zero, one update leaves (1 - momentum) times the batch's statistic."""
        model = self.model  # on JAX, reading it may assign to variables: not within the scope
        zeros = {id(variable): variable.value * 0 for variable in variables}
        state = [(v, zeros.get(id(v), v.value)) for v in model.variables]
        with keras.StatelessScope(state) as scope:
            model(keras.tree.map_structure(keras.ops.convert_to_tensor, x), training=True)
        return [to_numpy(scope.get_current_value(variable)) for variable in variables]
