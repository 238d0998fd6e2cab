"""The ensemble as one Keras model, so that it is saved and exported like any other."""

from collections.abc import Sequence

import keras
import numpy as np

from keras_sae._estimator_model.model import Arrays, TableAutoencoder
from keras_sae._utils.arguments import Tensor
from keras_sae.estimators._members import HeadInput, frozen_dense
from keras_sae.estimators._output_maps import OutputMap
from keras_sae.estimators._strategies import Vote
from keras_sae.estimators._tasks import Task
from keras_sae.models import SupervisedAutoencoder


def assemble(
    network: SupervisedAutoencoder,
    votes: Sequence[Vote],
    task: Task,
    output_map: OutputMap,
    arrays: dict[str, np.ndarray],
) -> TableAutoencoder:
    """Its encoder gives the network's codes and then the row, and its head joins the votes."""
    row_shape = network.schema.inputs.shape
    rows = keras.Input(row_shape)
    codes = network.encoder(rows)
    joined = keras.layers.Concatenate(dtype="float32")([codes, rows])
    code_width = codes.shape[1]

    encoder = keras.Model(rows, joined, name="encoder")
    head = _head(keras.Input(joined.shape[1:]), code_width, votes, task, output_map)
    decoder_input = keras.Input(joined.shape[1:])
    reconstruction = network.decoder(decoder_input[:, :code_width])
    decoder = keras.Model(decoder_input, reconstruction, name="decoder")

    model = TableAutoencoder(encoder, head, decoder, task=task.name, familiar=Arrays.of(arrays))
    model.build((None, *row_shape))
    model.compile()
    return model


def _head(
    joined: Tensor, code_width: int, votes: Sequence[Vote], task: Task, output_map: OutputMap
) -> keras.Model:
    head_input = HeadInput(codes=joined[:, :code_width], rows=joined[:, code_width:])
    parts = [_weighted_prediction(head_input, vote, task) for vote in votes]
    prediction = parts[0]
    if len(parts) > 1:
        prediction = keras.layers.Add(dtype="float32")(parts)
    return keras.Model(joined, output_map.of_tensor(prediction), name="head")


def _weighted_prediction(head_input: HeadInput, vote: Vote, task: Task) -> Tensor:
    """In the labels' units."""
    features = vote.model.features.of_tensor(head_input)
    weights = vote.inverse_temperature * vote.model.weights
    bias = vote.inverse_temperature * vote.model.bias + vote.shift
    prediction = frozen_dense(features, weights, bias, task.activation)
    scale = (vote.weight * task.spread).tolist()
    offset = (vote.weight * task.center).tolist()
    return keras.layers.Rescaling(scale, offset, dtype="float32")(prediction)
