import os
import subprocess
import sys
from pathlib import Path

import keras
import numpy as np

ROOT = Path(__file__).parent.parent
BACKEND = keras.backend.backend()
to_numpy = keras.ops.convert_to_numpy
# Either option of `compile` leads to Keras's own loop. On torch, Keras 3.15 refuses the first.
KERAS_LOOP = {"steps_per_execution": 2}
if BACKEND == "torch" and keras.version().startswith("3.15"):
    KERAS_LOOP = {"run_eagerly": True}


def blobs(rows=96, features=6, classes=3, seed=0):
    """Well separated classes, far from zero mean and unit variance."""
    rng = np.random.default_rng(seed)
    y = np.arange(rows) % classes
    centers = np.random.default_rng(99).normal(size=(classes, features)) * 3
    return ((centers[y] + rng.normal(size=(rows, features))) * 10 + 50).astype("float32"), y


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(keras.config.floatx())


def randomize(layer, scale=0.5):
    """Move every weight off its start, where zeros would hide a wrong term."""
    for index, weight in enumerate(layer.weights):
        value = normal(*weight.shape, seed=index) * scale
        weight.assign(np.abs(value) + 0.5 if "variance" in weight.name else value)


def assert_same_weights(first, second, atol=0.0):
    first, second = (w if isinstance(w, list) else w.get_weights() for w in (first, second))
    for a, b in zip(first, second, strict=True):
        np.testing.assert_allclose(a, b, atol=atol, rtol=0)


def loss_and_gradients(layer, x):
    """The layer's added loss in training, and its gradient in each trainable weight and in x."""
    weights = layer.trainable_weights
    if BACKEND == "jax":
        import jax

        state = [v.value for v in layer.non_trainable_variables]

        def loss(values, x):
            _, moved, losses = layer.stateless_call(
                values, state, x, training=True, return_losses=True
            )
            return sum(losses), moved

        differentiated = jax.value_and_grad(loss, (0, 1), has_aux=True)
        (value, moved), (by_weight, by_x) = differentiated([w.value for w in weights], x)
        for variable, new in zip(layer.non_trainable_variables, moved, strict=True):
            variable.assign(new)  # as the call itself does on the other backends
        return float(value), [np.asarray(g) for g in (*by_weight, by_x)]
    x = keras.ops.convert_to_tensor(x)
    if BACKEND == "torch":
        import torch

        layer(x.requires_grad_(), training=True)
        value = sum(layer.losses)
        found = torch.autograd.grad(value, [*(w.value for w in weights), x], materialize_grads=True)
    else:
        import tensorflow as tf

        with tf.GradientTape() as tape:
            tape.watch(x)
            layer(x, training=True)
            value = sum(layer.losses)
        found = tape.gradient(value, [*(w.value for w in weights), x], unconnected_gradients="zero")
    return float(to_numpy(value)), [to_numpy(g) for g in found]


def python_environment(**variables):
    return {**os.environ, "PYTHONPATH": str(ROOT), "TF_CPP_MIN_LOG_LEVEL": "2", **variables}


def run_python(*arguments, cwd=None, **variables):
    result = subprocess.run(
        [sys.executable, *map(str, arguments)],
        env=python_environment(**variables),
        cwd=cwd,
        capture_output=True,
        text=True,
        timeout=400,
    )
    assert result.returncode == 0, result.stdout[-2000:] + result.stderr[-4000:]
    return result.stdout


def quick(model):
    """On TensorFlow, XLA would take longer to compile than such a fit takes to run."""
    model.jit_compile = BACKEND == "jax"
    return model
