from typing import Any

import keras
import numpy as np
from keras import ops

from keras_sae._utils.arguments import Shape, Tensor, non_negative


@keras.saving.register_keras_serializable(package="keras_sae")
class RandomWarp(keras.layers.Layer):
    """In training, turns, shears, stretches and shifts each image about its centre.

        output(p) = input((I + A) p + t),    Aᵢⱼ ~ U(±strength),    t ~ U(±shift) · size

    Keras's layers for these would each resample, and so blur, the image. This does it once. It
    takes rows of (height, width) or (height, width, channels), and repeats their edges outwards.

    Args:
        strength: At 0.2, an image turns by up to 11 degrees, and stretches by up to a fifth.
        shift: As a share of each side.
        rate: The share of the images that change. The rest show a network what it will meet
            in inference, when nothing is blurred.
        seed: Seeds the draws.

    Example:
        >>> tuple(RandomWarp()(keras.ops.ones((4, 28, 28)), training=True).shape)
        (4, 28, 28)
    """

    def __init__(
        self,
        strength: float = 0.2,
        *,
        shift: float = 0.1,
        rate: float = 0.75,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        # Raw pixels, and their positions, need more than 16 bits.
        kwargs.setdefault("dtype", keras.config.dtype_policy().variable_dtype)
        super().__init__(**kwargs)
        self.strength = non_negative("strength", strength, below=0.5)
        self.shift = non_negative("shift", shift, below=1)
        if not 0 <= rate <= 1:
            raise ValueError(f"`rate` must be from 0 to 1. Received: rate={rate!r}")
        self.rate = float(rate)
        self.seed = seed
        self._seed_generator = keras.random.SeedGenerator(seed)
        self.input_spec = keras.InputSpec(min_ndim=3, max_ndim=4)
        self.supports_jit = keras.backend.backend() != "tensorflow"  # whose XLA cannot resample

    def call(self, inputs: Tensor, training: bool | None = None) -> Tensor:
        if not training:
            return inputs
        height, width, channels = (*inputs.shape[1:], 1)[:3]
        images = ops.reshape(ops.cast(inputs, self.compute_dtype), (-1, height, width, channels))
        uniform = keras.random.uniform(
            (ops.shape(images)[0], 7), 0.0, 1.0, "float32", self._seed_generator
        )
        draws = (2 * uniform[:, 1:] - 1) * ops.cast(uniform[:, :1] < self.rate, "float32")
        changes = ops.sum(draws[:, :, None] * self._effects(height, width), axis=1)
        transforms = changes + ops.convert_to_tensor([1, 0, 0, 0, 1, 0, 0, 0], "float32")
        warped = ops.image.affine_transform(
            images, transforms, fill_mode="nearest", data_format="channels_last"
        )
        return ops.reshape(warped, (-1, *inputs.shape[1:]))

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return input_shape

    def get_config(self) -> dict[str, Any]:
        own = {"strength": self.strength, "shift": self.shift, "rate": self.rate, "seed": self.seed}
        return {**super().get_config(), **own}

    def _effects(self, height: int, width: int) -> Tensor:
        """What each of six draws adds to Keras's eight numbers, which count from the corner."""
        effects = np.zeros((6, 8), "float32")
        for first, side in ((0, width), (3, height)):
            own = effects[first : first + 3, first : first + 3]
            own[:2] = self.strength * np.array([[1, 0, (1 - width) / 2], [0, 1, (1 - height) / 2]])
            own[2, 2] = self.shift * side
        return ops.convert_to_tensor(effects)
