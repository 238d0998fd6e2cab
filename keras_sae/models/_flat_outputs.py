"""A model of several inputs, as an export can take it."""

import keras

from keras_sae._inputs import Inputs
from keras_sae._utils.arguments import Tensor


class FlatOutputs(keras.Model):
    """An export's outputs cannot be nested, so each input gets a `reconstruction_NAME`."""

    def __init__(self, model: keras.Model) -> None:
        super().__init__(name=model.name, autocast=False)
        self.model = model
        self.built = True

    def call(self, inputs: Inputs) -> dict[str, Tensor]:
        outputs = dict(self.model(inputs))
        for name, values in outputs.pop("reconstruction").items():
            outputs[f"reconstruction_{name}"] = values
        return outputs
