"""A trained network's encoder as steps in NumPy, where its layers are our usual ones."""

import keras
import numpy as np

from keras_sae import layers
from keras_sae._backend.tensors import to_numpy
from keras_sae._prediction import steps

_ONLY_IN_TRAINING = (keras.layers.GaussianNoise, keras.layers.Dropout)


def of(layer: keras.Layer) -> list[steps.Step] | None:
    """None if it holds any other layer, such as a user's own. Then Keras must run it."""
    kind = type(layer)
    if layer.compute_dtype != "float32":
        return None
    if kind in _ONLY_IN_TRAINING:
        return []
    if kind is layers.ContractivePenalty:
        return of(layer.layer)
    if kind is keras.Sequential:
        parts = [of(inner) for inner in layer.layers]
        return None if None in parts else [step for part in parts for step in part or []]
    step = _step(layer)
    return None if step is None else [step]


def _step(layer: keras.Layer) -> steps.Step | None:
    kind = type(layer)
    if kind is layers.PrincipalComponents:
        return steps.Affine(to_numpy(layer.axes), -to_numpy(layer.offset))
    if kind is keras.layers.Dense and layer.activation is keras.activations.linear:
        bias = to_numpy(layer.bias) if layer.use_bias else np.zeros(layer.units)
        return steps.Affine(to_numpy(layer.kernel), bias)
    if kind is keras.layers.LayerNormalization and _has_gamma_and_beta(layer):
        return steps.LayerNormalization(to_numpy(layer.gamma), to_numpy(layer.beta), layer.epsilon)
    if kind is keras.layers.Activation and _is_our_gelu(layer.activation):
        return steps.Gelu()
    return None


def _has_gamma_and_beta(layer: keras.layers.LayerNormalization) -> bool:
    return layer.scale and layer.center and not layer.rms_scaling


def _is_our_gelu(activation: object) -> bool:
    return activation is keras.saving.get_registered_object("keras_sae>gelu")
