"""A model's prediction as stock Keras layers, for serving without this package."""

import math

import keras
import numpy as np
from keras import layers, ops

from keras_sae._backend import structure
from keras_sae._backend.base_layers import PassThroughLayer
from keras_sae._backend.tensors import to_numpy
from keras_sae._inputs import Converter, Inputs, ScalerLayer, guessed
from keras_sae._utils.arguments import Tensor
from keras_sae.layers import (
    ClusterPenalty,
    GaussianKernel,
    NeighborNoise,
    PrincipalComponents,
    RandomTimeWarp,
    RandomWarp,
    TransformedTanh,
)
from keras_sae.models._encoders import gelu
from keras_sae.models._network import Network
from keras_sae.objective import has_classes

_TRAINING_ONLY = (ClusterPenalty, NeighborNoise, RandomTimeWarp, RandomWarp)


def stock_predictor(network: Network) -> keras.Model:
    """It has copies of the weights, and computes in their precision."""
    model = network.model
    pipeline = network.pipeline
    if pipeline.task is None or model.head is None:
        raise ValueError("A plain autoencoder has no prediction. `with_head` gives it a task.")
    inputs = _inputs(network)
    x = _through(model.head, _through(model.encoder, _features(network, inputs)))
    x = ops.cast(x, model.variable_dtype)
    if pipeline.temperature != 1 and has_classes(pipeline.task):
        x = pipeline.task.tempered(x, pipeline.temperature)
    if pipeline.target:
        scaler = pipeline.target.scaler
        x = x * scaler.scale.numpy() + scaler.center.numpy()
    return keras.Model(inputs, x, name="predictor")


def symbolic_codes(network: Network, inputs: Inputs) -> Tensor:
    """Through a copy of the scaling, and the model's own encoder."""
    return network.model.encoder(_features(network, inputs))


def _features(network: Network, inputs: Inputs) -> Inputs:
    """What the encoder sees of raw inputs."""
    x = network.pipeline.inputs.apply(_for_encoder, inputs)
    if not network.model.kernel:
        return x
    (features,) = network.pipeline.decoded
    return _scaled(features.scaler, _through(network.model.kernel, x))


def _inputs(network: Network) -> Inputs:
    def as_input(spec: keras.InputSpec) -> keras.KerasTensor:
        return keras.Input(spec.shape[1:], dtype=spec.dtype, name=spec.name)

    return keras.tree.map_structure(as_input, network.pipeline.input_spec())


def _for_encoder(converter: Converter, raw: Tensor) -> Tensor:
    x = _filled(converter, converter.in_network_shape(raw))
    if converter.feed == "ids":
        return ops.cast(ops.round(x), "int32")
    if converter.feed == "raw":
        return x
    return converter.padded_like(_scaled(converter.scaler, x), x)


def _filled(converter: Converter, x: Tensor) -> Tensor:
    filler = converter.filler
    if filler is None:
        return x
    times_precision = None
    if filler.precision is not None:
        times_precision = layers.Dense(filler.size, use_bias=False, trainable=False, dtype=x.dtype)
        times_precision.build((None, filler.size))
        times_precision.set_weights([filler.precision.numpy()])
    scale = converter.scaler.scale.numpy().ravel()
    mean = converter.scaler.center.numpy().ravel() + scale * filler.mean.numpy()
    guesses = guessed(x, mean, scale * filler.spread.numpy(), times_precision)
    return ops.where(ops.isnan(x), guesses, x)


def _scaled(scaler: ScalerLayer, x: Tensor) -> Tensor:
    return (x - _compact(scaler.center.numpy())) / _compact(scaler.scale.numpy())


def _compact(values: np.ndarray) -> np.ndarray:
    """Constants are stored as text, so an axis along which they do not vary is cut to one."""
    for axis in range(values.ndim):
        if not np.ptp(values, axis).any():
            values = values.take([0], axis)
    return values


def _through(layer: keras.Layer, x: Inputs) -> Tensor:
    """What the layer gives in inference. One that we cannot take apart is copied."""
    if type(layer) is keras.Sequential:
        for part in layer.layers:
            x = _through(part, x)
        return x
    if isinstance(layer, PassThroughLayer):
        return _through(layer.layer, x)
    if isinstance(layer, _TRAINING_ONLY):
        return x
    if isinstance(layer, PrincipalComponents):
        return _dense(_flat(x), layer.axes, -layer.offset.numpy())
    if type(layer) is TransformedTanh:
        return _transformed(layer, x)
    if type(layer) is GaussianKernel:
        return _kernel_features(layer, x)
    if type(layer) is layers.Activation and layer.activation is gelu:
        return gelu(x)
    if isinstance(layer, keras.Function) and any(map(_is_ours, structure.all_layers(layer))):
        return keras.models.clone_model(layer, clone_function=_same, call_function=_call)(x)
    return structure.copy(layer)(x)


def _is_ours(layer: keras.Layer) -> bool:
    has_our_activation = getattr(layer, "activation", None) is gelu
    return has_our_activation or type(layer).__module__.startswith("keras_sae.")


def _same(layer: keras.Layer) -> keras.Layer:
    return layer


def _call(operation: keras.Operation, *args: Tensor, **kwargs: Tensor) -> Tensor:
    """One step of a Functional model."""
    if not isinstance(operation, keras.Layer):
        return operation(*args, **kwargs)
    if any(map(_is_ours, structure.all_layers(operation))):
        return _through(operation, args[0])
    return structure.copy(operation)(*args, **kwargs)


def _flat(x: Tensor) -> Tensor:
    return ops.reshape(x, (-1, math.prod(x.shape[1:])))


def _dense(x: Tensor, kernel: Tensor, bias: Tensor = 0) -> Tensor:
    kernel = to_numpy(ops.convert_to_tensor(kernel))
    layer = layers.Dense(kernel.shape[1], dtype=kernel.dtype.name)
    output = layer(x)
    layer.set_weights([kernel, np.zeros(kernel.shape[1]) + to_numpy(ops.convert_to_tensor(bias))])
    return output


def _transformed(block: TransformedTanh, x: Tensor) -> Tensor:
    """The linear part of the hidden units joins the shortcut."""
    first = block.hidden_kernel.numpy()
    second = block.output_kernel.numpy()
    alpha = block.alpha.numpy()
    hidden_bias = block.hidden_bias.numpy()
    shortcut = to_numpy(block.shortcut.total_kernel()) + (first * alpha) @ second
    bias = block.shortcut.bias.numpy() + block.shortcut.bias_offset.numpy()
    bias += (alpha * hidden_bias + block.beta.numpy()) @ second
    hidden = ops.tanh(_dense(x, first, hidden_bias))
    output = _dense(hidden, second) + _dense(x, shortcut, bias)
    return layers.Activation(block.activation)(output)


def _kernel_features(kernel: GaussianKernel, x: Tensor) -> Tensor:
    origin = kernel.centers.numpy().mean(0)
    centers = kernel.centers.numpy() - origin
    x = _flat(x) - origin
    cross = _dense(x, -2 * centers.T, np.square(centers).sum(1))
    squared = ops.relu(ops.sum(x * x, axis=1, keepdims=True) + cross)
    features = ops.exp(squared * (-0.5 / np.square(kernel.widths.numpy())))
    return _dense(features, kernel.whitening) if kernel.whiten else features


class FlatOutputs(keras.Model):
    """An export's outputs cannot be nested, so each input gets a `reconstruction_NAME`."""

    def __init__(self, model: keras.Model) -> None:
        super().__init__(name=model.name, autocast=False)
        self.model = model
        self.built = True

    def call(self, inputs: Inputs) -> dict[str, Tensor]:
        outputs = dict(self.model(inputs))
        for name, values in outputs.pop("reconstruction").items():
            outputs[f"reconstruction_{name}"] = values
        return outputs
