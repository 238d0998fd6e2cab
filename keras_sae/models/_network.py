"""A model's forward pass: its encoder, head and decoder, between the two ends of its pipeline."""

import keras
import numpy as np
from keras import ops

from keras_sae._backend import structure
from keras_sae._backend.tensors import cast, to_numpy
from keras_sae._inputs import (
    Converter,
    InputPipeline,
    Inputs,
    Rows,
    Shapes,
    UserData,
    numeric,
    same_rows,
    symbolic,
    unwrap,
)
from keras_sae._utils import arrays
from keras_sae._utils.arguments import Shape, Tensor
from keras_sae.models._interface import Autoencoder
from keras_sae.objective import Task

# A head is tried on random codes, so large that logits would leave the range of probabilities.
_PROBE_ROWS = 16
_PROBE_DEVIATION = 10
_PROBABILITY_TOLERANCE = 0.01  # for rounding in 16 bits


class Network:
    """Runs a model's parts. A `batch` is the inputs of one, as a `Schema` prepares them."""

    def __init__(self, model: Autoencoder, pipeline: InputPipeline) -> None:
        self.model = model
        self.pipeline = pipeline
        self._has_probed_head = False

    def build(self, shapes: Shapes) -> int:
        """Build the parts for rows of these shapes, and check that they fit each other.

        Returns the width of the prediction, or 0 if there is none.
        """
        features, decoded_shapes = self.pipeline.symbolic_features(shapes)
        codes = self.model.encoder(features)
        _check_decoder(structure.trace(self.model.decoder, codes), decoded_shapes)
        if self.model.head is None or self.pipeline.task is None:
            return 0
        return _head_width(structure.trace(self.model.head, codes), self.pipeline.task)

    def outputs(self, batch: Inputs, training: bool | None) -> dict[str, Inputs]:
        x, centered = unwrap(batch)
        codes = self.model.encoder(self.features(batch, training), training=training)
        outputs = {}
        if self.model.head is not None:
            prediction = cast(self.model.head(codes, training=training), self.model.variable_dtype)
            outputs["prediction"] = self.pipeline.prediction(prediction, centered, training)
        reconstruction = self._decoded(codes, centered, training)
        if not self.model.kernel:
            reconstruction = self.pipeline.inputs.shaped_like(reconstruction, x)
        outputs["reconstruction"] = reconstruction
        return outputs

    def encoded(self, batch: Inputs) -> Tensor:
        """The codes, in the encoder's own precision."""
        return self.model.encoder(self.features(batch), training=False)

    def features(self, batch: Inputs, training: bool | None = False) -> Inputs:
        """What the encoder sees."""
        x, centered = unwrap(batch)
        x = self.pipeline.augmented(x, centered) if training else self.pipeline.filled(x, centered)
        return self.pipeline.features(x, centered)

    def code_shape(self) -> Shape:
        shapes = self.pipeline.decoded.map(lambda converter: converter.shape)
        return tuple(self.model.encoder(symbolic(shapes, self.model.variable_dtype)).shape[1:])

    def decode(self, codes: UserData) -> Inputs:
        """The arrays that the user's codes stand for."""
        codes = numeric("codes", codes)
        shape = self.code_shape()
        if codes.shape[1:] != shape or not len(codes):
            raise ValueError(
                f"`codes` must have the shape (rows, {', '.join(map(str, shape))}), as `encode` "
                f"gives them. Received: shape={codes.shape}"
            )
        parts = []
        for part in arrays.slices(codes):
            tensor = ops.convert_to_tensor(part, self.model.variable_dtype)
            # Origins are put back afterwards, in float64.
            parts.append(self._decoded(tensor, centered=True, training=False))
        return self.pipeline.decoded.apply(_as_rows, arrays.map_inputs(_concatenated, *parts))

    def reconstruction_target(self, x: Inputs, output: Inputs, centered: bool) -> Inputs:
        """What the reconstruction of `x` should be, in the units of the model's output."""
        if self.model.kernel:
            return self.model.kernel(self.pipeline.scaled(x, centered))
        floats = self.pipeline.inputs.apply(
            lambda _, part: cast(part, self.model.variable_dtype), x
        )
        return self.pipeline.inputs.completed(floats, output)

    def reconstructed(self, batch: Inputs) -> Inputs:
        """As arrays, with their origins put back."""
        _, centered = unwrap(batch)
        decoded = self._decoded(self.encoded(batch), centered, training=False)
        return self.pipeline.decoded.apply(_as_rows, arrays.map_inputs(to_numpy, decoded))

    def reconstruction_error(self, batch: Inputs) -> np.ndarray:
        """For each row, the mean over the inputs of their mean errors."""
        x, centered = unwrap(batch)
        decoded = self._decoded(self.encoded(batch), centered, training=False)
        wanted = self.reconstruction_target(x, decoded, centered)
        pairs = self.pipeline.decoded.pairs(wanted, decoded, centered)
        errors = []
        for pair, part in zip(pairs, arrays.parts(x), strict=True):
            if pair.is_categorical:
                cells = keras.losses.sparse_categorical_crossentropy(pair.target, pair.output)
            else:
                cells = ops.square(pair.output - pair.target)
            errors.append(to_numpy(cells).reshape(len(cells), -1).mean(1) / _known_shares(part))
        return np.mean(errors, axis=0)

    def probe_head(self, rows: Rows) -> None:
        """Find out, once, whether the head leaves out the activation that its task calls for."""
        head = self.model.head
        task = self.pipeline.task
        if self._has_probed_head or head is None or task is None:
            return
        if _has_activation(head, task):
            task.gives_logits = False
        else:
            codes = self.encoded(self.pipeline.schema().input_batch(rows.take(slice(1))))
            task.gives_logits = _leaves_unit_range(head, codes)
        self._has_probed_head = True

    def _decoded(self, codes: Tensor, centered: bool, training: bool | None) -> Inputs:
        return self.pipeline.reconstruction(self.model.decoder(codes, training=training), centered)


def _check_decoder(decoded: Inputs, wanted: Shapes) -> None:
    shapes = arrays.map_inputs(lambda output: tuple(output.shape[1:]), decoded)
    has_the_names = _names(shapes) == _names(wanted)
    if not (has_the_names and all(map(same_rows, arrays.parts(shapes), arrays.parts(wanted)))):
        raise ValueError(f"`decoder` must give rows of the shape {wanted}. Received: {shapes}")


def _names(shapes: Shapes) -> list[str] | None:
    return sorted(shapes) if isinstance(shapes, dict) else None


def _head_width(prediction: keras.KerasTensor, task: Task) -> int:
    if len(prediction.shape) != 2 or (task.name == "classification" and prediction.shape[1] == 1):
        raise ValueError(
            "`head` must give one column for each class, label or target; two classes need two "
            f"columns, or task='multilabel'. Received: shape={tuple(prediction.shape)}"
        )
    return prediction.shape[1]


def _known_shares(x: Tensor) -> np.ndarray:
    """Of each row's cells. A gap has no error, so a row of gaps has none whatever this gives."""
    shares = 1 - np.isnan(to_numpy(x)).reshape(len(x), -1).mean(1, dtype="float32")
    return np.where(shares > 0, shares, 1)


def _concatenated(*tensors: Tensor) -> np.ndarray:
    return np.concatenate([to_numpy(tensor) for tensor in tensors])


def _as_rows(converter: Converter, decoded: np.ndarray) -> np.ndarray:
    if converter.categories:
        return decoded.argmax(-1)
    return converter.restored(decoded)


def _has_activation(head: keras.Layer, task: Task) -> bool:
    """Whether its last layer shows the task's activation, or the task has none."""
    if task.activation is None:
        return True
    last = [head, *structure.leaves(head)][-1]
    return getattr(last, "activation", None) is keras.activations.get(task.activation)


def _leaves_unit_range(head: keras.Layer, codes: Tensor) -> bool:
    """Whether its outputs for large codes of this form cannot be probabilities."""
    shape = (_PROBE_ROWS, *codes.shape[1:])
    probes = _PROBE_DEVIATION * np.random.default_rng(0).normal(size=shape)
    found = to_numpy(head(ops.cast(probes, codes.dtype), training=False))
    is_outside = found.min() < -_PROBABILITY_TOLERANCE or found.max() > 1 + _PROBABILITY_TOLERANCE
    return bool(is_outside or not found.any())
