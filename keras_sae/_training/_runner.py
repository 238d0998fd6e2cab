"""What the backends' runners share: cutting a run of steps into blocks of one shape."""

from collections.abc import Callable

import keras
import numpy as np

from keras_sae._inputs import Batch, Batches
from keras_sae._training._model import Logs, Mode, StepFunction, TrainableModel


class Runner:
    """Runs a step function over batches. It holds the traces, so later fits reuse them.

    Args:
        step: The model's step for this mode.
        before_steps: Takes in what callbacks have changed.
        is_dense: Whether the loop may be compiled around the step. In an XLA loop, convolutions
            on a CPU lose their fast kernels.
        pads: Whether rows of weight 0 leave a step as it is, so that a short batch can be filled
            up and needs no compilation of its own.
    """

    def __init__(
        self,
        model: TrainableModel,
        mode: Mode,
        step: StepFunction,
        before_steps: Callable[[], None],
        *,
        is_dense: bool,
        pads: bool,
    ) -> None:
        self.model = model
        self.mode = mode
        self.step = step
        self.before_steps = before_steps
        self.is_dense = is_dense
        self.pads = pads

    @staticmethod
    def is_usable(model: TrainableModel) -> bool:
        """Whether it can run this model, as the model is compiled and distributed."""
        raise NotImplementedError

    def reset(self) -> None:
        """Start the logs afresh."""
        self.model.reset_metrics()

    def block(self, stack: Batch, count: int) -> Logs:
        """Run the first `count` batches of a stack, and return the logs so far."""
        raise NotImplementedError

    def batch(self, batch: Batch) -> Logs:
        """Run one batch, of any size."""
        return self.block(keras.tree.map_structure(lambda array: array[None], batch), 1)

    def run(self, batches: Batches, first: int, count: int, block_steps: int) -> Logs:
        """Run `count` steps from `first` on, in stacks of `block_steps` batches."""
        self.before_steps()
        pads = self.pads and batches.steps_per_pass > 1 and batches.has_short_batch
        waiting: list[np.ndarray] = []
        for step in range(first, first + count):
            rows = batches.indices(step)
            if pads or len(rows) == batches.batch_size:
                waiting.append(rows)
                continue
            if waiting:
                self.block(_stack(batches, waiting, block_steps, pads), len(waiting))
                waiting = []
            logs = self.batch(batches.batch(rows))
        if waiting:
            logs = self.block(_stack(batches, waiting, block_steps, pads), len(waiting))
        return logs


def _stack(batches: Batches, steps: list[np.ndarray], block_steps: int, pads: bool) -> Batch:
    """These steps' rows in a stack of one fixed shape, which the first row fills up."""
    index = np.zeros((block_steps, batches.batch_size), int)
    row_weights = np.zeros(index.shape, keras.config.floatx())
    for step, rows in enumerate(steps):
        index[step, : len(rows)] = rows
        row_weights[step, : len(rows)] = 1
    if pads:
        return batches.batch(index, row_weights)
    return batches.batch(index)
