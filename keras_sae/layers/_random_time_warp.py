"""Random augmentation of sequences."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops
from numpy.typing import ArrayLike

from keras_sae._backend.tensors import to_numpy
from keras_sae._numerics.mirrors import find_signs
from keras_sae._utils.arguments import Config, Shape, Tensor, non_negative


@keras.saving.register_keras_serializable(package="keras_sae")
class RandomTimeWarp(keras.layers.Layer):
    """In training, stretches and shifts each sequence in time, and rescales its channels.

        output(t) = g · input(c + (1 + a)(t - c) + s · length)

    c is the sequence's middle, a ~ U(±strength), s ~ U(±shift), and each channel has its own gain
    g ~ U(1 ± gain). It takes rows of (steps,) or (steps, channels), and reflects them at the ends.

    Half of the rows are also multiplied by `signs`, as a sensor's axes flip between a left hand and
    a right one.

    Args:
        strength: At 0.2, a sequence runs up to a fifth faster or slower.
        shift: As a fraction of the length.
        gain: It multiplies the raw values, so pass 0 where they lie far from zero.
        mirror: The channels whose sign is -1. With `"auto"` there are none until `adapt` finds
            some, which `semi_supervised_sae` calls in each `fit`.
        mask_value: Marks padding, before or after a sequence, which stays where it is.
        seed: Seeds the draws.

    Attributes:
        rejected: The names of those of `PARTS` that are left out. `semi_supervised_sae` sets it in
            each `fit`, to those that blur what its labels tell apart.

    Example:
        >>> tuple(RandomTimeWarp()(keras.ops.ones((4, 32, 6)), training=True).shape)
        (4, 32, 6)
    """

    PARTS = ("strength", "shift", "gain")

    def __init__(
        self,
        strength: float = 0.2,
        *,
        shift: float = 0.2,
        gain: float = 0.2,
        mirror: Sequence[int] | str = "auto",
        mask_value: float | None = None,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        # Raw values, and their positions, need more than 16 bits.
        kwargs.setdefault("dtype", keras.config.dtype_policy().variable_dtype)
        super().__init__(**kwargs)
        self.strength = non_negative("strength", strength, below=1)
        self.shift = non_negative("shift", shift, below=0.5)
        self.gain = non_negative("gain", gain, below=1)
        self.mirror: Any = mirror if mirror == "auto" else [int(channel) for channel in mirror]
        self.mask_value = mask_value
        self.seed = seed
        self.rejected: tuple[str, ...] = ()
        self._seed_generator = keras.random.SeedGenerator(seed)
        self.input_spec = keras.InputSpec(min_ndim=2, max_ndim=3)

    def build(self, input_shape: Shape) -> None:
        signs = np.ones(input_shape[2] if len(input_shape) == 3 else 1)
        if self.mirror != "auto":
            if not set(self.mirror) <= set(range(len(signs))):
                raise ValueError(f"`mirror` must name channels from 0 to {len(signs) - 1}.")
            signs[self.mirror] = -1
        start = keras.initializers.Constant(signs)
        self.signs = self.add_weight(signs.shape, start, trainable=False, name="signs")

    def adapt(self, x: ArrayLike, y: ArrayLike) -> None:
        """Find the flip of signs that makes rows look like other rows, if the classes survive it.

        It takes 200 rows of up to nine channels, and three labels a class.

        Args:
            x: Raw sequences. A few thousand are enough.
            y: Their class ids, with -1 where there is none.
        """
        values = to_numpy(x).astype("float32")
        if not self.built:
            self.build(values.shape)
        if self.mirror == "auto":
            values = values.reshape(*values.shape[:2], -1)
            self.signs.assign(find_signs(values, to_numpy(self._real_steps(values)), to_numpy(y)))

    def call(self, inputs: Tensor, training: bool | None = None) -> Tensor:
        if not training:
            return inputs
        steps = inputs.shape[1]
        channels = inputs.shape[2] if len(inputs.shape) == 3 else 1
        x = ops.reshape(ops.cast(inputs, self.compute_dtype), (-1, steps, channels))
        is_real = self._real_steps(x)
        warped = _interpolated(x, self._draw_times(is_real))
        warped *= 1 + self._draw(self._bound("gain"), (ops.shape(x)[0], 1, channels))
        is_mirrored = self._draw(1.0, (ops.shape(x)[0], 1, 1)) > 0
        warped = ops.where(is_mirrored, warped * self.signs, warped)
        return ops.reshape(ops.where(is_real, warped, x), (-1, *inputs.shape[1:]))

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return input_shape

    def get_config(self) -> Config:
        return {
            **super().get_config(),
            "strength": self.strength,
            "shift": self.shift,
            "gain": self.gain,
            "mirror": self.mirror,
            "mask_value": self.mask_value,
            "seed": self.seed,
        }

    def _bound(self, part: str) -> float:
        return 0.0 if part in self.rejected else getattr(self, part)

    def _real_steps(self, x: Tensor) -> Tensor:
        if self.mask_value is None:
            return ops.ones_like(x[:, :, :1], dtype="bool")
        return ops.any(ops.not_equal(x, self.mask_value), axis=-1, keepdims=True)

    def _draw_times(self, is_real: Tensor) -> Tensor:
        """For each step, the time in the input from which it takes its values."""
        steps = is_real.shape[1]
        times = ops.arange(steps, dtype=self.compute_dtype)[None, :, None]
        last = ops.max(ops.where(is_real, times, 0), axis=1, keepdims=True)
        first = ops.min(ops.where(is_real, times, last), axis=1, keepdims=True)
        middle = (first + last) / 2
        one_a_row = (ops.shape(is_real)[0], 1, 1)
        speed = 1 + self._draw(self._bound("strength"), one_a_row)
        offset = (last - first) * self._draw(self._bound("shift"), one_a_row)
        moved = middle + speed * (times - middle) + offset
        reflected = last - ops.abs(last - first - ops.abs(moved - first))
        return ops.maximum(reflected, first)

    def _draw(self, bound: float, shape: Shape) -> Tensor:
        return bound * keras.random.uniform(shape, -1, 1, self.compute_dtype, self._seed_generator)


def _interpolated(x: Tensor, times: Tensor) -> Tensor:
    before = ops.floor(times)
    index = ops.broadcast_to(ops.cast(before, "int32"), ops.shape(x))
    earlier = ops.take_along_axis(x, index, axis=1)
    later = ops.take_along_axis(x, ops.minimum(index + 1, x.shape[1] - 1), axis=1)
    return earlier + (times - before) * (later - earlier)
