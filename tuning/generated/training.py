"""What both entries' training shares: its supervised loss, its masks and a resumable loop."""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_sae.models import SupervisedAutoencoder
from tuning.common import Data

Tensor = Any
Batches = Callable[[np.random.Generator, int], Iterator[Data]]

# The weight of the squared error, in units of the rows' variance, and whether parts are hidden.
RECONSTRUCTIONS = {
    "none": (0.0, False),
    "light": (0.1, False),
    "plain": (1.0, False),
    "masked": (1.0, True),
}
TRIAL_SEEDS = 2
BATCH_SIZE = 256
LEARNING_RATE = 4e-3

_STEPS_A_CHECKPOINT = 400
_WARM_UP = 0.04  # as a share of the steps
_MOMENTUM = 0.9
_ADAMS_STEP = 0.2  # the usual root mean square of its steps, over the learning rate


class PairContrast(keras.layers.Layer):
    """Adds the supervised contrastive loss (Khosla et al. 2020), and passes the codes on.

    Rows i and i + half a batch are of one class. Each must pick the other out of the batch.
    With a `projection`, the codes may keep what that does not need.
    """

    def __init__(self, temperature: float, projection: keras.Layer | None = None) -> None:
        super().__init__(dtype="float32")
        self.temperature = temperature
        self.projection = projection

    def build(self, input_shape: tuple[int, ...]) -> None:
        if self.projection:
            self.projection.build(input_shape)

    def call(self, codes: Tensor) -> Tensor:
        rows = ops.shape(codes)[0]
        projected = self.projection(codes) if self.projection else codes
        units = ops.normalize(ops.cast(projected, codes.dtype))
        logits = ops.matmul(units, ops.transpose(units)) / self.temperature - 1e4 * ops.eye(rows)
        partners = ops.roll(ops.arange(rows), rows // 2)
        self.add_loss(ops.mean(ops.sparse_categorical_crossentropy(partners, logits, True)))
        return codes

    def compute_output_shape(self, input_shape: tuple[int, ...]) -> tuple[int, ...]:
        return input_shape


class Muon(keras.optimizers.AdamW):
    """Moves each kernel along its momentum, made orthogonal (Jordan et al. 2024).

    Keras's own `Muon` leaves convolutions to AdamW. This one does so only with vectors.
    """

    def build(self, variables: list[keras.Variable]) -> None:
        super().build(variables)
        self.kernel_momentums = self.add_optimizer_variables(variables, "kernel_momentum")
        self._places = {id(variable.value): place for place, variable in enumerate(variables)}

    def update_step(self, gradient: Tensor, variable: Tensor, learning_rate: Tensor) -> None:
        if len(variable.shape) == 1:
            return super().update_step(gradient, variable, learning_rate)
        momentum = self.kernel_momentums[self._places[id(variable)]]
        self.assign(momentum, _MOMENTUM * momentum + gradient)
        matrix = ops.reshape(_MOMENTUM * momentum + gradient, (-1, variable.shape[-1]))
        size = _ADAMS_STEP * max(matrix.shape) ** 0.5
        step = size * ops.reshape(_orthogonal(matrix), variable.shape)
        self.assign_sub(variable, learning_rate * step)


def _orthogonal(matrix: Tensor) -> Tensor:
    """Newton-Schulz steps bring every singular value near 1."""
    if matrix.shape[0] < matrix.shape[1]:
        return ops.transpose(_orthogonal(ops.transpose(matrix)))
    x = ops.cast(matrix / (ops.norm(matrix) + 1e-9), "bfloat16")
    for _ in range(5):
        gram = ops.matmul(ops.transpose(x), x)
        x = 3.4445 * x + ops.matmul(x, 2.0315 * ops.matmul(gram, gram) - 4.775 * gram)
    return ops.cast(x, matrix.dtype)


@contextlib.contextmanager
def in_bfloat16(seed: int) -> Iterator[None]:
    """The layers that are made within are seeded, and compute in 16 bits."""
    keras.utils.set_random_seed(seed)
    before = keras.config.dtype_policy()
    keras.config.set_dtype_policy("mixed_bfloat16")
    try:
        yield
    finally:
        keras.config.set_dtype_policy(before)


def train(
    model: SupervisedAutoencoder, batches: Batches, steps: int, seed: int, state: Path
) -> None:
    """Take so many steps. `state` keeps the weights and the optimizer, so a stopped run goes on."""
    warm_up = int(_WARM_UP * steps)
    schedule = keras.optimizers.schedules.CosineDecay(
        0.0, steps - warm_up, warmup_target=LEARNING_RATE, warmup_steps=warm_up
    )
    optimizer = Muon(schedule, weight_decay=0.05)
    model.compile(optimizer, jit_compile=False, auto_scale_loss=False)
    optimizer.build(model.trainable_variables)
    if state.exists():
        model.load_weights(state)
    while (done := int(optimizer.iterations)) < steps:
        stream = batches(np.random.default_rng([seed, done]), BATCH_SIZE)
        for _ in range(min(_STEPS_A_CHECKPOINT, steps - done)):
            logs = model.train_on_batch(*next(stream), return_dict=True)
        _save(model, state)
        print(int(optimizer.iterations), {k: round(v, 3) for k, v in logs.items()}, flush=True)


def _save(model: keras.Model, state: Path) -> None:
    state.parent.mkdir(parents=True, exist_ok=True)
    partial = state.with_name(f"partial.{state.name}")
    model.save_weights(partial)
    partial.replace(state)


def folded_weights(network: keras.Model) -> list[np.ndarray]:
    """Its weights, with each batch normalisation as a factor and a bias of the kernel before it."""
    weights: list[np.ndarray] = []
    for layer in network.layers:
        if isinstance(layer, keras.layers.BatchNormalization):
            scale, center, mean, variance = layer.get_weights()
            factor = scale / np.sqrt(variance + layer.epsilon)
            weights[-1] = weights[-1] * factor
            weights.append(center - mean * factor)
        else:
            weights += layer.get_weights()
    return weights
