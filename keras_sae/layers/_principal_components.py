"""Principal component analysis as a layer."""

import math
from typing import Any

import keras
import numpy as np
from keras import ops
from numpy.typing import ArrayLike

from keras_sae._backend.base_layers import RowWiseLayer
from keras_sae._backend.tensors import to_numpy
from keras_sae._utils.arguments import Config, Shape, Tensor, positive_int
from keras_sae.layers._adapted import AdaptedWeight

# Below this fraction of the largest singular value, an axis is only float32's rounding.
_NEGLIGIBLE = 1e-5


@keras.saving.register_keras_serializable(package="keras_sae")
class PrincipalComponents(RowWiseLayer):
    """A fixed projection of flattened rows on their leading principal axes, which `adapt` finds.

    The axes are orthonormal and nothing is whitened, so distances along them stay as they were.
    Training it before `adapt` is an error.

    Args:
        units: How many axes. Those that the rows do not span give zeros.
    """

    def __init__(self, units: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.units = positive_int("units", units)

    def build(self, input_shape: Shape) -> None:
        features = math.prod(input_shape[1:])
        self.axes = AdaptedWeight(self, (features, self.units), "axes")
        self.offset = self.add_weight((self.units,), "zeros", trainable=False, name="offset")

    def adapt(self, x: ArrayLike) -> None:
        """Find the axes of the array `x`."""
        from sklearn.utils.extmath import randomized_svd

        x = to_numpy(x)
        if not self.built:
            self.build(x.shape)
        if math.prod(x.shape[1:]) != self.axes.shape[0] or not np.isfinite(x).all():
            raise ValueError(
                f"`adapt` needs rows of {self.axes.shape[0]} finite values. "
                f"Received: shape={x.shape}"
            )
        x = x.reshape(len(x), -1).astype("float32")
        center = x.mean(0)
        count = min(self.units, *x.shape)
        _, singular_values, found = randomized_svd(x - center, count, random_state=0)
        is_spanned = singular_values > _NEGLIGIBLE * singular_values[0]
        axes = np.zeros(self.axes.shape)
        axes[:, : len(found)] = found.T * is_spanned
        self.axes.assign(axes)
        self.offset.assign(center @ axes)

    def call(self, inputs: Tensor, training: bool | None = None) -> Tensor:
        self.axes.require(self, training)
        return ops.matmul(ops.reshape(inputs, (-1, self.axes.shape[0])), self.axes) - self.offset

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (input_shape[0], self.units)

    def get_config(self) -> Config:
        return {**super().get_config(), "units": self.units}
