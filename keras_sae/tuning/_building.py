"""What each trial's model needs besides its builder: Keras's settings, and metrics of its own."""

from collections.abc import Mapping, Sequence
from typing import TypeAlias

import keras

from keras_sae.models import SupervisedAutoencoder

Metrics: TypeAlias = Sequence[object] | Mapping[str, object] | None  # as `compile` takes them

# A builder of the user's own may have compiled its model with these, beside its optimizer and loss.
_KEPT_ARGUMENTS = ("loss_weights", "metrics", "weighted_metrics", "steps_per_execution")


class SessionSettings:
    """Keras's dtype policy and distribution, which go when KerasTuner clears the session."""

    def __init__(self) -> None:
        self._policy = keras.config.dtype_policy()
        self._distribution = keras.distribution.distribution()

    def restore(self) -> None:
        """Put them back, unless the user has chosen others since."""
        if keras.config.dtype_policy().name != keras.config.floatx():
            self._policy = keras.config.dtype_policy()
        self._distribution = keras.distribution.distribution() or self._distribution
        keras.config.set_dtype_policy(self._policy)
        if self._distribution:
            keras.distribution.set_distribution(self._distribution)


class TrialCompiler:
    """Compiles a builder's model again, with the search's metrics and its choice of XLA."""

    def __init__(
        self, metrics: Metrics, weighted_metrics: Metrics, jit_compile: bool | str
    ) -> None:
        self.jit_compile = jit_compile
        # Serialised, so that each trial's metrics have a state of their own.
        self._metrics = keras.saving.serialize_keras_object(
            {"metrics": metrics, "weighted_metrics": weighted_metrics}
        )
        self._custom_objects = _custom_objects(keras.tree.flatten([metrics, weighted_metrics]))

    def compile(self, model: SupervisedAutoencoder) -> None:
        metrics = keras.saving.deserialize_keras_object(self._metrics, self._custom_objects)
        config = model.get_compile_config()
        kept = {name: config[name] for name in _KEPT_ARGUMENTS}
        arguments = keras.saving.deserialize_keras_object(kept)
        if any(given is not None for given in metrics.values()):
            arguments |= metrics
        model.compile(
            optimizer=model.optimizer, loss=model.loss, jit_compile=self.jit_compile, **arguments
        )
        model.optimizer.build(model.trainable_variables)  # so that checkpoints load whole


def _custom_objects(metrics: list[object]) -> dict[str, object]:
    """The metrics' functions and classes by name, since a user need not have registered them."""
    by_name: dict[str, object] = {}
    for metric in metrics:
        if not callable(metric):
            continue
        if hasattr(metric, "__name__"):
            by_name[metric.__name__] = metric
        else:
            by_name[type(metric).__name__] = type(metric)
    return by_name
