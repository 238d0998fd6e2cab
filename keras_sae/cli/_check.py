"""`keras-sae check-gpu`: the same short training run on the GPU and on the CPU."""

import itertools
from argparse import Namespace
from collections.abc import Callable, Iterable
from functools import partial
from importlib import metadata
from typing import NamedTuple

import keras
import numpy as np

from keras_sae import models
from keras_sae._utils.arguments import Tensor

# GPUs round float32 products to 10 bits by default (TF32), so runs agree only this closely.
_TOLERANCE = 0.02
# On torch, Keras makes weights that cannot be trained under "cpu:0".
CPU = "cpu" if keras.backend.backend() == "torch" else "cpu:0"

# A task that is learned in seconds.
_ROWS = 512
_ROW_SHAPE = (12, 12)
_CLASSES = 4
_BATCH_SIZE = 64

POLICIES = ("float32", "mixed_float16", "mixed_bfloat16")
BUILDERS: dict[str, Callable[..., models.SupervisedAutoencoder]] = {
    "dense_sae": partial(models.dense_sae, units=16),
    "two_layer_sae": partial(models.two_layer_sae, units=(64, 16)),
    "kernel_sae": partial(models.kernel_sae, centers=32),
    "conv_sae": partial(models.conv_sae, filters=8, units=16),
    "semi_supervised_sae": partial(models.semi_supervised_sae, units=16),
}


class CheckFailed(OSError):
    """The device is missing or misbehaves. The command prints an `OSError` as one line."""


class Case(NamedTuple):
    """One way to train: a key of `BUILDERS`, a dtype policy, and whether to use XLA."""

    builder: str
    policy: str
    jit_compile: bool

    def __str__(self) -> str:
        compiled = "compiled" if self.jit_compile else "not compiled"
        return f"{self.builder} in {self.policy}, {compiled}"


def check_gpu(options: Namespace) -> None:
    backend = keras.backend.backend()
    require_one_cuda(package.name for package in metadata.distributions())
    if not has_gpu():
        hint = "Install the `gpu` extra" if backend == "tensorflow" else "Install its CUDA build"
        raise CheckFailed(
            f"{backend} sees no GPU. {hint}, and see that `nvidia-smi` lists the card."
        )
    print(f"Keras {keras.__version__} on {backend}")
    compare("gpu:0", CPU)
    combinations = itertools.product(BUILDERS, POLICIES, (False, True))
    try_options("gpu:0", itertools.starmap(Case, combinations))
    print("Training runs on the GPU and agrees with the CPU.")


def require_one_cuda(packages: Iterable[str]) -> None:
    """Builds of cuDNN for two versions of CUDA install into one folder, over each other's files."""
    names = {name.replace("_", "-") for name in packages}
    builds = sorted(name for name in names if name.startswith("nvidia-cudnn-cu"))
    if len(builds) > 1:
        raise CheckFailed(
            f"{' and '.join(builds)} have overwritten each other. In a new environment, install "
            "torch's CPU build before the `gpu` and `pretrained` extras, or leave out `gpu`."
        )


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
    """Train from the same weights on both devices, and require the same losses."""
    # The exact penalty, because devices draw different random numbers.
    _compare_builder("two_layer_sae", device, reference, contraction=1.0, probes=None)
    _compare_builder("conv_sae", device, reference)


def try_options(device: str, cases: Iterable[Case]) -> None:
    """Require that each case trains on the device, and that its loss falls."""
    for case in cases:
        try:
            losses = _train_case(device, case)
        except Exception as error:  # each backend has its own
            raise CheckFailed(f"{case} fails: {error}") from error
        if not losses[1] < losses[0]:
            raise CheckFailed(f"{case} does not learn: its losses are {losses}.")
        print(f"{case}: loss {losses[1]:.4f}")


def regularizers(case: Case) -> dict[str, float]:
    """All of them, but for the contractive penalty where its double backward cannot be compiled."""
    options = {"dropout": 0.1, "noise": 0.1, "l2": 1e-4}
    if not (case.jit_compile and keras.backend.backend() == "torch"):
        options["contraction"] = 1.0
    return options


def _compare_builder(name: str, device: str, reference: str, **options: float | None) -> None:
    build = partial(BUILDERS[name], _ROW_SHAPE, num_classes=_CLASSES, **options)
    start = build().get_weights()
    losses = _train_from(start, build, device)
    expected = _train_from(start, build, reference)
    print(f"{name}: loss {losses[-1]:.4f} on {device}, {expected[-1]:.4f} on {reference}")
    gap = float(np.max(np.abs(np.divide(losses, expected) - 1)))
    if not gap < _TOLERANCE:  # NaN fails too
        raise CheckFailed(f"the losses of {name} differ by {gap:.1%} between the devices.")


def _train_from(
    start: list[np.ndarray], build: Callable[[], models.SupervisedAutoencoder], device: str
) -> list[float]:
    """Each epoch's loss, in a run that draws no random number."""
    x, y = _data()
    with keras.device(device):
        model = build()
        model.set_weights(start)
        history = model.fit(x, y, _BATCH_SIZE, epochs=3, shuffle=False, verbose=0)
        _require_on(device, model.trainable_weights[0].value)
    return history.history["loss"]


def _train_case(device: str, case: Case) -> list[float]:
    """The losses of two epochs, with its regularisers on."""
    x, y = _data()
    before = keras.config.dtype_policy()
    keras.config.set_dtype_policy(case.policy)
    try:
        with keras.device(device):
            model = BUILDERS[case.builder](_ROW_SHAPE, num_classes=_CLASSES, **regularizers(case))
            model.compile(model.optimizer, jit_compile=case.jit_compile)
            return model.fit(x, y, _BATCH_SIZE, epochs=2, verbose=0).history["loss"]
    finally:
        keras.config.set_dtype_policy(before)


def _data() -> tuple[np.ndarray, np.ndarray]:
    """Noisy copies of one pattern for each class. Every other row is unlabeled."""
    rng = np.random.default_rng(0)
    y = rng.integers(0, _CLASSES, _ROWS)
    patterns = rng.normal(size=(_CLASSES, *_ROW_SHAPE))
    x = patterns[y] + rng.normal(size=(_ROWS, *_ROW_SHAPE))
    y[::2] = -1
    return x, y


def _require_on(device: str, tensor: Tensor) -> None:
    """A backend may quietly fall back to another device."""
    wanted_kind = device.split(":")[0]
    found = str(getattr(tensor, "device", ""))
    if wanted_kind not in found.lower().replace("cuda", "gpu"):
        raise CheckFailed(f"the weights should be on {device}, but are on {found}.")
