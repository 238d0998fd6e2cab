"""Random affine augmentation of images."""

from typing import Any

import keras
import numpy as np
from keras import ops

from keras_sae._utils.arguments import Config, Shape, Tensor, non_negative

# Keras describes a transform by eight numbers: x's three coefficients, y's three, and two zeros.
_IDENTITY = [1, 0, 0, 0, 1, 0, 0, 0]
_DRAWS = 6  # for each image: the four entries of A, and the two of t


@keras.saving.register_keras_serializable(package="keras_sae")
class RandomWarp(keras.layers.Layer):
    """In training, turns, shears, stretches and shifts each image about its centre.

        output(p) = input((I + A) p + t),    Aᵢⱼ ~ U(±strength),    t ~ U(±shift) · size

    Keras's layers for these would each resample, and so blur, the image. This does it once. It
    takes rows of (height, width) or (height, width, channels), and repeats their edges outwards.

    Args:
        strength: At 0.2, an image turns by up to 11 degrees, and stretches by up to a fifth.
        shift: As a fraction of each side.
        rate: The share of the images that change. The rest show a network what it will meet
            in inference, when nothing is blurred.
        seed: Seeds the draws.

    Attributes:
        rejected: The names of those of `PARTS` that are left out. `semi_supervised_sae` sets it in
            each `fit`, to those that blur what its labels tell apart.

    Example:
        >>> tuple(RandomWarp()(keras.ops.ones((4, 28, 28)), training=True).shape)
        (4, 28, 28)
    """

    PARTS = ("strength", "shift")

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
        self.rejected: tuple[str, ...] = ()
        self._seed_generator = keras.random.SeedGenerator(seed)
        self.input_spec = keras.InputSpec(min_ndim=3, max_ndim=4)
        self.supports_jit = keras.backend.backend() != "tensorflow"  # whose XLA cannot resample

    def call(self, inputs: Tensor, training: bool | None = None) -> Tensor:
        if not training:
            return inputs
        height, width = inputs.shape[1:3]
        channels = inputs.shape[3] if len(inputs.shape) == 4 else 1
        images = ops.reshape(ops.cast(inputs, self.compute_dtype), (-1, height, width, channels))
        transforms = self._draw_transforms(ops.shape(images)[0], height, width)
        warped = ops.image.affine_transform(
            images, transforms, fill_mode="nearest", data_format="channels_last"
        )
        return ops.reshape(warped, (-1, *inputs.shape[1:]))

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return input_shape

    def get_config(self) -> Config:
        return {
            **super().get_config(),
            "strength": self.strength,
            "shift": self.shift,
            "rate": self.rate,
            "seed": self.seed,
        }

    def _bound(self, part: str) -> float:
        return 0.0 if part in self.rejected else getattr(self, part)

    def _draw_transforms(self, count: Tensor, height: int, width: int) -> Tensor:
        shape = (count, 1 + _DRAWS)  # the first decides whether the image changes at all
        uniform = keras.random.uniform(shape, dtype="float32", seed=self._seed_generator)
        is_changed = ops.cast(uniform[:, :1] < self.rate, "float32")
        draws = (2 * uniform[:, 1:] - 1) * is_changed
        changes = ops.sum(draws[:, :, None] * self._effects(height, width), axis=1)
        return changes + ops.convert_to_tensor(_IDENTITY, "float32")

    def _effects(self, height: int, width: int) -> Tensor:
        """What each draw adds to Keras's eight numbers, which count from the corner."""
        about_center = np.array([[1, 0, (1 - width) / 2], [0, 1, (1 - height) / 2]])
        effects = np.zeros((_DRAWS, len(_IDENTITY)), "float32")
        effects[0:2, 0:3] = self._bound("strength") * about_center
        effects[2, 2] = self._bound("shift") * width
        effects[3:5, 3:6] = self._bound("strength") * about_center
        effects[5, 5] = self._bound("shift") * height
        return ops.convert_to_tensor(effects)
