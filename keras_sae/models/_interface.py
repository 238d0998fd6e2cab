"""What the helpers in this package use of a model: public names only, which mypy can check."""

from dataclasses import dataclass
from typing import Any, Protocol, Self

import keras
import numpy as np

from keras_sae._inputs import InputOptions, Inputs, Schema, Shapes, UserData
from keras_sae._training import TrainableModel
from keras_sae._utils.arguments import Config, Tensor
from keras_sae.objective import LossArgument, MetricsArgument, WeightsArgument


@dataclass(frozen=True)
class CompileArguments:
    """What `compile` was given beside the optimizer, in the order in which files hold it.

    Keras would save any metric that it found in a dict, but does not look in here.
    """

    loss: LossArgument
    loss_weights: WeightsArgument
    metrics: MetricsArgument
    weighted_metrics: MetricsArgument
    run_eagerly: bool
    steps_per_execution: int
    auto_scale_loss: bool
    jit_compile: bool | str  # "auto" stays as it is, since a file may be opened on another backend


class Autoencoder(TrainableModel, InputOptions, Protocol):
    """A `SupervisedAutoencoder`, as seen from outside."""

    name: str
    built: bool
    trainable: bool
    dtype_policy: keras.DTypePolicy
    losses: list[Tensor]

    reconstruction_weight: float
    reconstruction_loss: LossArgument
    labeled_share: float | None
    l2: float

    @property
    def schema(self) -> Schema: ...

    def __call__(self, inputs: UserData) -> dict[str, Inputs]: ...

    def build(self, input_shape: Shapes) -> None: ...

    def compile(self, optimizer: keras.Optimizer, **arguments: Any) -> None: ...

    def fit(self, x: UserData, y: UserData, **options: Any) -> keras.callbacks.History: ...

    def get_weights(self) -> list[np.ndarray]: ...

    def get_config(self) -> Config: ...

    def from_config(self, config: Config) -> Self: ...
