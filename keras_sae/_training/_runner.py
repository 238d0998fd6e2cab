"""What the backends' runners share: cutting a run of steps into blocks of one shape."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np

from keras_sae._inputs import Batches

Logs = dict[str, Any]


class Runner:
    """Runs a step function over batches. It holds the traces, so later fits reuse them.

    Args:
        mode: "train" or "test".
        step: The model's step for that mode.
        is_dense: Whether the loop may be compiled around the step. In an XLA loop, convolutions
            on a CPU lose their fast kernels.
        pads: Whether rows of weight 0 leave a step as it is, so that a short batch can be filled
            up and needs no compilation of its own.
    """

    def __init__(
        self, model: keras.Model, mode: str, step: Callable[..., Any], is_dense: bool, pads: bool
    ) -> None:
        self.model, self.mode, self.step = model, mode, step
        self.is_dense, self.pads = is_dense, pads
        self.traces: dict[Any, Any] = {}

    def reset(self) -> None:
        self.model.reset_metrics()

    def block(self, stack: tuple[Any, ...], count: int) -> Logs:
        """Run the first `count` batches of a stack, and return the logs so far."""
        raise NotImplementedError

    def batch(self, batch: tuple[Any, ...]) -> Logs:
        return self.block(keras.tree.map_structure(lambda array: array[None], batch), 1)

    def run(self, batches: Batches, first: int, count: int, block_steps: int) -> Logs:
        """Run `count` steps from `first` on, in stacks of `block_steps` batches."""
        pads = self.pads and batches.steps_per_pass > 1 and batches.has_short_batch
        index = np.zeros((block_steps, batches.batch_size), int)
        share, filled = np.zeros(index.shape, keras.config.floatx()), 0
        for step in range(first, first + count):
            rows = batches.indices(step)
            fits = pads or len(rows) == batches.batch_size
            if fits:
                index[filled, : len(rows)], share[filled, : len(rows)] = rows, 1
                filled += 1
            if filled and (not fits or step == first + count - 1):
                logs, filled = self.block(batches.batch(index, share if pads else None), filled), 0
            if not fits:
                logs = self.batch(batches.batch(rows))
        return logs
