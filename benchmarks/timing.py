"""Timing rivals side by side."""

import statistics
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    import keras

BATCH_SIZE = 128
Result = dict[str, Any]  # as it is stored in JSON
Contender = Callable[[], float]  # does the work once, and returns its final loss


def fitting(model: "keras.Model", x: np.ndarray, y: np.ndarray, **options: Any) -> Contender:
    """A contender that trains the model further each time."""
    options = {"batch_size": BATCH_SIZE, "verbose": 0, **options}
    return lambda: model.fit(x, y, **options).history["loss"][-1]


def race(
    contenders: dict[str, Contender],
    rounds: int,
    *,
    warm_up: bool = True,
    per: int = 1,
    agree: tuple[str, ...] = (),
    tolerance: float = 0.02,
) -> Result:
    """Seconds (divided by `per`) of interleaved rounds. The losses of `agree` must match."""
    if warm_up:
        for contender in contenders.values():
            contender()
    seconds: dict[str, list[float]] = {name: [] for name in contenders}
    losses = {}
    for _ in range(rounds):
        for name, contender in contenders.items():
            start = time.perf_counter()
            losses[name] = float(contender())
            seconds[name].append((time.perf_counter() - start) / per)
    for name in agree[1:]:
        if not abs(losses[name] / losses[agree[0]] - 1) < tolerance:
            raise AssertionError(f"The contenders did not do the same work. Losses: {losses}")
    return {
        name: {
            "median": _rounded(statistics.median(times)),
            "range": [_rounded(min(times)), _rounded(max(times))],
            "loss": _rounded(losses[name]),
        }
        for name, times in seconds.items()
    }


def product_rate(size: int = 2048) -> float:
    """The best float32 matrix-product rate of NumPy and the backend, in operations a second."""
    import keras

    a = np.ones((size, size), "float32")
    b = keras.ops.convert_to_tensor(a)
    contenders: dict[str, Contender] = {
        "numpy": lambda: (a @ a)[0, 0],
        "backend": lambda: float(keras.ops.matmul(b, b)[0, 0]),
    }
    seconds = min(entry["median"] for entry in race(contenders, rounds=7).values())
    return 2 * size**3 / seconds


def _rounded(value: float) -> float:
    return float(f"{value:.4g}")
