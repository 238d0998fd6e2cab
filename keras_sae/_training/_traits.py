"""What can be told of a model from its layers, and decides how it may be run."""

import keras

from keras_sae._backend import structure
from keras_sae._training._model import TrainableModel
from keras_sae.layers import TiedDecoder, TransformedTanh
from keras_sae.objective import Objective

_ALSO_DENSE = (keras.layers.Dropout, keras.layers.GaussianNoise, TiedDecoder)
# A subclass that overrides one of these expects Keras's loop to call it.
_LOOP_METHODS = (
    "train_step",
    "test_step",
    "make_train_function",
    "make_test_function",
    "compute_metrics",
)


def is_dense(model: TrainableModel, objective: Objective) -> bool:
    """Whether it has only layers that XLA speeds up on a CPU, and that treat each row alone."""
    leaves = [leaf for part in _parts(model) for leaf in structure.leaves(part)]
    return (
        all(structure.is_row_wise(leaf) or type(leaf) in _ALSO_DENSE for leaf in leaves)
        and model.augmentation is None
        and objective.is_built_in()
    )


def ignores_padding(model: TrainableModel, objective: Objective) -> bool:
    """Whether no layer takes a mean over a batch's rows, where it could not leave any out."""
    layers = [layer for part in _parts(model) for layer in structure.all_layers(part)]
    has_our_loss = type(model).compute_loss.__module__.startswith("keras_sae.")
    return has_our_loss and is_dense(model, objective) and not any(map(_takes_a_mean, layers))


def needs_keras_loop(model: TrainableModel, objective: Objective) -> bool:
    """Keras's loop stays in charge wherever the user has asked for something of it."""
    if model.run_eagerly or model.steps_per_execution != 1 or keras.config.max_steps_per_epoch():
        return True
    owners = [getattr(type(model), name).__module__ for name in _LOOP_METHODS]
    return not (all(map(is_known_module, owners)) and objective.metrics.are_built())


def is_known_module(name: str) -> bool:
    """Whether code from this module is Keras's or ours, rather than the user's."""
    return name.startswith(("keras.", "keras_sae."))


def _takes_a_mean(layer: keras.Layer) -> bool:
    if getattr(layer, "strength", 0) or layer.activity_regularizer:  # it adds a loss
        return True
    return isinstance(layer, TransformedTanh)


def _parts(model: TrainableModel) -> list[keras.Layer]:
    return [part for part in (model.encoder, model.head, model.decoder) if part is not None]
