"""The contractive autoencoder's penalty as a layer."""

from typing import Any

import keras
from keras import ops

from keras_sae._backend import autodiff, replicas, structure
from keras_sae._backend.base_layers import PassThroughLayer, require_layer
from keras_sae._utils.arguments import Config, Shape, Tensor, non_negative, positive_int
from keras_sae.layers import _jacobians

# Beside the row-wise layers, these too have one Jacobian for training and for inference.
_ONE_PASS = (
    keras.layers.AveragePooling2D,
    keras.layers.Conv1D,
    keras.layers.Conv2D,
    keras.layers.MaxPooling2D,
)
_MAX_POOLINGS = (keras.layers.MaxPooling1D, keras.layers.MaxPooling2D, keras.layers.MaxPooling3D)


@keras.saving.register_keras_serializable(package="keras_sae")
class ContractivePenalty(PassThroughLayer):
    """Runs a layer or model, and in training penalises how fast its output follows its input.

        loss += strength · mean over the batch of ‖∂ layer(x) / ∂x‖²

    The norm is Frobenius's. The Jacobian is that of the layer in inference mode, so dropout does
    not enter it and batch normalisation uses its moving statistics.

    Args:
        layer: Any differentiable layer or model with one input and one output.
        strength: The weight of the penalty. At 0 nothing is computed.
        probes: How many random ±1 projections estimate the norm, without bias. `None` computes it
            exactly: in closed form for one Dense layer, two, or a `TransformedTanh`, and
            otherwise with one backward pass for each output.
        seed: Seeds the projections.

    Example:
        >>> encoder = ContractivePenalty(keras.layers.Dense(8, activation="tanh"), strength=0.1)
        >>> codes = encoder(keras.ops.ones((4, 20)), training=True)
        >>> len(encoder.losses)
        1

    Reference:
        Schulz, Cho, Raiko and Behnke (2013), Eq. 7 and 8.
    """

    def __init__(
        self,
        layer: keras.Layer,
        strength: float = 0.1,
        *,
        probes: int | None = 1,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        require_layer(layer)
        # The penalty keeps the precision of the weights, even when the layer computes in 16 bits.
        first_layer = next(structure.leaves(layer), layer)
        kwargs.setdefault("dtype", first_layer.variable_dtype)
        super().__init__(layer, **kwargs)
        self.strength = non_negative("strength", strength)
        self.probes = None if probes is None else positive_int("probes", probes)
        self.seed = seed
        self._seed_generator = keras.random.SeedGenerator(seed)
        if self.strength and keras.backend.backend() == "torch":
            self.supports_jit = False  # `torch.compile` has no double backward

    def build(self, input_shape: Shape) -> None:
        outputs = structure.trace(self.layer, keras.KerasTensor(input_shape, self.compute_dtype))
        if not isinstance(outputs, keras.KerasTensor):
            raise ValueError(f"`layer` must have a single output. Received: {outputs}")
        for part in structure.all_layers(self.layer):
            # TensorFlow has no second gradient of max pooling in 16 bits under XLA.
            if self.strength and isinstance(part, _MAX_POOLINGS):
                part.dtype_policy = part.variable_dtype

    def call(self, inputs: Tensor, training: bool | None = None) -> Tensor:
        if not training or self.strength == 0:
            return self.layer(inputs, training=training)
        x = ops.cast(inputs, self.compute_dtype)
        if self.probes is not None and self._needs_one_pass():
            outputs, pullback = autodiff.vjp(lambda x: self.layer(x, training=True), x, self.layer)
            norm = self._estimate(outputs, pullback)
        else:
            outputs = self.layer(x, training=True)  # first, so the Jacobian sees its updates
            norm = self._norm_in_inference(x)
            # Keras hands the latest `training` flag on to later layers, so set it back.
            keras.layers.Identity()(x, training=True)
        self.add_loss(self.strength * replicas.batch_mean(norm, x))
        return outputs

    def get_config(self) -> Config:
        return {
            **super().get_config(),
            "strength": self.strength,
            "probes": self.probes,
            "seed": self.seed,
        }

    def _needs_one_pass(self) -> bool:
        """Whether the training pass has the Jacobian of inference, and adds no loss of its own."""
        if any(isinstance(part, ContractivePenalty) for part in structure.all_layers(self.layer)):
            return False
        return all(
            (structure.is_row_wise(leaf) or type(leaf) in _ONE_PASS)
            and leaf.activity_regularizer is None
            for leaf in structure.leaves(self.layer)
        )

    def _norm_in_inference(self, x: Tensor) -> Tensor:
        if self.probes is None:
            return _jacobians.exact_norm(self.layer, x)
        outputs, pullback = autodiff.vjp(structure.without_effects(self.layer), x)
        return self._estimate(outputs, pullback)

    def _estimate(self, outputs: Tensor, pullback: autodiff.Pullback) -> Tensor:
        assert self.probes is not None
        return _jacobians.projected_norm(
            outputs, pullback, self.probes, self._seed_generator, self.compute_dtype
        )
