import contextlib
from typing import Any

import keras
import torch

from keras_sae._training import _runner
from keras_sae._training._runner import Logs


def is_usable(model: keras.Model) -> bool:
    is_shared = torch.distributed.is_available() and torch.distributed.is_initialized()
    return not (model.jit_compile or is_shared or keras.distribution.distribution())


def scope(model: keras.Model) -> Any:
    return contextlib.nullcontext()


class Runner(_runner.Runner):
    def run(self, batches: Any, first: int, count: int, block_steps: int) -> Logs:
        self.pads = False  # nothing is compiled, so a short batch costs nothing
        self.model.train(self.mode == "train")  # for torch modules among the layers
        with torch.set_grad_enabled(self.mode == "train"):
            logs = super().run(batches, first, count, block_steps)
        self.model.eval()
        return logs

    def block(self, stack: tuple[Any, ...], count: int) -> Logs:
        tensors = [keras.ops.convert_to_tensor(a[:count]) for a in keras.tree.flatten(stack)]
        for batch in zip(*tensors, strict=True):
            self.step(keras.tree.pack_sequence_as(stack, batch))
        return self.model.get_metrics_result()
