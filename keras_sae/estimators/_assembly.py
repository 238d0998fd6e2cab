"""The ensemble as one Keras model, so that it is saved and exported like any other."""

import keras
import numpy as np

from keras_sae._estimator_model.forest import Forest
from keras_sae._estimator_model.model import Arrays, TableAutoencoder
from keras_sae._estimator_model.precise import Dense, GaussianKernel
from keras_sae._prediction import steps
from keras_sae._prediction.formula import Formula
from keras_sae._utils.arguments import Tensor
from keras_sae.models import SupervisedAutoencoder


def assemble(
    network: SupervisedAutoencoder, formula: Formula, task: str, arrays: dict[str, np.ndarray]
) -> TableAutoencoder:
    """Its encoder gives the network's codes and then the row, and its head joins the votes."""
    row_shape = network.schema.inputs.shape
    rows = keras.Input(row_shape)
    codes = network.encoder(rows)
    joined = keras.layers.Concatenate(dtype="float32")([codes, rows])
    code_width = codes.shape[1]

    encoder = keras.Model(rows, joined, name="encoder")
    head = _head(keras.Input(joined.shape[1:]), code_width, formula)
    decoder_input = keras.Input(joined.shape[1:])
    reconstruction = network.decoder(decoder_input[:, :code_width])
    decoder = keras.Model(decoder_input, reconstruction, name="decoder")

    model = TableAutoencoder(encoder, head, decoder, task=task, familiar=Arrays.of(arrays))
    model.build((None, *row_shape))
    model.compile()
    return model


def through_layers(chain: steps.Chain, x: Tensor) -> Tensor:
    """What `steps.apply` does to an array."""
    for step in chain:
        x = _through_layer(step, x)
    return x


def _head(joined: Tensor, code_width: int, formula: Formula) -> keras.Model:
    rows = joined[:, code_width:]
    parts = [through_layers(chain, rows) for chain in formula.of_rows]
    if formula.of_codes:
        parts.append(through_layers(formula.of_codes, joined[:, :code_width]))
    prediction = parts[0]
    if len(parts) > 1:
        prediction = keras.layers.Add(dtype="float32")(parts)
    return keras.Model(joined, through_layers(formula.ending, prediction), name="head")


def _through_layer(step: steps.Step, x: Tensor) -> Tensor:
    match step:
        case steps.FirstColumns(width):
            return x[:, :width]
        case steps.Affine(weights, bias):
            options = {"kernel_initializer": "zeros", "dtype": "float32", "trainable": False}
            return _with_weights(Dense(len(bias), **options), x, [weights, bias])
        case steps.Rescaling(scale, offset):
            return keras.layers.Rescaling(scale.tolist(), offset.tolist(), dtype="float32")(x)
        case steps.Softmax():
            return keras.ops.softmax(x)
        case steps.Similarities(centers):
            widths = np.full(len(centers), 0.5**0.5)  # the layer divides by 2 · width²
            return _with_weights(GaussianKernel(len(centers)), x, [centers, widths])
        case steps.Trees(roots, splits, leaves, depth):
            forest = Forest(len(roots), len(leaves), depth, leaves.shape[1])
            return _with_weights(forest, x, [roots, splits, leaves])
        case steps.Tempered(temperature, offsets):
            logits = keras.ops.log(x + 1e-37) / temperature
            if np.ptp(offsets):
                logits = keras.layers.Rescaling(1.0, offsets.tolist(), dtype="float32")(logits)
            return keras.ops.softmax(logits)
        case steps.Logistic(slope, intercept):
            return keras.ops.sigmoid(slope * x + intercept)
    raise TypeError(f"{type(step).__name__} is no step of a head.")


def _with_weights(layer: keras.Layer, x: Tensor, weights: list[np.ndarray]) -> Tensor:
    outputs = layer(x)
    layer.set_weights(weights)
    return outputs
