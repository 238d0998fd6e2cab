"""Small operations on tensors, on any backend."""

import contextlib
import functools

import keras
import numpy as np

from keras_sae._backend import keras_compat
from keras_sae._utils.arguments import Tensor

_dtype_name = functools.cache(keras.backend.standardize_dtype)


def to_numpy(data: object) -> np.ndarray:
    """A tensor on any device, or whatever NumPy can read, as an array."""
    if keras.ops.is_tensor(data):
        return keras.ops.convert_to_numpy(data)
    return np.asarray(data)


def is_traced(x: Tensor) -> bool:
    """Whether it belongs to a function that is being compiled, or that may assign no variable."""
    if keras_compat.is_stateless():
        return True
    if keras.backend.backend() == "tensorflow":
        import tensorflow as tf

        return not tf.executing_eagerly()
    if keras.backend.backend() == "jax":
        import jax

        return isinstance(x, jax.core.Tracer)
    return False


def stored_value(variable: keras.Variable) -> np.ndarray:
    """What a variable holds now, also while a function that uses it is being compiled."""
    outside: contextlib.AbstractContextManager[object] = contextlib.nullcontext()
    if keras.backend.backend() == "tensorflow":
        import tensorflow as tf

        outside = tf.init_scope()
    with outside, keras.StatelessScope():
        return to_numpy(variable.value)


def dense_tensor(x: Tensor) -> Tensor:
    """Of one of TensorFlow's, which may be sparse."""
    import tensorflow as tf

    return tf.sparse.to_dense(tf.sparse.reorder(x)) if isinstance(x, tf.SparseTensor) else x


def cast(x: Tensor, dtype: str) -> Tensor:
    """Cast only if need be.

    A needless cast is slow on torch, and hides the logits that Keras's losses look for.
    """
    if keras.ops.is_tensor(x) and _dtype_name(x.dtype) == _dtype_name(dtype):
        return x
    return keras.ops.cast(x, dtype)


def random_signs(like: Tensor, seed: keras.random.SeedGenerator) -> Tensor:
    """Independent draws of -1 and 1, in the shape and type of `like`."""
    draws = keras.random.uniform(keras.ops.shape(like), seed=seed)
    return keras.ops.cast(keras.ops.where(draws < 0.5, -1.0, 1.0), like.dtype)
