"""The further passes through a model that terms of its loss ask for. None leaves a trace."""

from collections.abc import Callable
from typing import Any, NamedTuple

import keras
from keras import ops

from keras_sae._backend import structure
from keras_sae._utils import arrays
from keras_sae._utils.arguments import Tensor
from keras_sae.models import _inputs

_SWAPPED_IDS = 0.1  # ids cannot move a little, so this share of them is taken from another row


class View(NamedTuple):
    """The values of a batch that can move, and the prediction as a function of them."""

    x: Tensor
    predict: Callable[[Tensor], Tensor]


class Passes:
    def __init__(self, model: keras.Model, x: Any, centered: bool) -> None:
        self._model, self._x, self._centered = model, x, centered

    def codes(self) -> Tensor:
        return self._pure(self._model.encoder)(self._model._features(self._x, self._centered))

    def clean(self) -> View:
        return self._view(self._model._scaled(self._x, self._centered))

    def perturbed(self, seed: Any) -> View:
        def swapped(port: _inputs.Port, ids: Tensor) -> Tensor:
            if port.feed != "ids":
                return ids
            swaps = keras.random.uniform(ops.shape(ids), seed=seed) < _SWAPPED_IDS
            return ops.where(swaps, ops.roll(ids, 1, axis=0), ids)

        scaled = self._model._scaled(self._model._augmented(self._x), self._centered)
        return self._view(arrays.each(swapped, self._model._ports, scaled))

    def _view(self, scaled: Any) -> View:
        model = self._model
        encode, classify = self._pure(model.encoder), self._pure(model.head)

        def predict(x: Tensor) -> Tensor:
            features = model._fed(_inputs.unpacked(model._ports, x, scaled))
            return model._task.probabilities(classify(encode(features)))

        return View(_inputs.packed(model._ports, scaled), predict)

    @staticmethod
    def _pure(part: keras.Layer) -> Callable[[Tensor], Tensor]:
        # Moving statistics lag behind the weights. A term that saw only those would be satisfied
        # by a network that is constant under them, and the supervised loss would never notice.
        return structure.without_effects(part, training=bool(structure.batch_norms(part)))
