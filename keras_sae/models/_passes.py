"""The further passes through a model that terms of its loss ask for. None leaves a trace."""

import functools
from collections.abc import Callable, Mapping, Sequence

import keras
from keras import ops

from keras_sae._backend import structure
from keras_sae._backend.tensors import cast
from keras_sae._inputs import Converter, Inputs
from keras_sae._utils import arrays
from keras_sae._utils.arguments import Tensor
from keras_sae.models._network import Network
from keras_sae.objective import View

_SWAPPED_IDS = 0.1  # ids cannot move a little, so this fraction of them is taken from another row


class BatchPasses:
    """What a `Step` has as its `passes`, for the batch whose raw inputs are `x`."""

    def __init__(self, network: Network, x: Inputs, centered: bool) -> None:
        self._network = network
        self._model = network.model
        self._pipeline = network.pipeline
        self._x = x
        self._centered = centered

    @functools.cached_property
    def inputs(self) -> Inputs:
        return self._pipeline.filled(self._x, self._centered)

    def codes(self) -> Tensor:
        encode = _pure(self._model.encoder)
        return encode(self._pipeline.features(self.inputs, self._centered))

    def clean(self) -> View:
        return self._view(self._pipeline.scaled(self.inputs, self._centered))

    def perturbed(self, seed: keras.random.SeedGenerator) -> View:
        return self._view(self._scaled_and_swapped(seed))

    def of_rows(self, rows: Tensor) -> "BatchPasses":
        x = arrays.map_inputs(lambda part: ops.take(part, rows, axis=0), self._x)
        return BatchPasses(self._network, x, self._centered)

    def augmented(self) -> Inputs:
        return self._pipeline.augmented(self._x, self._centered)

    def noisy(self, seed: keras.random.SeedGenerator, noise: float) -> Inputs:
        converters = self._pipeline.inputs
        scaled = self._scaled_and_swapped(seed)
        x = converters.packed(scaled)
        if neighbor_noise := getattr(self._model, "noise", None):
            x = cast(neighbor_noise(x, training=True), x.dtype)

        def as_raw(converter: Converter, part: Tensor) -> Tensor:
            moved = part
            if converter.feed != "ids" and noise:
                moved = part + keras.random.normal(ops.shape(part), 0, noise, part.dtype, seed)
            return converter.raw(converter.padded_like(moved, part), self._centered)

        return converters.apply(as_raw, converters.unpacked(x, scaled))

    def predict(self, inputs: Inputs, weights: Sequence[Tensor] | None) -> Tensor:
        task = self._pipeline.task
        if task is None or self._model.head is None:
            raise ValueError("A plain autoencoder has no prediction.")
        stand_ins = {}
        if weights is not None:
            own = self._model.encoder.weights + self._model.head.weights
            stand_ins = {id(w): cast(v, w.dtype) for w, v in zip(own, weights, strict=True)}
        codes = _pure(self._model.encoder, stand_ins)(
            self._pipeline.features(inputs, self._centered)
        )
        output = _pure(self._model.head, stand_ins)(codes)
        return task.probabilities(cast(output, self._model.variable_dtype))

    def _scaled_and_swapped(self, seed: keras.random.SeedGenerator) -> Inputs:
        scaled = self._pipeline.scaled(self.augmented(), self._centered)
        swap_ids = functools.partial(_with_swapped_ids, seed=seed)
        return self._pipeline.inputs.apply(swap_ids, scaled)

    def _view(self, scaled: Inputs) -> View:
        pipeline = self._pipeline
        task = pipeline.task
        assert task is not None, "a plain autoencoder has no prediction"
        encode = _pure(self._model.encoder)
        classify = _pure(self._model.head)

        def predict(x: Tensor) -> Tensor:
            features = pipeline.for_encoder(pipeline.inputs.unpacked(x, scaled))
            return task.probabilities(classify(encode(features)))

        return View(pipeline.inputs.packed(scaled), predict)


def _with_swapped_ids(converter: Converter, x: Tensor, seed: keras.random.SeedGenerator) -> Tensor:
    if converter.feed != "ids":
        return x
    is_swapped = keras.random.uniform(ops.shape(x), seed=seed) < _SWAPPED_IDS
    return ops.where(is_swapped, ops.roll(x, 1, axis=0), x)


def _pure(
    part: keras.Layer, stand_ins: Mapping[int, Tensor] | None = None
) -> Callable[[Tensor], Tensor]:
    """The part as a function without effects, which normalises by the batch's own statistics."""
    # Moving statistics lag behind the weights. A term that saw only those would be satisfied
    # by a network that is constant under them, and the supervised loss would never notice.
    return structure.without_effects(part, stand_ins, training=bool(structure.batch_norms(part)))
