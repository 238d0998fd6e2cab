"""An estimator's `model_`, and the layer in which it stores plain arrays."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, Self

import keras
import numpy as np

from keras_sae import _formats
from keras_sae._utils.arguments import Activation, Shape
from keras_sae.models import SupervisedAutoencoder
from keras_sae.objective import get_task


@keras.saving.register_keras_serializable(package="keras_sae")
class Arrays(keras.layers.Layer):
    """Named arrays, stored as weights."""

    def __init__(self, shapes: Sequence[tuple[str, Shape]], **kwargs: Any) -> None:
        kwargs.setdefault("dtype", "float32")
        super().__init__(**kwargs)
        self._shapes = json.dumps(shapes)  # as a string, which Keras does not track
        for name, shape in shapes:
            self.add_weight(shape, "zeros", trainable=False, name=name)
        self.built = True

    @classmethod
    def of(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        layer = cls([(name, array.shape) for name, array in arrays.items()])
        layer.set_weights(list(arrays.values()))
        return layer

    def read(self) -> dict[str, np.ndarray]:
        return {weight.name: keras.ops.convert_to_numpy(weight) for weight in self.weights}

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "shapes": json.loads(self._shapes)}


@keras.saving.register_keras_serializable(package="keras_sae")
class TableAutoencoder(SupervisedAutoencoder):
    """Takes the rows that an estimator's `prepare` gives.

    Args:
        record: The estimator's JSON, as one string, so that Keras never interprets users' text.
        familiar: The arrays behind the estimator's `unfamiliarity`.
    """

    takes_raw_rows = False

    def __init__(
        self, *parts: keras.Layer, record: str = "{}", familiar: Arrays | None = None, **kwargs: Any
    ) -> None:
        super().__init__(*parts, **kwargs)
        self.record = record
        self.familiar = familiar

    def set_record(self, record: str, temperature: float) -> None:
        """With the temperature that the estimator's `calibrate` found, which an export needs."""
        self.record = record
        if temperature != self._pipeline.temperature:
            self._set_notes({**self._pipeline.get_notes(), "temperature": temperature})

    def with_head(self, **sizes: Any) -> SupervisedAutoencoder:
        """With another head it is no longer the estimator, and so it loses the record."""
        copy = super().with_head(**sizes)
        copy.record = "{}"
        return copy

    def _head_layers(self) -> list[keras.Layer]:
        """A new head blanks `familiar` too, which before format 7 holds training rows."""
        own = [] if self.familiar is None else [self.familiar]
        return [*super()._head_layers(), *own]

    def get_config(self) -> dict[str, Any]:
        familiar = keras.saving.serialize_keras_object(self.familiar)
        return {**super().get_config(), "record": self.record, "familiar": familiar}

    @classmethod
    def from_config(
        cls, config: dict[str, Any], custom_objects: dict[str, Any] | None = None
    ) -> Self:
        config = _formats.model_config(config)
        familiar = keras.saving.deserialize_keras_object(config.get("familiar"))
        return super().from_config({**config, "familiar": familiar}, custom_objects)


def of_weights(
    task: str,
    weights: list[np.ndarray],
    summaries: Mapping[str, np.ndarray],
    target_units: tuple[list[float], list[float]] | None,
) -> TableAutoencoder:
    """An estimator's network, built and compiled.

    Args:
        task: Its name.
        weights: The kernel and the bias of each layer: the encoder's, the head and the decoder.
        summaries: To be stored with it.
        target_units: In a regression, the targets' means and spreads.
    """
    *hidden, head, decoder = zip(weights[::2], weights[1::2], strict=True)
    model = TableAutoencoder(
        _stack("encoder", hidden, "silu"),
        _stack("head", [head], get_task(task).activation),
        _stack("decoder", [decoder], None),
        task=task,
        scaling="columns",
        familiar=Arrays.of(summaries),
        dtype="float32",
    )
    # These two rows leave the inputs' scale as it is, and set that of the targets.
    signs = np.array([[-1.0], [1.0]])
    targets = None
    if target_units:
        center, spread = target_units
        targets = center + signs * spread
    model.adapt(signs * np.ones(len(weights[0])), targets)
    model.compile()
    return model


def _stack(
    name: str, layers: Sequence[tuple[np.ndarray, np.ndarray]], activation: Activation
) -> keras.Sequential:
    first_kernel, _ = layers[0]
    stack = keras.Sequential([keras.Input(first_kernel.shape[:1], dtype="float32")], name=name)
    for kernel, bias in layers:
        initializer = keras.initializers.GlorotUniform(seed=0)  # so it draws none of the user's
        dense = keras.layers.Dense(
            len(bias), activation, kernel_initializer=initializer, dtype="float32"
        )
        stack.add(dense)
        dense.set_weights([kernel, bias])
    return stack
