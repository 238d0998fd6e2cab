"""A network's weights, with its kernels rounded to 8 bits."""

import numpy as np

LARGEST = 127


def weights(exact: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Each kernel is transposed, and gains `scales`: a factor for each of its outputs."""
    rounded = dict(exact)
    for name, kernel in exact.items():
        if kernel.ndim == 2:
            scales = np.abs(kernel).max(1).clip(1e-30) / LARGEST
            rounded[name] = (kernel / scales[:, None]).round().astype("int8").T.copy()
            rounded[f"{name.removesuffix('.weight')}.scales"] = scales
    return rounded
