"""Made-up data, in the sizes of real data sets."""

import numpy as np


def images(rows: int, shape: tuple[int, ...] = (28, 28)) -> tuple[np.ndarray, np.ndarray]:
    """Noisy copies of ten patterns, a tenth mislabeled. Speed does not depend on the values."""
    rng = np.random.default_rng(0)
    y = rng.integers(0, 10, rows)
    x = rng.integers(0, 192, (rows, *shape), "uint8")
    patterns = rng.integers(0, 64, (10, *shape), "uint8")
    for start in range(0, rows, 10000):  # in parts, so that this adds little to the peak memory
        x[start : start + 10000] += patterns[y[start : start + 10000]]
    return x, np.where(rng.random(rows) < 0.1, rng.integers(0, 10, rows), y)


def table(rows: int = 528) -> tuple[np.ndarray, np.ndarray]:
    """The size of Deterding's vowels: 10 columns and 11 classes."""
    rng = np.random.default_rng(0)
    y = np.arange(rows) % 11
    return (rng.normal(size=(11, 10))[y] + rng.normal(size=(rows, 10))).astype("float32"), y
