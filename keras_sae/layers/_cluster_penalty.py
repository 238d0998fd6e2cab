"""Entropy minimisation and class balance as a layer."""

from typing import Any

import keras
from keras import ops

from keras_sae._backend import replicas
from keras_sae._utils.arguments import Config, Shape, Tensor, non_negative

_TINY = 1e-20  # keeps the logarithm of a zero probability finite


@keras.saving.register_keras_serializable(package="keras_sae")
class ClusterPenalty(keras.layers.Layer):
    """Passes class probabilities on, and in training minimises their entropy and imbalance.

        loss += entropy · mean of H(pᵢ) + balance · KL(π ‖ mean of pᵢ)

    π holds the classes' shares of the labels that `observe` has seen, and starts out uniform.

    Args:
        entropy: Weighs the rows' entropy, which moves class borders away from the rows.
        balance: Weighs the term that keeps one class from swallowing another.

    Example:
        >>> penalty = ClusterPenalty(entropy=0.3, balance=1.0)
        >>> probabilities = penalty(keras.ops.full((4, 2), 0.5), training=True)
        >>> penalty.observe([0, 0, 1, -1])
        >>> penalty.counts.numpy().tolist()
        [3.0, 2.0]

    Reference:
        Entropy minimisation (Grandvalet and Bengio 2004).
    """

    def __init__(self, entropy: float = 0.3, balance: float = 1.0, **kwargs: Any) -> None:
        kwargs.setdefault("dtype", keras.config.dtype_policy().variable_dtype)
        super().__init__(**kwargs)
        self.entropy = non_negative("entropy", entropy)
        self.balance = non_negative("balance", balance)

    def build(self, input_shape: Shape) -> None:
        self.counts = self.add_weight(
            input_shape[-1:], "ones", trainable=False, aggregation="mean", name="counts"
        )

    def observe(self, labels: Tensor, weights: Tensor = None) -> None:
        """Count class ids or one-hot rows, once the layer is built. -1 and NaN are no label."""
        labels = ops.cast(labels, self.compute_dtype)
        classes = self.counts.shape[0]
        if len(labels.shape) == 1 or labels.shape[-1] == 1:
            is_class = ops.reshape(labels, (-1, 1)) == ops.arange(classes, dtype=labels.dtype)
            labels = ops.cast(is_class, labels.dtype)
        if weights is not None:
            labels = labels * weights[:, None]
        seen = ops.sum(ops.where(labels > 0, labels, 0.0), axis=0)
        self.counts.assign(self.counts + replicas.total(seen))

    def call(self, inputs: Tensor, training: bool | None = None) -> Tensor:
        if training and (self.entropy or self.balance):
            p = ops.cast(inputs, self.compute_dtype)
            entropy = replicas.batch_mean(-ops.sum(p * ops.log(p + _TINY)), p)
            self.add_loss(self.entropy * entropy + self.balance * self.imbalance(p))
        return inputs

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return input_shape

    def get_config(self) -> Config:
        return {**super().get_config(), "entropy": self.entropy, "balance": self.balance}

    def imbalance(self, p: Tensor, weights: Tensor = None) -> Tensor:
        """KL(π ‖ mean of pᵢ), where `weights` may say how much each row counts."""
        if weights is not None:
            p = p * weights[:, None]
        shares = self.counts / ops.sum(self.counts)
        classes = self.counts.shape[0]
        own = ops.sum(p, axis=0)
        # The sum over all replicas, with the gradient of this replica's rows.
        summed = replicas.total(own) + replicas.count() * (own - ops.stop_gradient(own))
        # A few imaginary rows at π: a short batch cannot hold every class.
        rows = replicas.total(ops.sum(p))
        mean = (summed + classes * shares) / (rows + classes)
        return ops.sum(shares * ops.log(shares / mean))
