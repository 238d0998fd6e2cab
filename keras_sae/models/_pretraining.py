"""Greedy layer-wise pretraining."""

from typing import Any

import keras
import numpy as np

from keras_sae._backend import structure
from keras_sae._inputs import UserData
from keras_sae._utils.arguments import Activation, Shape, non_negative
from keras_sae.layers import ContractivePenalty, TiedDecoder
from keras_sae.models._options import LearningRate
from keras_sae.models._supervised_autoencoder import (
    SupervisedAutoencoder,
    checked_inputs,
    encoder_inputs,
)
from keras_sae.objective import LossArgument


def pretrain_layerwise(
    model: SupervisedAutoencoder,
    x: UserData,
    *,
    contraction: float = 0.1,
    learning_rate: LearningRate = 1e-3,
    **fit_options: Any,
) -> list[keras.callbacks.History]:
    """Pretrain each Dense layer of the encoder in turn, as a tied contractive autoencoder.

    This is the strategy 2C of Schulz et al. (2013). Each layer learns to reconstruct the output
    of the one before. A tied decoder becomes the stack of the layers' decoders; any other
    decoder, and the head, are left as they are.

    Args:
        model: A model whose encoder has only Dense layers for weights. It is adapted on `x`,
            unless it was before.
        x: Raw inputs: an array, or a finite stream that is no generator. Each layer's inputs are
            held in memory as floats.
        contraction: The strength of the exact penalty, against summed squared error.
        learning_rate: Adam's.
        **fit_options: For each layer's `fit`: `epochs`, `batch_size`, `validation_split` and so on.

    Returns:
        One history for each layer.
    """
    non_negative("contraction", contraction)
    if "validation_data" in fit_options:
        raise ValueError("Each layer has its own inputs, so use `validation_split` here.")
    data = checked_inputs(model, x)
    stack = _dense_layers(model.encoder)
    inputs = encoder_inputs(model, data).reshape(data.rows.size, -1)
    histories = []
    decoder_biases: list[np.ndarray] = []
    # The first layer reconstructs as the model does, and each later one the output before it.
    activation = getattr(model.decoder, "activation", None)
    loss = model.reconstruction_loss
    for layer in stack:
        stage = _stage(layer, inputs.shape, contraction, activation, loss)
        stage.compile(keras.optimizers.Adam(learning_rate))
        histories.append(stage.fit(inputs, **fit_options))
        layer.set_weights(stage.encoder.get_weights())
        decoder_biases = stage.decoder.get_weights() + decoder_biases
        if layer is not stack[-1]:
            inputs = stage.encode(inputs)
        activation = layer.activation
        loss = "mse"
    if isinstance(model.decoder, TiedDecoder):
        model.decoder.set_weights(decoder_biases)
    return histories


def _dense_layers(encoder: keras.Layer) -> list[keras.layers.Dense]:
    stack = [link for link in structure.chain(encoder) if link.weights]
    if not all(type(link) is keras.layers.Dense and link.use_bias for link in stack):
        raise ValueError(
            "Layer-wise pretraining needs an encoder of Dense layers with biases, such as "
            f"`two_layer_sae(transformed=False)`. Received: {[type(n).__name__ for n in stack]}"
        )
    return stack


def _stage(
    layer: keras.layers.Dense,
    input_shape: Shape,
    contraction: float,
    output_activation: Activation,
    loss: LossArgument,
) -> SupervisedAutoencoder:
    """A tied contractive autoencoder around a copy of one layer."""
    copy = keras.layers.Dense(layer.units, layer.activation)
    stage = SupervisedAutoencoder(
        ContractivePenalty(copy, contraction / input_shape[1], probes=None),
        None,
        TiedDecoder(activation=output_activation),
        reconstruction_loss=loss,
    )
    stage.build(input_shape)
    copy.set_weights(layer.get_weights())
    return stage
