"""Timing rivals side by side."""

import statistics
import time
from collections.abc import Callable
from typing import Any

import numpy as np

Result = dict[str, Any]
Contender = Callable[[], float]  # does the work once, and returns its final loss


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
    return 2 * size**3 / min(entry["median"] for entry in race(contenders, 7).values())


def _rounded(value: float) -> float:
    return float(f"{value:.4g}")
