"""`keras-sae check-gpu`: the same short training run on the GPU and on the CPU."""

import keras
import numpy as np

from keras_sae import models

# GPUs round float32 products to 10 bits by default (TF32), so runs agree only this closely.
_TOLERANCE = 0.02
# On torch, Keras makes weights that cannot be trained under "cpu:0".
CPU = "cpu" if keras.backend.backend() == "torch" else "cpu:0"


class CheckFailed(Exception):
    pass


def run() -> None:
    backend = keras.backend.backend()
    if not has_gpu():
        hint = "Install the `gpu` extra" if backend == "tensorflow" else "Install its CUDA build"
        raise CheckFailed(
            f"{backend} sees no GPU. {hint}, and see that `nvidia-smi` lists the card."
        )
    print(f"Keras {keras.__version__} on {backend}")
    compare("gpu:0", CPU)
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


def compare(device: str, reference: str) -> None:
    rng = np.random.default_rng(0)
    y = rng.integers(0, 4, 512)
    x = rng.normal(size=(4, 12, 12))[y] + rng.normal(size=(512, 12, 12))
    y[::2] = -1
    # The exact penalty, because devices draw different random numbers.
    builders = {
        "two_layer_sae": lambda: models.two_layer_sae(
            (12, 12), num_classes=4, units=(64, 16), contraction=1.0, probes=None
        ),
        "conv_sae": lambda: models.conv_sae((12, 12), num_classes=4, filters=(8,), units=(16,)),
    }
    for name, build in builders.items():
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
