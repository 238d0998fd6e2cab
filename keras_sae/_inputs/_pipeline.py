"""The owner of all that a model knows about its data."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Protocol, TypeAlias

import keras
import numpy as np

from keras_sae import _formats
from keras_sae._backend.tensors import to_numpy
from keras_sae._inputs import _augmentation
from keras_sae._inputs import _streams as streams
from keras_sae._inputs._converters import Converter, Converters, decoded_shape
from keras_sae._inputs._fields import Field
from keras_sae._inputs._gaps import GapFiller
from keras_sae._inputs._notes import Notes
from keras_sae._inputs._range import check_range
from keras_sae._inputs._reservoir import Reservoir
from keras_sae._inputs._resizing import is_image_shape
from keras_sae._inputs._rows import Inputs, Rows, Shapes, UserData, symbolic, unwrap
from keras_sae._inputs._scaling import Moments, ScalerLayer
from keras_sae._inputs._schema import Schema
from keras_sae._utils import arrays
from keras_sae._utils.arguments import FilePath, Shape, Tensor, one_of, shape_of
from keras_sae._utils.arrays import PerInput
from keras_sae.layers import GaussianKernel
from keras_sae.objective import Task, has_classes

if TYPE_CHECKING:
    from keras_sae._embedding import Embedder

ScalingArgument: TypeAlias = str | dict[str, str | None] | None

_KERNEL_SLICE_ROWS = 512  # a memory bound: each row has a feature for each centre


class InputOptions(Protocol):
    """A model's attributes that concern its inputs. Users may set them, so they are not copied."""

    scaling: ScalingArgument
    categories: int | dict[str, int] | None
    augmentation: keras.Layer | None
    kernel: GaussianKernel | None
    missing: bool
    variable_dtype: str


class InputPipeline:
    """Takes raw data to a model's encoder, and the model's outputs back to the user's units.

    Keras does not look inside it. Its layers are made and tracked by the model, where files find
    their weights; everything else that it learns is stored as its notes.

    Attributes:
        inputs: The inputs' converters, once it is built.
        decoded: Those of what the decoder reconstructs: the inputs, or a kernel's features.
        target: That of the regression targets, if they are standardised.
        output_width: Of the prediction, or 0 in a plain autoencoder.
        temperature: What a classifier's logits are divided by, outside of training.
    """

    inputs: Converters
    decoded: Converters

    def __init__(
        self,
        options: InputOptions,
        task: Task | None,
        feature_scaler: ScalerLayer | None,
        target_scaler: ScalerLayer | None,
    ) -> None:
        self.task = task
        self.is_built = False
        self.target: Converter | None = None
        self.output_width = 0
        self.temperature = 1.0
        self._options = options
        self._feature_scaler = feature_scaler
        self._target_scaler = target_scaler
        self._embedder: Embedder | None = None
        self._inner_shape: Shape | None = None

    def schema(self, sparse_loss: bool = False) -> Schema:
        fields = self.inputs.map(lambda converter: converter.field)
        target = self.target.field if self.target else Field((self.output_width,))
        return Schema(fields, self.task, target, sparse_loss, self._embedder)

    def batch_shape(self) -> Shapes:
        """What the model was built for."""
        return self.inputs.map(lambda converter: (None, *converter.field.shape))

    def input_spec(self) -> keras.InputSpec | dict[str, keras.InputSpec]:
        """For an export: float batches of any size, named `x` or as the inputs are."""
        dtype = self._options.variable_dtype
        shapes = self.batch_shape()
        if isinstance(shapes, dict):
            return {
                name: keras.InputSpec(dtype, shape, name=name) for name, shape in shapes.items()
            }
        return keras.InputSpec(dtype, shapes, name="x")

    def check_range(self, rows: Rows) -> None:
        """Warn of rows that seem to be in other units than the training rows."""
        self.inputs.apply(check_range, rows.x)

    def use_embedder(self, kind: str, preset: FilePath | None) -> None:
        """Take raw texts or images from now on, or note where the embedder has moved."""
        from keras_sae._embedding import PRESETS, Embedder

        one_of("kind", kind, PRESETS)
        if self._embedder:
            self._embedder = self._embedder.moved_to(preset or self._embedder.preset)
        else:
            self._embedder = Embedder.find(kind, preset)

    def set_temperature(self, temperature: float) -> None:
        self.temperature = temperature

    # Building. `shapes` are those of the user's rows.

    def resize_to(self, shape: Shape | None) -> None:
        """Before `build`: the network takes images of this shape, whatever the user's are."""
        self._inner_shape = tuple(shape) if shape else None

    def scaling_modes(self, shapes: Shapes) -> PerInput:
        """Each input's, or None for one that is left alone."""
        return by_input("scaling", self._options.scaling, shapes, "auto")

    def symbolic_features(self, shapes: Shapes) -> tuple[Inputs, Shapes]:
        """A symbolic batch for the encoder, and the shapes of the rows that the decoder owes."""
        categories = self._categories(shapes)
        features = symbolic(self._inner_shape or shapes, self._options.variable_dtype)
        if self._options.kernel and self._feature_scaler:
            features = self._feature_scaler(self._options.kernel(features))
        feature_shapes = arrays.map_inputs(lambda tensor: tensor.shape[1:], features)
        return features, arrays.map_inputs(decoded_shape, feature_shapes, categories)

    def build(
        self,
        shapes: Shapes,
        scalers: ScalerLayer | dict[str, ScalerLayer],
        encoder: keras.Layer,
        output_width: int,
    ) -> None:
        """Make the converters, with a scaler for each input, to suit a built encoder."""
        converters = arrays.map_inputs(
            self._new_converter, shapes, scalers, self._categories(shapes)
        )
        if not self._options.kernel:
            _suit(converters, encoder, self.scaling_modes(shapes))
        self.inputs = Converters(converters)
        self.decoded = self.inputs
        if self._options.kernel and self._feature_scaler:
            features = Field((self._options.kernel.units,))
            self.decoded = Converters(Converter(features, self._feature_scaler))
        self.output_width = output_width
        if self._target_scaler:
            self._target_scaler.build((None, output_width))
            self.target = Converter(Field((output_width,)), self._target_scaler)
        self.is_built = True
        if self._options.augmentation is not None:
            _augmentation.build(self._options.augmentation, self.inputs)

    def new_fillers(self) -> list[GapFiller]:
        """After `build`: let every input of quantities have gaps. The model must track these."""
        quantities = [converter for converter in self.inputs if converter.feed != "ids"]
        if not quantities:
            raise ValueError("missing=True is for quantities. Give a missing category an id.")
        dtype = self._options.variable_dtype
        fillers = []
        for converter in quantities:
            fillers.append(GapFiller(converter.shape, bool(self.task), dtype=dtype))
            converter.take_gaps(fillers[-1])
        return fillers

    def _categories(self, shapes: Shapes) -> PerInput:
        return by_input("categories", self._options.categories, shapes, None)

    def _new_converter(
        self, shape: Shape, scaler: ScalerLayer, categories: int | None
    ) -> Converter:
        scaler.build((None, *(self._inner_shape or shape)))
        return Converter(Field(shape), scaler, categories)

    # Adapting to the training rows.

    def note_columns(self, x: UserData) -> None:
        self.inputs.apply(Converter.note_columns, x)

    def rows_to_adapt_to(self, batch: UserData) -> Rows:
        """The user's batch, checked, and without its labels unless they are to be scaled."""
        x, y, _ = streams.unpack(batch)
        if self.target:
            return self.schema().rows(x, y)
        return self.schema().rows(x)

    def is_adapted(self) -> bool:
        """The decoder's scaler is the last that adapting sets."""
        return next(iter(self.decoded)).scaler.is_adapted()

    def adapt(self, parts: Iterable[Rows], sample_size: int) -> np.ndarray | None:
        """Set the scaling in one pass. Returns a packed sample of the rows, if one is wanted."""
        inputs = [Moments() for _ in self.inputs]
        targets = Moments()
        for_fillers = [own.filler.sample_size for own in self.inputs if own.filler]
        sample = Reservoir(max([sample_size, *for_fillers]))
        for rows in parts:
            for x in arrays.slices(rows.x):
                observed = self.inputs.apply(Converter.observed, x)
                for moments, part in zip(inputs, arrays.parts(observed), strict=True):
                    moments.add(part)
                sample.add(x)
            if self.target and rows.labels is not None:
                targets.add(rows.labels.reshape(rows.size, -1))
        self._adapt_inputs(inputs)
        self._adapt_target(targets)
        if sample.rows is None:
            return None
        samples = arrays.parts(sample.rows)
        for converter, x, moments in zip(self.inputs, samples, inputs, strict=True):
            converter.adapt_filler(x, moments)
        if not sample_size:
            return None
        return self.packed_rows(arrays.take(sample.rows, slice(sample_size)))

    def lacks_target_scale(self) -> bool:
        """As a new head does, and a model that was adapted before it saw any target."""
        return self.target is not None and not self.target.scaler.is_adapted()

    def adapt_target(self, parts: Iterable[Rows], *, are_all: bool) -> None:
        """Unless the rows have no label. `are_all` tells that no others will come."""
        moments = Moments()
        for rows in parts:
            if rows.labels is not None:
                moments.add(rows.labels.reshape(rows.size, -1))
        if np.any(moments.count) and not (are_all or np.all(moments.count > 1)):
            raise ValueError(
                "The first labels set the scale of the regression targets, which takes two of "
                "each. Start with a larger batch, or call `model.adapt(x, y)` first."
            )
        self._adapt_target(moments)

    def adapt_kernel(self, scaled: np.ndarray) -> None:
        """Take the kernel's centres from these rows, and scale its features."""
        kernel = self._options.kernel
        assert kernel and self._feature_scaler
        kernel.adapt(scaled)
        features = Moments()
        for x in arrays.slices(scaled, _KERNEL_SLICE_ROWS):
            features.add(to_numpy(kernel(x)))
        self._feature_scaler.adapt_to(features)

    def _adapt_inputs(self, inputs: list[Moments]) -> None:
        for converter, moments in zip(self.inputs, inputs, strict=True):
            converter.require_values(moments)
        modes = arrays.parts(self.scaling_modes(self.batch_shape()))
        for converter, moments, mode in zip(self.inputs, inputs, modes, strict=True):
            if mode and not converter.categories:
                converter.adapt(moments, is_augmented=self._options.augmentation is not None)
            else:
                converter.scaler.mark_adapted()

    def _adapt_target(self, moments: Moments) -> None:
        if self.target and np.any(moments.count):
            self.target.adapt(moments)

    # From a batch to the encoder, and back. `centered` is what `unwrap` tells of the batch.

    def filled(self, x: Inputs, centered: bool) -> Inputs:
        """Raw inputs with a guess in each gap, as all the steps below need them."""
        return self.inputs.apply(lambda converter, part: converter.filled(part, centered), x)

    def augmented(self, x: Inputs, centered: bool) -> Inputs:
        """Raw inputs as training changes them. Those may have gaps, and these have none."""
        x = self.filled(self.inputs.apply(Converter.with_hidden_cells, x), centered)
        if self._options.augmentation is None:
            return x
        return _augmentation.apply(self._options.augmentation, self.inputs, x)

    def scaled(self, x: Inputs, centered: bool) -> Inputs:
        return self.inputs.apply(lambda converter, part: converter.scaled(part, centered), x)

    def for_encoder(self, scaled: Inputs) -> Inputs:
        if self._options.kernel and self._feature_scaler:
            return self._feature_scaler.call(self._options.kernel(scaled))
        return self.inputs.apply(Converter.for_encoder, scaled)

    def features(self, x: Inputs, centered: bool = False) -> Inputs:
        """What the encoder sees of raw inputs."""
        return self.for_encoder(self.scaled(x, centered))

    def packed_rows(self, x: Inputs) -> np.ndarray:
        """Checked arrays, scaled and packed into one."""
        batch, centered = unwrap(self.schema().input_batch(Rows(x)))
        scaled = self.scaled(self.filled(batch, centered), centered)
        return to_numpy(self.inputs.packed(scaled))

    def filled_rows(self, x: Inputs) -> Inputs:
        """Checked arrays, with their gaps guessed. For an augmentation, so with no origin."""
        return arrays.map_inputs(to_numpy, self.filled(x, centered=False))

    def prediction(self, output: Tensor, centered: bool, training: bool | None) -> Tensor:
        """The head's output, calibrated or in the targets' units."""
        if self.temperature != 1 and not training and has_classes(self.task):
            output = self.task.tempered(output, self.temperature)
        if self.target:
            return self.target.unscaled(output, centered)
        return output

    def reconstruction(self, output: Inputs, centered: bool) -> Inputs:
        """The decoder's output, in the units of what it reconstructs."""
        return self.decoded.apply(
            lambda converter, part: converter.unscaled(part, centered), output
        )

    def restored(self, outputs: dict[str, Inputs]) -> dict[str, Inputs]:
        """A model's outputs for a centred batch, with the origins put back."""
        restored = dict(outputs)
        if self.target and "prediction" in outputs:
            restored["prediction"] = self.target.restored(outputs["prediction"])
        if "reconstruction" in outputs:
            reconstruction = outputs["reconstruction"]
            restored["reconstruction"] = self.decoded.apply(Converter.restored, reconstruction)
        return restored

    # Notes.

    def get_notes(self) -> Notes:
        target = self.target.get_notes() if self.target else {}
        embedder = self._embedder.to_json() if self._embedder else None
        return {
            "format": _formats.FORMAT,
            "input_shape": self.batch_shape(),
            "inner_shape": self._inner_shape,
            "inputs": [converter.get_notes() for converter in self.inputs],
            "target": target,
            "temperature": self.temperature,
            "gives_logits": bool(self.task and self.task.gives_logits),
            "embedder": embedder,
        }

    def set_notes(self, notes: Notes) -> None:
        """After `build`, which takes the two shapes."""
        for converter, own in zip(self.inputs, notes["inputs"], strict=True):
            converter.set_notes(own)
        if self.target:
            self.target.set_notes(notes["target"])
        if self.task:
            self.task.gives_logits = notes["gives_logits"]
        embedder = notes["embedder"]
        if embedder:
            from keras_sae._embedding import Embedder

            self._embedder = Embedder.from_json(embedder)
        self.temperature = notes["temperature"]

    def notes_for_new_head(self) -> Notes:
        return {**self.get_notes(), "target": {}, "temperature": 1.0, "gives_logits": False}

    def notes_for_shape(self, shape: Shape) -> Notes:
        """For a copy whose parts take rows of another shape."""
        return {**self.get_notes(), "input_shape": (None, *shape), "inputs": [{}]}

    def notes_for_image_shape(self, input_shape: Sequence[int]) -> Notes:
        """For a copy that resizes images of this shape to those that the network takes."""
        shape = shape_of("input_shape", input_shape)
        inner = self.inputs.single.shape if self.inputs.single else ()
        if not (is_image_shape(shape) and is_image_shape(inner)):
            raise ValueError(
                "Only images can be resized: (height, width), with 1 or 3 channels or none. "
                f"The model takes {inner}. Received: input_shape={input_shape!r}"
            )
        notes = self.get_notes()
        notes["inputs"][0]["origin"] = None
        return {**notes, "input_shape": (None, *shape), "inner_shape": inner}


def by_input(argument: str, value: object, shapes: Shapes, default: object) -> PerInput:
    """An argument's value for each input, whether it was given for all or by name."""
    if not isinstance(value, dict):
        return arrays.map_inputs(lambda _: value, shapes)
    if not isinstance(shapes, dict) or set(value) - set(shapes):
        raise ValueError(f"The keys of `{argument}` must name inputs. Received: {list(value)}")
    return {name: value.get(name, default) for name in shapes}


def _suit(
    converters: Converter | dict[str, Converter], encoder: keras.Layer, modes: PerInput
) -> None:
    if isinstance(converters, Converter):
        converters.suit(encoder, None, is_automatic=modes == "auto")
        return
    for name, converter in converters.items():
        converter.suit(encoder, name, is_automatic=modes[name] == "auto")
