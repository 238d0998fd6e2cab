"""The network of `strokes_conv`, and its training on random characters."""

from pathlib import Path
from typing import Any

import keras
import numpy as np
from keras import layers, ops

from keras_sae.models import SupervisedAutoencoder
from tuning.generated import characters, drawings, training
from tuning.generated.training import Tensor

SHAPE = (drawings.SIDE, drawings.SIDE)
CODE = 128
TEMPERATURE = 0.08

# Filters, kernel size and stride.
_CONVOLUTIONS = [(48, 4, 2), (64, 3, 1), (96, 3, 2), (96, 3, 1), (128, 3, 2), (128, 3, 1)]
_DECODER_UNITS = 256
_PIXEL_VARIANCE = 0.1  # roughly, on the 0-1 scale
_PATCH = 4  # pixels
_HIDDEN_SHARE = 0.2  # of the patches


class HiddenPatches(layers.Layer):
    """Blanks random squares of a drawing."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.seed = keras.random.SeedGenerator(0)

    def call(self, x: Tensor) -> Tensor:
        across = drawings.SIDE // _PATCH
        draws = keras.random.uniform((ops.shape(x)[0], across, across), seed=self.seed)
        draws = ops.repeat(ops.repeat(draws, _PATCH, axis=1), _PATCH, axis=2)
        return ops.where(draws < _HIDDEN_SHARE, 0, x)


def _encoder(normalizes_batches: bool) -> keras.Sequential:
    body = [keras.Input(SHAPE), layers.Reshape((*SHAPE, 1))]
    for filters, size, stride in _CONVOLUTIONS:
        options = {"padding": "same", "data_format": "channels_last"}
        if normalizes_batches:
            body.append(layers.Conv2D(filters, size, stride, use_bias=False, **options))
            body += [layers.BatchNormalization(momentum=0.95), layers.ReLU()]
        else:
            body.append(layers.Conv2D(filters, size, stride, activation="relu", **options))
    body += [layers.Flatten("channels_last"), layers.Dense(CODE)]
    body.append(layers.LayerNormalization(center=False, scale=False))
    return keras.Sequential(body, name="encoder")


def _decoder() -> keras.Sequential:
    body = [layers.Dense(_DECODER_UNITS, "relu"), layers.Dense(SHAPE[0] * SHAPE[1])]
    return keras.Sequential([*body, layers.Reshape(SHAPE)], name="decoder")


def _head() -> layers.Dense:
    return layers.Dense(characters.MOST_STROKES, "softmax")


def trained(reconstruction: str, steps: int, seed: int, state: Path) -> SupervisedAutoencoder:
    """`reconstruction` is one of `training.RECONSTRUCTIONS`, and `state` a file of weights."""
    weight, is_masked = training.RECONSTRUCTIONS[reconstruction]
    with training.in_bfloat16(seed):
        trainee = _autoencoder(
            _encoder(normalizes_batches=True),
            keras.Sequential([training.PairContrast(TEMPERATURE), _head()]),
            reconstruction_weight=weight / _PIXEL_VARIANCE,
            augmentation=HiddenPatches() if is_masked else None,
        )
        training.train(trainee, drawings.batches, steps, seed, state)
    model = _autoencoder(_encoder(normalizes_batches=False), _head())
    model.encoder.set_weights(training.folded_weights(trainee.encoder))
    model.head.set_weights(trainee.head.get_weights())
    model.decoder.set_weights(trainee.decoder.get_weights())
    return model


def _autoencoder(encoder: keras.Layer, head: keras.Layer, **options: Any) -> SupervisedAutoencoder:
    model = SupervisedAutoencoder(encoder, head, _decoder(), scaling="range", **options)
    model.adapt(np.stack([np.zeros(SHAPE), np.full(SHAPE, 255)]))
    return model
