"""`keras-sae check-gpu`: the same short training run on the GPU and on the CPU."""

import itertools
from argparse import Namespace
from collections.abc import Callable, Iterable
from functools import partial

import keras
import numpy as np

from keras_sae import models

# GPUs round float32 products to 10 bits by default (TF32), so runs agree only this closely.
_TOLERANCE = 0.02
# On torch, Keras makes weights that cannot be trained under "cpu:0".
CPU = "cpu" if keras.backend.backend() == "torch" else "cpu:0"

POLICIES = ("float32", "mixed_float16", "mixed_bfloat16")
BUILDERS: dict[str, Callable[..., models.SupervisedAutoencoder]] = {
    "dense_sae": partial(models.dense_sae, units=16),
    "two_layer_sae": partial(models.two_layer_sae, units=(64, 16)),
    "kernel_sae": partial(models.kernel_sae, centers=32),
    "conv_sae": partial(models.conv_sae, filters=8, units=16),
    "semi_supervised_sae": partial(models.semi_supervised_sae, units=16),
}


class CheckFailed(OSError):
    pass


def run(options: Namespace) -> None:
    backend = keras.backend.backend()
    if not has_gpu():
        hint = "Install the `gpu` extra" if backend == "tensorflow" else "Install its CUDA build"
        raise CheckFailed(
            f"{backend} sees no GPU. {hint}, and see that `nvidia-smi` lists the card."
        )
    print(f"Keras {keras.__version__} on {backend}")
    compare("gpu:0", CPU)
    try_options("gpu:0", itertools.product(BUILDERS, POLICIES, (False, True)))
    print("Training runs on the GPU and agrees with the CPU.")


def has_gpu() -> bool:
    backend = keras.backend.backend()
    if backend == "torch":
        import torch

        return torch.cuda.is_available()
    if backend == "jax":
        import jax

        return jax.default_backend() == "gpu"
    import tensorflow as tf

    return bool(tf.config.list_physical_devices("GPU"))


def try_options(device: str, cases: Iterable[tuple[str, str, bool]]) -> None:
    """Train each builder under a precision, with or without XLA, and with every regulariser."""
    before = keras.config.dtype_policy()
    options = {"contraction": 1.0, "dropout": 0.1, "noise": 0.1, "l2": 1e-4}
    for name, policy, compiles in cases:
        case = f"{name} in {policy}, {'compiled' if compiles else 'not compiled'}"
        keras.config.set_dtype_policy(policy)
        try:
            with keras.device(device):
                model = BUILDERS[name]((12, 12), num_classes=4, **options)
                model.compile(model.optimizer, jit_compile=compiles)
                losses = model.fit(*_data(), 64, 2, verbose=0).history["loss"]
        except Exception as error:  # each backend has its own
            raise CheckFailed(f"{case} fails: {error}") from error
        finally:
            keras.config.set_dtype_policy(before)
        if not losses[1] < losses[0]:
            raise CheckFailed(f"{case} does not learn: its losses are {losses}.")
        print(f"{case}: loss {losses[1]:.4f}")


def _data() -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    y = rng.integers(0, 4, 512)
    x = rng.normal(size=(4, 12, 12))[y] + rng.normal(size=(512, 12, 12))
    return x, np.where(np.arange(512) % 2, y, -1)


def compare(device: str, reference: str) -> None:
    # The exact penalty, because devices draw different random numbers.
    (x, y), exact = _data(), {"contraction": 1.0, "probes": None}
    for name, options in (("two_layer_sae", exact), ("conv_sae", {})):
        build = partial(BUILDERS[name], (12, 12), num_classes=4, **options)
        start, losses = build().get_weights(), []
        for place in (device, reference):
            with keras.device(place):
                model = build()
                model.set_weights(start)
                losses.append(model.fit(x, y, 64, 3, shuffle=False, verbose=0).history["loss"])
                _require_on(place, model.trainable_weights[0].value)
        gap = float(np.max(np.abs(np.divide(*losses) - 1)))
        print(f"{name}: loss {losses[0][-1]:.4f} on {device}, {losses[1][-1]:.4f} on {reference}")
        if not gap < _TOLERANCE:
            raise CheckFailed(f"the losses of {name} differ by {gap:.1%} between the devices.")


def _require_on(device: str, tensor: object) -> None:
    found = str(getattr(tensor, "device", ""))
    if device.split(":")[0] not in found.lower().replace("cuda", "gpu"):
        raise CheckFailed(f"the weights should be on {device}, but are on {found}.")
