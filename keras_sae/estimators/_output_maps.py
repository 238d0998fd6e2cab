"""The last step of an ensemble, which calibrates the weighted sum of its members' predictions."""

from typing import NamedTuple, Protocol

import keras
import numpy as np
from scipy import special

from keras_sae._numerics.calibration import logits_of
from keras_sae._utils.arguments import Tensor


class OutputMap(Protocol):
    """One function, in NumPy for the held-out predictions and in Keras for the saved model."""

    def of_array(self, predictions: np.ndarray) -> np.ndarray: ...

    def of_tensor(self, predictions: Tensor) -> Tensor: ...


class Unchanged:
    """For regression, and where the labels are too few to calibrate."""

    def of_array(self, predictions: np.ndarray) -> np.ndarray:
        return predictions

    def of_tensor(self, predictions: Tensor) -> Tensor:
        return predictions


class Tempered(NamedTuple):
    """Temperature scaling of the classes' probabilities, and then an offset for each logit."""

    temperature: float
    offsets: np.ndarray

    def of_array(self, predictions: np.ndarray) -> np.ndarray:
        logits = logits_of(predictions) / self.temperature
        return special.softmax(logits + self.offsets.astype(logits.dtype), axis=1)

    def of_tensor(self, predictions: Tensor) -> Tensor:
        logits = keras.ops.log(predictions + 1e-37) / self.temperature
        if np.ptp(self.offsets):
            logits = keras.layers.Rescaling(1.0, self.offsets.tolist(), dtype="float32")(logits)
        return keras.ops.softmax(logits)


class Logistic(NamedTuple):
    """Platt's scaling, from scores of about 0 or 1 to the tags' probabilities."""

    slope: float
    intercept: float

    def of_array(self, predictions: np.ndarray) -> np.ndarray:
        return special.expit(self.slope * predictions + self.intercept)

    def of_tensor(self, predictions: Tensor) -> Tensor:
        return keras.ops.sigmoid(self.slope * predictions + self.intercept)
