"""Trains on one logical CPU device and on two, and checks that the runs match.

A process of its own, because devices can be set up only before the backend starts.
"""

import contextlib
import os

os.environ["XLA_FLAGS"] = os.getenv("XLA_FLAGS", "") + " --xla_force_host_platform_device_count=2"

import keras
import numpy as np

from keras_sae import models
from tests.helpers import BACKEND, assert_same_weights, blobs

# The last batch has one row, so one replica gets none; the first has all its labels on one.
x, y = blobs(rows=65)
y[5:40] = -1


def train(scope, **options):
    keras.utils.set_random_seed(0)
    with scope:
        model = models.two_layer_sae(
            6, num_classes=3, units=(8, 4), contraction=1.0, probes=None, l2=0.01
        )
        model.compile(keras.optimizers.SGD(0.1))
        if BACKEND == "jax":
            return model, model.fit(x, y, 16, 2, verbose=0, validation_data=(x, y), **options)
    return model, model.fit(x, y, 16, 2, verbose=0, validation_data=(x, y), **options)


if BACKEND == "tensorflow":
    import tensorflow as tf

    halves = [tf.config.LogicalDeviceConfiguration()] * 2
    tf.config.set_logical_device_configuration(tf.config.list_physical_devices("CPU")[0], halves)
    both = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"]).scope
else:
    both = keras.distribution.DataParallel(devices=keras.distribution.list_devices("cpu")).scope

one, expected = train(contextlib.nullcontext(), shuffle=False)
two, found = train(both(), shuffle=False)
alpha = two.encoder.layers[-1].layer.alpha
placed = alpha.value.values if BACKEND == "tensorflow" else alpha.value.devices()
assert len(placed) == 2 and alpha.numpy().max() < -0.1
assert_same_weights(one, two, atol=1e-5)
for name, values in expected.history.items():
    np.testing.assert_allclose(found.history[name], values, rtol=1e-4, err_msg=name)


def train_semi_supervised(scope):
    keras.utils.set_random_seed(0)
    with scope:
        model = models.semi_supervised_sae(6, num_classes=3, units=8)
        model.compile(keras.optimizers.SGD(0.1))
        if BACKEND == "jax":
            return model, model.fit(x[:64], y[:64], 16, verbose=0, shuffle=False)
    return model, model.fit(x[:64], y[:64], 16, verbose=0, shuffle=False)


(one, expected), (two, found) = map(train_semi_supervised, (contextlib.nullcontext(), both()))
assert_same_weights(one, two, atol=1e-4)
np.testing.assert_allclose(found.history["loss"], expected.history["loss"], rtol=1e-3)
print("the runs match")
