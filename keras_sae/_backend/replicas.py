"""Sums over the replicas of a `tf.distribute` strategy.

JAX shards one global batch, so its plain sums already cover every device.
"""

import keras

from keras_sae._utils.arguments import Tensor


def count() -> int:
    """How many replicas run the current step."""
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


def is_own(loss: Tensor) -> bool:
    """Whether this replica added the loss.

    Replicas take turns at each `total`, so a layer's list of losses also holds the others'.
    """
    if count() == 1:
        return True
    import tensorflow as tf

    return loss.device == tf.identity(loss).device


def batch_mean(summed: Tensor, batch: Tensor) -> Tensor:
    """This replica's loss, from the sum over its batch.

    Replicas' losses are averaged, and their batches may differ in size or be empty.
    """
    rows = total(keras.ops.cast(keras.ops.shape(batch)[0], summed.dtype))
    return keras.ops.divide_no_nan(summed, rows / count())
