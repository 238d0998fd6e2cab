"""How a model has been trained, so that copies of it can be trained alike."""

from typing import Any, NamedTuple

import keras
import numpy as np

from keras_sae._backend import structure
from keras_sae._backend.tensors import to_numpy
from keras_sae.models._interface import Autoencoder, CompileArguments


class Stage(NamedTuple):
    """One `fit` with labels."""

    optimizer: keras.Optimizer
    arguments: CompileArguments
    trainable: list[bool]  # for each layer, the outer ones first
    options: dict[str, Any]  # of `fit`


class Fits:
    """A builder's random encoder can start afresh in a copy. Any other may be pretrained.

    Attributes:
        start: The weights before the first `fit` with labels, unless the encoder was random.
        stages: The fits since then.
        is_fine_tuned: Whether there was such a start. A saved model keeps only this.
    """

    def __init__(self) -> None:
        self.start: list[np.ndarray] | None = None
        self.stages: list[Stage] = []
        self.is_fine_tuned = False
        self._random_checksum: float | None = None
        self._has_fitted = False

    def note_random_encoder(self, model: Autoencoder) -> None:
        self._random_checksum = _checksum(model.encoder)

    def before_fit(self, model: Autoencoder, has_labels: bool) -> None:
        is_resumed = not self._has_fitted and bool(to_numpy(model.optimizer.iterations))
        is_first = has_labels and not self.stages and not is_resumed
        self._has_fitted = not is_resumed
        if is_first:
            self.is_fine_tuned = self._random_checksum != _checksum(model.encoder)
            if self.is_fine_tuned:
                self.start = [np.array(weight) for weight in model.get_weights()]

    def after_fit(self, model: Autoencoder, arguments: CompileArguments, **options: Any) -> None:
        """Of one with labels."""
        trainable = [layer.trainable for layer in structure.all_layers(model)]
        self.stages.append(Stage(model.optimizer, arguments, trainable, options))

    def require_start(self, remedy: str) -> None:
        if self.is_fine_tuned and self.start is None:
            raise ValueError(
                "This model was trained from weights that it was given, which a saved file does "
                f"not keep, so copies of it cannot be trained alike. {remedy}"
            )

    def replay(self, copy: Autoencoder, *data: Any, **given: Any) -> None:
        """Put a copy through the same fits. `given` overrules them, but `epochs` only the last."""
        optimizer = None
        for stage in self.stages:
            for layer, is_trainable in zip(
                structure.all_layers(copy), stage.trainable, strict=False
            ):
                layer.trainable = is_trainable
            if stage.optimizer is not optimizer:
                optimizer = stage.optimizer
                copy.compile(optimizer.from_config(optimizer.get_config()), **vars(stage.arguments))
            options = stage.options | given
            if stage is not self.stages[-1]:
                options["epochs"] = stage.options["epochs"]
            copy.fit(*data, **options)


def _checksum(encoder: keras.Layer) -> float:
    """Of the matrices that training moves, whether or not they are frozen now."""
    kernels = (weight for weight in encoder.weights if weight.name.endswith("kernel"))
    return sum(float(np.abs(to_numpy(kernel.value)).sum()) for kernel in kernels)
