"""The options that all builders share, and the pieces of a model that they make."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import keras
from keras import layers

from keras_sae._arguments import Shape, non_negative, positive_int
from keras_sae.layers import ContractivePenalty, GaussianKernel, TiedDecoder
from keras_sae.models._supervised_autoencoder import SupervisedAutoencoder

_HEADS = {
    "num_classes": ("classification", "softmax"),
    "num_labels": ("multilabel", "sigmoid"),
    "num_targets": ("regression", None),
}


@dataclass(frozen=True, kw_only=True)
class BuilderOptions:
    num_classes: int | None = None
    num_labels: int | None = None
    num_targets: int | None = None
    reconstruction_weight: float = 1.0
    reconstruction_loss: Any = "mse"
    contraction: float = 0.0
    probes: int | None = 1
    l2: float = 0.0
    dropout: float = 0.0
    noise: float = 0.0
    scaling: str | None = "auto"
    labeled_share: float = 0.25
    learning_rate: Any = 1e-3
    name: str | None = None

    def __post_init__(self) -> None:
        for name in ("contraction", "l2", "noise"):
            non_negative(name, getattr(self, name))
        non_negative("dropout", self.dropout, below=1)
        if self.output_activation() and self.scaling not in ("auto", "range", None):
            raise ValueError("A cross-entropy reconstruction needs scaling='range' or None.")

    def output(self) -> tuple[str, int]:
        given = [name for name in _HEADS if getattr(self, name) is not None]
        if len(given) != 1:
            raise ValueError(f"Give exactly one of {list(_HEADS)}. Received: {given}")
        if self.num_classes == 1:
            raise ValueError("`num_classes` must be at least 2; a binary task has two classes.")
        return given[0], positive_int(given[0], getattr(self, given[0]))

    def task(self) -> str:
        return _HEADS[self.output()[0]][0]

    def output_activation(self) -> str | None:
        loss = keras.losses.get(self.reconstruction_loss)
        is_cross_entropy = isinstance(loss, keras.losses.BinaryCrossentropy)
        return "sigmoid" if is_cross_entropy or loss is keras.losses.binary_crossentropy else None

    def regularizer(self) -> keras.regularizers.Regularizer | None:
        return keras.regularizers.L2(self.l2) if self.l2 else None

    def dropouts(self) -> list[keras.Layer]:
        return [layers.Dropout(self.dropout)] if self.dropout else []

    def dense(self, units: int, activation: Any, **kwargs: Any) -> layers.Dense:
        return layers.Dense(units, activation, kernel_regularizer=self.regularizer(), **kwargs)

    def dense_stack(self, widths: Sequence[int], activation: Any) -> list[keras.Layer]:
        stack = [self.dense(widths[0], activation)]
        for width in widths[1:]:
            stack += [*self.dropouts(), self.dense(width, activation)]
        return stack

    def dense_decoder(self, widths: Sequence[int], activation: Any, shape: Shape) -> keras.Layer:
        hidden = [self.dense(width, activation) for width in widths[-2::-1]]
        output = self.dense(math.prod(shape), self.output_activation())
        reshape = [layers.Reshape(shape)] if len(shape) > 1 else []
        return keras.Sequential([*hidden, output, *reshape], name="decoder")

    def tied_decoder(self) -> TiedDecoder:
        return TiedDecoder(activation=self.output_activation(), name="decoder")

    def head(self, flatten: bool = False) -> keras.Layer:
        argument, outputs = self.output()
        precision = keras.config.dtype_policy().variable_dtype
        output = self.dense(outputs, _HEADS[argument][1], dtype=precision)
        front = [layers.Flatten(data_format="channels_last")] if flatten else []
        return keras.Sequential([*front, *self.dropouts(), output], name="head")

    def assemble(
        self,
        shape: Shape,
        body: list[keras.Layer],
        decoder: keras.Layer,
        *,
        kernel: GaussianKernel | None = None,
        flatten: bool = True,
        kind: Callable[..., SupervisedAutoencoder] = SupervisedAutoencoder,
    ) -> SupervisedAutoencoder:
        features = kernel.units if kernel else math.prod(shape)
        front = [layers.GaussianNoise(self.noise)] if self.noise else []
        if flatten and not kernel and len(shape) > 1:
            front.append(layers.Flatten(data_format="channels_last"))
        # Wrapped at strength 0 too, so that weights move between models that differ only in it.
        penalized = ContractivePenalty(
            body[0] if len(body) == 1 else keras.Sequential(body),
            self.contraction / features,
            probes=self.probes,
            name="contraction",
        )
        needs_range = self.output_activation() and self.scaling
        encoder = keras.Sequential([*front, penalized], name="encoder")
        codes = encoder(keras.KerasTensor((None, features) if kernel else (None, *shape)))
        model = kind(
            encoder,
            self.head(flatten=len(codes.shape) > 2),
            decoder,
            task=self.task(),
            scaling="range" if needs_range else self.scaling,
            kernel=kernel,
            reconstruction_weight=self.reconstruction_weight,
            reconstruction_loss=self.reconstruction_loss,
            labeled_share=self.labeled_share,
            name=self.name,
        )
        model.build((None, *shape))
        model.compile(keras.optimizers.Adam(self.learning_rate))
        return model
