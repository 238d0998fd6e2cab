"""Greedy layer-wise pretraining."""

from typing import Any

import keras
import numpy as np

from keras_sae._backend import structure
from keras_sae._backend.tensors import to_numpy
from keras_sae._utils.arguments import non_negative
from keras_sae.layers import ContractivePenalty, TiedDecoder
from keras_sae.models._adaptation import adapt_once
from keras_sae.models._inputs import opened
from keras_sae.models._supervised_autoencoder import SupervisedAutoencoder


def pretrain_layerwise(
    model: SupervisedAutoencoder,
    x: Any,
    *,
    contraction: float = 0.1,
    learning_rate: Any = 1e-3,
    **fit_options: Any,
) -> list[keras.callbacks.History]:
    """Pretrain each Dense layer of the encoder in turn, as a tied contractive autoencoder.

    This is the strategy 2C of Schulz et al. (2013). Each layer learns to reconstruct the output
    of the one before. A tied decoder becomes the stack of the layers' decoders; any other
    decoder, and the head, are left as they are.

    Args:
        model: A model whose encoder has only Dense layers for weights. It is adapted on `x`,
            unless it was before.
        x: An array of raw inputs. Each layer's inputs are held in memory as floats.
        contraction: The strength of the exact penalty, against summed squared error.
        learning_rate: Adam's.
        **fit_options: For each layer's `fit`: `epochs`, `batch_size`, `validation_split` and so on.

    Returns:
        One history for each layer.
    """
    non_negative("contraction", contraction)
    if "validation_data" in fit_options:
        raise ValueError("Each layer has its own inputs, so use `validation_split` here.")
    rows = model._trainer.inputs(x).rows
    stack = [link for link in structure.chain(model.encoder) if link.weights]
    if not all(type(link) is keras.layers.Dense and link.use_bias for link in stack):
        raise ValueError(
            "Layer-wise pretraining needs an encoder of Dense layers with biases, such as "
            f"`two_layer_sae(transformed=False)`. Received: {[type(n).__name__ for n in stack]}"
        )
    adapt_once(model, rows, is_whole=True)
    features = [to_numpy(model._features(*opened(part))) for part in model._trainer.batches(rows.x)]
    inputs = np.concatenate(features).reshape(rows.size, -1)
    histories = []
    decoder_biases: list[np.ndarray] = []
    activations = [getattr(model.decoder, "activation", None), *(n.activation for n in stack)]
    for layer, input_activation in zip(stack, activations, strict=False):
        copy = keras.layers.Dense(layer.units, layer.activation)
        stage = SupervisedAutoencoder(
            ContractivePenalty(copy, contraction / inputs.shape[1], probes=None),
            None,
            TiedDecoder(activation=input_activation),
            reconstruction_loss=model.reconstruction_loss if layer is stack[0] else "mse",
        )
        stage.build(inputs.shape)
        stage.compile(keras.optimizers.Adam(learning_rate))
        copy.set_weights(layer.get_weights())
        histories.append(stage.fit(inputs, **fit_options))
        layer.set_weights(copy.get_weights())
        decoder_biases = stage.decoder.get_weights() + decoder_biases
        if layer is not stack[-1]:
            inputs = stage.encode(inputs)
    if isinstance(model.decoder, TiedDecoder):
        model.decoder.set_weights(decoder_biases)
    return histories
