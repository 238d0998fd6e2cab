"""One of two hosts under JAX's distributed runtime: `python two_hosts.py ADDRESS HOST_INDEX`."""

import contextlib
import sys

import jax

address, index = sys.argv[1], int(sys.argv[2])
jax.distributed.initialize(address, 2, index, coordinator_bind_address=address)

import keras  # noqa: E402
import numpy as np  # noqa: E402

from keras_sae import models  # noqa: E402
from tests.helpers import assert_same_weights, blobs  # noqa: E402

x, y = blobs(rows=65)
y[5:40] = -1


def train(scope):
    keras.utils.set_random_seed(0)  # the same on every host, so that all draw the same batches
    with scope:
        model = models.two_layer_sae(6, num_classes=3, units=(8, 4), contraction=1.0, probes=None)
        model.compile(keras.optimizers.SGD(0.1))
        return model.fit(x, y, 16, 2, verbose=0).history["loss"], model.get_weights()


expected, one = train(contextlib.nullcontext())
found, two = train(keras.distribution.DataParallel().scope())
assert jax.device_count() == 2 and jax.local_device_count() == 1
np.testing.assert_allclose(found, expected, rtol=1e-4)
assert_same_weights(one, two, atol=1e-5)
print("the runs match")
