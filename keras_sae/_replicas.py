"""Sums over the replicas of a `tf.distribute` strategy.

JAX shards one global batch, so its plain sums already cover every device.
"""

import keras

from keras_sae._arguments import Tensor


def count() -> int:
    if keras.backend.backend() != "tensorflow":
        return 1
    import tensorflow as tf

    context = tf.distribute.get_replica_context()
    return context.num_replicas_in_sync if context else 1


def total(value: Tensor) -> Tensor:
    """Add up a statistic, which takes no gradient, over all replicas."""
    value = keras.ops.stop_gradient(value)
    if count() == 1:
        return value
    import tensorflow as tf

    return tf.distribute.get_replica_context().all_reduce("SUM", value)


def batch_mean(summed: Tensor, batch: Tensor) -> Tensor:
    """This replica's loss. Those are averaged, and their batches may differ in size or be empty."""
    rows = total(keras.ops.cast(keras.ops.shape(batch)[0], summed.dtype))
    return keras.ops.divide_no_nan(summed, rows / count())
