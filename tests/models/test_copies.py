"""Copies of a model keep every weight, whichever class added it."""

import keras
import numpy as np
import pytest
from keras import layers

from keras_sae import models
from tests.helpers import assert_same_weights, randomize


class Recipe(models.SupervisedAutoencoder):
    """With a variable and a layer that the package knows nothing of."""

    def __init__(self, *parts, **options):
        super().__init__(*parts, **options)
        self.threshold = self.add_weight((), "zeros", trainable=False)
        self.teacher = layers.Dense(2)

    def build(self, input_shape):
        super().build(input_shape)
        self.teacher.build((None, 4))


class LateRecipe(Recipe):
    """Its layer gets its weights only when the model is called."""

    def build(self, input_shape):
        models.SupervisedAutoencoder.build(self, input_shape)

    def call(self, inputs, training=None):
        outputs = super().call(inputs, training)
        self.teacher(outputs["reconstruction"])
        return outputs


class LossRecipe(LateRecipe):
    """Its layer is called only in the loss, and one of its weights follows the head's size."""

    call = models.SupervisedAutoencoder.call

    def build(self, input_shape):
        super().build(input_shape)
        self.prior = self.add_weight(self.schema.target.shape, "zeros", trainable=False)


COPIES = {
    "with_head": lambda model: model.with_head(num_classes=5),
    "with_input_shape": lambda model: model.with_input_shape((6, 6)),
    "lean_copy": models.lean_copy,
}


def randomized(model_class):
    encoder = keras.Sequential([layers.Flatten(), layers.Dense(4)])
    model = model_class(encoder, layers.Dense(3, "softmax"), layers.Dense(9), scaling="auto")
    model(np.zeros((2, 3, 3)))
    randomize(model)
    return model


@pytest.mark.parametrize("how", COPIES)
def test_a_subclass_keeps_its_own_layer_and_variable(how):
    model = randomized(Recipe)
    copy = COPIES[how](model)
    assert copy.threshold.numpy() == model.threshold.numpy() != 0
    for part in ("teacher", "scaler", "encoder", "decoder"):
        assert_same_weights(getattr(copy, part), getattr(model, part))
    if how != "with_head":
        assert_same_weights(copy, model)


def test_a_layer_that_is_built_by_the_first_call_is_copied_too():
    model = randomized(LateRecipe)
    assert_same_weights(model.with_head(num_classes=5).teacher, model.teacher)


def test_a_layer_of_the_loss_is_copied_and_a_weight_for_each_class_starts_afresh():
    model = randomized(LossRecipe)
    model.teacher(np.ones((1, 9)))
    copy = model.with_head(num_classes=5)
    assert_same_weights(copy.teacher, model.teacher)
    assert model.prior.numpy().all() and copy.prior.numpy().tolist() == [0] * 5


@pytest.mark.parametrize("output", [{"num_classes": 3}, {"num_targets": 3}])
def test_what_belongs_to_the_head_starts_afresh_with_a_new_one(output):
    model = models.semi_supervised_sae(6, units=4, **output)
    randomize(model)
    copy = model.with_head(**output)
    assert copy.spacing.numpy() == model.spacing.numpy()
    assert (copy.clusters.counts.numpy() == 1).all()
    assert not copy.head.get_weights()[-1].any()
    if "num_targets" in output:
        assert not copy._pipeline.target.scaler.center.numpy().any()
