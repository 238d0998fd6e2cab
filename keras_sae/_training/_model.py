"""All that this package uses of a model. Keras has no types, so this is what mypy checks."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, Protocol, TypeAlias

import keras

from keras_sae._utils.arguments import Tensor
from keras_sae.objective import Term

Logs: TypeAlias = dict[str, Tensor]
Mode: TypeAlias = Literal["train", "test"]
Verbosity: TypeAlias = int | str
Callbacks: TypeAlias = Sequence[keras.callbacks.Callback] | keras.callbacks.CallbackList | None
# A backend's own: on JAX it takes and returns the variables' values beside the batch and the logs.
StepFunction: TypeAlias = Callable[..., Any]


class TrainableModel(Protocol):
    """A `keras.Model` with an autoencoder's parts."""

    encoder: keras.Layer
    head: keras.Layer | None
    decoder: keras.Layer
    augmentation: keras.Layer | None
    terms: Sequence[Term]

    # The rest is Keras's public interface.
    optimizer: keras.Optimizer
    jit_compile: bool
    run_eagerly: bool
    steps_per_execution: int
    distribute_strategy: Any  # on TensorFlow only
    history: keras.callbacks.History
    stop_training: bool
    stop_evaluating: bool

    variables: list[keras.Variable]
    weights: list[keras.Variable]
    trainable_weights: list[keras.Variable]
    trainable_variables: list[keras.Variable]
    metrics_variables: list[keras.Variable]

    train_function: StepFunction | None
    test_function: StepFunction | None
    predict_function: StepFunction | None

    @property
    def metrics(self) -> list[keras.Metric]: ...

    @property
    def metrics_names(self) -> list[str]: ...

    def train_step(self, *args: Any) -> Any: ...

    def test_step(self, *args: Any) -> Any: ...

    def compute_loss(self) -> Tensor: ...

    def reset_metrics(self) -> None: ...

    def get_metrics_result(self) -> Logs: ...
