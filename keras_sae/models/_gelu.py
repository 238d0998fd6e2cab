"""The default encoder's activation."""

import keras

from keras_sae._utils.arguments import Tensor


@keras.saving.register_keras_serializable(package="keras_sae")
def gelu(x: Tensor) -> Tensor:
    """TensorFlow's own goes through erfc, which ONNX lacks."""
    return 0.5 * x * (1 + keras.ops.erf(x * 0.5**0.5))
