"""Conversions between tensors and arrays, on any backend."""

import functools
from typing import Any

import keras
import numpy as np

from keras_sae._utils.arguments import Tensor

_dtype_name = functools.cache(keras.backend.standardize_dtype)


def to_numpy(data: Any) -> np.ndarray:
    if keras.ops.is_tensor(data):
        return keras.ops.convert_to_numpy(data)
    return np.asarray(data)


def cast(x: Tensor, dtype: str) -> Tensor:
    """A needless cast is slow on torch, and hides the logits that Keras's losses look for."""
    if keras.ops.is_tensor(x) and _dtype_name(x.dtype) == _dtype_name(dtype):
        return x
    return keras.ops.cast(x, dtype)
