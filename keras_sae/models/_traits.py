"""What can be told of a model from its layers, and decides how it may be run."""

from types import SimpleNamespace

import keras
import numpy as np

from keras_sae._backend import structure
from keras_sae._backend.tensors import to_numpy
from keras_sae.layers import TiedDecoder, TransformedTanh

Untracked = SimpleNamespace  # Keras saves whatever it finds in a dict, but does not look in here
_ALSO_DENSE = (keras.layers.Dropout, keras.layers.GaussianNoise, TiedDecoder)


def is_dense(model: keras.Model) -> bool:
    """Whether it has only layers that XLA speeds up on a CPU, and that treat each row alone."""
    leaves = [leaf for part in _parts(model) for leaf in structure.leaves(part)]
    return (
        all(structure.is_row_wise(leaf) or type(leaf) in _ALSO_DENSE for leaf in leaves)
        and model.augmentation is None
        and model._objective.is_built_in()
    )


def ignores_padding(model: keras.Model) -> bool:
    """Whether no layer takes a mean over a batch's rows, where it could not leave any out."""

    def takes_a_mean(layer: keras.Layer) -> bool:
        adds_loss = getattr(layer, "strength", 0) or layer.activity_regularizer
        return bool(adds_loss) or isinstance(layer, TransformedTanh)

    layers = [layer for part in _parts(model) for layer in structure.within(part)]
    is_stock = type(model).compute_loss.__module__.startswith("keras_sae.")
    return is_stock and is_dense(model) and not any(map(takes_a_mean, layers))


def gives_logits(model: keras.Model, x: object) -> bool:
    """Whether the head leaves out the activation that the task calls for. `x` is any batch."""
    activation = keras.activations.get(model._task.activation)
    last = [model.head, *structure.leaves(model.head)][-1]
    if model._task.activation is None or getattr(last, "activation", None) is activation:
        return False
    codes = model._encoded(x)
    probes = 10 * np.random.default_rng(0).normal(size=(16, *codes.shape[1:]))
    found = to_numpy(model.head(keras.ops.cast(probes, codes.dtype), training=False))
    return bool(found.min() < -1e-2 or found.max() > 1.01 or not found.any())


def _parts(model: keras.Model) -> list[keras.Layer]:
    return [part for part in (model.encoder, model.head, model.decoder) if part is not None]
