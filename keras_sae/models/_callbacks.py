"""What the semi-supervised recipe does between epochs."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import keras

from keras_sae._backend import structure
from keras_sae._backend.tensors import to_numpy

_SETS_THE_RATE = (keras.callbacks.LearningRateScheduler, keras.callbacks.ReduceLROnPlateau)


class Annealing(keras.callbacks.Callback):
    """Lowers the learning rate to zero over the second half of the epochs."""

    def __init__(self, optimizer: keras.Optimizer, epochs: int) -> None:
        super().__init__()
        self._optimizer, self._epochs = optimizer, epochs
        self._full: float | None = None

    @staticmethod
    def suits(optimizer: keras.Optimizer, callbacks: Any) -> bool:
        """Not where the user steers the rate."""
        steered = any(isinstance(c, _SETS_THE_RATE) for c in keras.tree.flatten(callbacks))
        return isinstance(optimizer.learning_rate, keras.Variable) and not steered

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        if self._full is None:  # only now, when a backup has been restored
            self._full = self._rate()
        share = min(1, 2 * (1 - (epoch + 0.5) / self._epochs))
        self.model.optimizer.learning_rate = self._full * share

    def restore(self) -> None:
        if self._full is not None:
            self._optimizer.learning_rate = self._full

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

    def __init__(self, batches: Sequence[Any]) -> None:
        super().__init__()
        self._batches, self._is_due = batches, False

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self._is_due = True

    def on_test_begin(self, logs: Any = None) -> None:
        self._measure()

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        if self._is_due:
            self._measure()

    def _measure(self) -> None:
        model, self._is_due = self.model, False
        steps = int(to_numpy(model.optimizer.iterations))
        stale = [norm for norm in structure.batch_norms(model) if norm.momentum**steps > 1e-4]
        rates = {id(v): 1 - n.momentum for n in stale for v in (n.moving_mean, n.moving_variance)}
        variables = [v for v in model.variables if rates.get(id(v))]
        sums = [0.0] * len(variables)
        for x in self._batches if variables else ():
            # From zero, one update leaves (1 - momentum) times the batch's statistic.
            state = [(v, v.value * 0 if id(v) in rates else v.value) for v in model.variables]
            with keras.StatelessScope(state) as scope:
                model(keras.tree.map_structure(keras.ops.convert_to_tensor, x), training=True)
            found = (to_numpy(scope.get_current_value(v)) for v in variables)
            sums = [total + value for total, value in zip(sums, found, strict=True)]
        for variable, total in zip(variables, sums, strict=True):
            variable.assign(total / (rates[id(variable)] * len(self._batches)))
