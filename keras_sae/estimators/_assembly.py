"""The ensemble as one Keras model, whose file also holds the table's preparation."""

from typing import Any, NamedTuple

import keras
import numpy as np

from keras_sae._estimator_model import Arrays, TableAutoencoder
from keras_sae.estimators._members import Member, dense
from keras_sae.models import SupervisedAutoencoder


class Vote(NamedTuple):
    member: Member | None  # None is the network
    sharpness: float
    share: float


def assemble(
    network: SupervisedAutoencoder,
    votes: list[Vote],
    center: Any,
    spread: Any,
    temperature: float,
    familiar: dict[str, np.ndarray],
) -> TableAutoencoder:
    """`center` and `spread` bring regression outputs back to the targets' units."""
    rows = keras.Input(network.schema.inputs.shape)
    codes = network.encoder(rows)
    joined = keras.layers.Concatenate(dtype="float32")([codes, rows])
    encoder = keras.Model(rows, joined, name="encoder")
    width = codes.shape[1]

    both = keras.Input(joined.shape[1:])
    activation = "softmax" if network.task == "classification" else None
    outputs = []
    for member, sharpness, share in votes:
        if member is None:
            features, (weights, bias) = both[:, :width], network.head.get_weights()
        else:
            features, weights, bias = member.as_layers(both[:, width:]), *member[2:]
        output = dense(features, sharpness * weights, sharpness * bias, activation)
        outputs.append(_rescaled(output, share * spread, share * center))
    total = keras.layers.Add(dtype="float32")(outputs) if len(outputs) > 1 else outputs[0]
    if temperature != 1:
        total = keras.ops.softmax(keras.ops.log(total + 1e-37) / temperature)
    head = keras.Model(both, total, name="head")

    both = keras.Input(joined.shape[1:])
    decoder = keras.Model(both, network.decoder(both[:, :width]), name="decoder")
    model = TableAutoencoder(
        encoder, head, decoder, task=network.task, familiar=Arrays.of(familiar)
    )
    model.build((None, *network.schema.inputs.shape))
    model.compile()
    return model


def _rescaled(x: Any, scale: Any, offset: Any) -> Any:
    scale, offset = (np.asarray(value, float).tolist() for value in (scale, offset))
    return keras.layers.Rescaling(scale, offset, dtype="float32")(x)
