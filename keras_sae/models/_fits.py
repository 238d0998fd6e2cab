"""How a model has been trained, so that copies of it can be trained alike."""

from typing import Any, NamedTuple

import keras
import numpy as np

from keras_sae._backend import structure
from keras_sae._backend.tensors import to_numpy
from keras_sae._utils.warnings import warn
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
        start: The weights before the first `fit` with labels, unless the encoder was random, or
            the head had been trained, perhaps on those very labels.
        stages: The fits with labels.
        is_fine_tuned: Whether there was such a start. A saved model keeps only this.
    """

    def __init__(self) -> None:
        self.start: list[np.ndarray] | None = None
        self.stages: list[Stage] = []
        self.is_fine_tuned = False
        self._random_encoder: float | None = None  # checksums, like the next
        self._first_head: float | None = None

    def note_random_encoder(self, model: Autoencoder) -> None:
        self._random_encoder = _checksum(model.encoder)

    def note_first_head(self, model: Autoencoder) -> None:
        """As it is now, it has seen none of the user's labels."""
        self._first_head = _checksum(model.head)

    def is_at_start(self, model: Autoencoder) -> bool:
        return not self.stages and self._first_head == _checksum(model.head)

    def before_fit(self, model: Autoencoder) -> None:
        """Of one with labels."""
        if self.is_at_start(model):
            self.is_fine_tuned = self._random_encoder != _checksum(model.encoder)
            if self.is_fine_tuned:
                self.start = [np.array(weight) for weight in model.get_weights()]

    def after_fit(self, model: Autoencoder, arguments: CompileArguments, **options: Any) -> None:
        """Of one with labels."""
        trainable = [layer.trainable for layer in structure.all_layers(model)]
        self.stages.append(Stage(model.optimizer, arguments, trainable, options))

    def warn_of_lost_start(self, model: Autoencoder, remedy: str) -> None:
        if self.is_fine_tuned and self.start is None and not self.is_at_start(model):
            warn(
                "This model began from weights that it was given, which a saved file does not "
                f"keep, so its copies begin from random ones. If those were pretrained, {remedy}"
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


def _checksum(part: keras.Layer | None) -> float:
    """Of the matrices that training moves, whether or not they are frozen now."""
    weights = [] if part is None else part.weights
    kernels = (weight for weight in weights if weight.name.endswith("kernel"))
    return sum(float(np.abs(to_numpy(kernel.value)).sum()) for kernel in kernels)
