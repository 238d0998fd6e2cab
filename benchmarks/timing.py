"""Timing rivals side by side."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import psutil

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


def run_python(arguments: list[str], folder: Path) -> tuple[float, int]:
    """The seconds and the peak MB of a new process. It prints to the folder's printed.txt."""
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).resolve().parent.parent)}
    command = [sys.executable, *arguments]
    peak = 0
    with (folder / "printed.txt").open("w") as printed:
        start = time.perf_counter()
        process = psutil.Popen(command, cwd=folder, env=environment, stdout=printed)
        # Sampled, since the peak that the system reports starts at the parent's.
        while process.poll() is None:
            peak = max(peak, process.memory_info().rss)
            time.sleep(0.01)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return time.perf_counter() - start, round(peak / 1e6)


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
