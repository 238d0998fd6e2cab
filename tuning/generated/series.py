"""The training of `series_conv1d` on random classes of series."""

from pathlib import Path
from typing import Any

import keras
from keras import layers, ops

from keras_sae import models
from tuning.generated import signals, training
from tuning.generated.training import Tensor

SHAPE = (signals.STEPS, 1)
TEMPERATURE = 0.1

_PROJECTION_UNITS = 256
_SPAN = 8  # steps
_HIDDEN_SHARE = 0.15  # of the spans


class HiddenSpans(layers.Layer):
    """Sets random stretches of a standardised series to its mean."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.seed = keras.random.SeedGenerator(0)

    def call(self, x: Tensor) -> Tensor:
        draws = keras.random.uniform((ops.shape(x)[0], signals.STEPS // _SPAN, 1), seed=self.seed)
        return ops.where(ops.repeat(draws, _SPAN, axis=1) < _HIDDEN_SHARE, 0, x)


def untrained() -> models.SupervisedAutoencoder:
    return models.series_sae(SHAPE, num_classes=len(signals.KINDS))


def trained(
    reconstruction: str, steps: int, seed: int, state: Path
) -> models.SupervisedAutoencoder:
    """`reconstruction` is one of `training.RECONSTRUCTIONS`, and `state` a file of weights."""
    weight, is_masked = training.RECONSTRUCTIONS[reconstruction]
    with training.in_bfloat16(seed):
        parts = untrained()
        projection = keras.Sequential(
            [layers.BatchNormalization(momentum=0.95), layers.Dense(_PROJECTION_UNITS)]
        )
        trainee = models.SupervisedAutoencoder(
            parts.encoder,
            keras.Sequential([training.PairContrast(TEMPERATURE, projection), parts.head]),
            parts.decoder,
            reconstruction_weight=weight,
            augmentation=HiddenSpans() if is_masked else None,
        )
        trainee.build((None, *SHAPE))
        training.train(trainee, signals.batches, steps, seed, state)
    model = untrained()
    model.set_weights(parts.get_weights())
    return model
