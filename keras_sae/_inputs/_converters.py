"""Between an array as the user gives it and what the network sees.

Values such as 1e9 ± 1 lose their digits in float32 before a scaler could centre them. So `adapt`
keeps such a field's mean as its float64 `origin`, and the schema takes that off each batch in NumPy
and marks the batch as `centered`. The scaler then only divides, and `restored` adds it back.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import keras
import numpy as np
from keras import layers, ops

from keras_sae._backend import structure
from keras_sae._backend.tensors import cast, to_numpy
from keras_sae._inputs._fields import Field, check_shape, column_names
from keras_sae._inputs._gaps import GapFiller
from keras_sae._inputs._notes import ArrayNotes, Feed
from keras_sae._inputs._resizing import reshaped, resized
from keras_sae._inputs._rows import Inputs, UserData
from keras_sae._inputs._scaling import Moments, ScalerLayer
from keras_sae._utils import arrays
from keras_sae._utils.arguments import Shape, Tensor
from keras_sae._utils.arrays import PerInput
from keras_sae.objective import Pair


@dataclass
class Converter:
    """Takes one array to the network's shape and units, and back.

    The array is an input, or the regression targets, or a kernel's features. Methods that take
    `centered` are told by it whether the batch came with its origins taken off.

    Attributes:
        field: What the user's array must be like.
        scaler: Built in the shape that the network takes, which differs if images are resized.
        categories: How many, if the decoder gives a score for each.
        feed: What the encoder gets: "scaled" or "raw" values, or "ids".
        mask_value: Marks a sequence's padding, which reaches the encoder as it is.
        filler: Guesses missing values, if the model takes them.
    """

    field: Field
    scaler: ScalerLayer
    categories: int | None = None
    feed: Feed = "scaled"
    mask_value: float | None = None
    filler: GapFiller | None = None

    @property
    def shape(self) -> Shape:
        """Of a row in the network."""
        return tuple(self.scaler.center.shape)

    @property
    def is_resized(self) -> bool:
        return self.shape != self.field.shape

    # What it learns from the encoder, from the training rows and from a file.

    def suit(self, encoder: keras.Layer, name: str | None, is_automatic: bool) -> None:
        """Hand a built encoder what its first layers expect of the input of this name."""
        is_opaque = name is not None and not isinstance(encoder, keras.Function)
        front = [] if is_opaque else structure.input_layers(encoder, name)
        takes_ids = any(map(structure.takes_ids, front)) or structure.takes_integers(encoder, name)
        if self.categories or takes_ids:
            self.feed = "ids"
            self.field.ids = self.categories or structure.embedded_ids(encoder, name)
        elif is_automatic and any(map(structure.takes_raw_values, front)):
            self.feed = "raw"
        masks = [layer.mask_value for layer in front if isinstance(layer, layers.Masking)]
        self.mask_value = masks[0] if masks else None

    def take_gaps(self, filler: GapFiller) -> None:
        if self.mask_value is not None or self.is_resized:
            raise ValueError("With missing=True, a model cannot mask padding or resize images.")
        self.filler = filler
        self.field.may_have_gaps = True

    def note_columns(self, data: UserData) -> None:
        """Remember the first DataFrame's names, by which later ones are put in order."""
        names = column_names(data)
        if names and len(set(names)) == len(names) and not self.field.columns:
            self.field.columns = names

    def observed(self, x: np.ndarray) -> np.ndarray:
        """Raw rows as statistics are taken of them: in the network's shape, with NaN as padding."""
        x = x.reshape(-1, *self.field.shape)
        if self.is_resized:
            x = to_numpy(self.in_network_shape(x))
        if self.mask_value is not None:
            x = np.where((x == self.mask_value).all(-1, keepdims=True), np.nan, x)
        return x

    def require_values(self, moments: Moments) -> None:
        """Nothing can be learned of a column that has only gaps."""
        if self.filler and not np.all(moments.count):
            place = int(np.argmin(moments.count))
            column = self.field.columns[place] if self.field.columns else place
            raise ValueError(f"Column {column!r} has no value in any training row. Leave it out.")

    def adapt(self, moments: Moments, is_augmented: bool = False) -> None:
        """Set the scaling, and the origin if the values need one."""
        # Only values that go straight to the scaler can have their origin taken off beforehand.
        is_changed = is_augmented or self.is_resized
        is_direct = self.feed == "scaled" and self.mask_value is None and not is_changed
        self.field.origin = self.scaler.adapt_to(moments, is_direct and moments.has_extra_digits)

    def adapt_filler(self, sample: np.ndarray, moments: Moments) -> None:
        """After `adapt`, from some raw rows and the moments of all."""
        if self.filler is None:
            return
        center = self.scaler.center.numpy() if self.field.origin is None else self.field.origin
        scale = self.scaler.scale.numpy()
        scaled = (self.observed(sample).astype(float) - center) / scale
        # A constant column's variance is a rounding error, by which nothing may be divided.
        deviation = np.where(moments.low < moments.high, moments.variance**0.5 / scale, 1)
        self.filler.adapt(scaled, (moments.mean - center) / scale, deviation)

    def get_notes(self) -> ArrayNotes:
        origin = None if self.field.origin is None else self.field.origin.tolist()
        return {
            "columns": self.field.columns,
            "origin": origin,
            "feed": self.feed,
            "mask_value": self.mask_value,
            "ids": self.field.ids,
        }

    def set_notes(self, notes: ArrayNotes) -> None:
        """A key that is missing, as for a new head's targets, takes its default."""
        origin = notes.get("origin")
        self.field.columns = notes.get("columns")
        self.field.origin = None if origin is None else np.array(origin)
        self.feed = notes.get("feed", "scaled")
        self.mask_value = notes.get("mask_value")
        self.field.ids = notes.get("ids")

    # Towards the network.

    def in_network_shape(self, x: Tensor) -> Tensor:
        """Raw values, as floats."""
        check_shape("x", tuple(x.shape), self.field.shape)
        x = reshaped(cast(x, self.scaler.compute_dtype), self.field.shape)
        return resized(x, self.shape)

    def with_hidden_cells(self, x: Tensor) -> Tensor:
        return self.filler.with_hidden_cells(self.in_network_shape(x)) if self.filler else x

    def filled(self, x: Tensor, centered: bool) -> Tensor:
        """Raw values, with a guess in each gap."""
        if self.filler is None:
            return x
        x = self.in_network_shape(x)
        guesses = self.raw(self.filler.call(self.scaled(x, centered)), centered)
        return ops.where(ops.isnan(x), ops.stop_gradient(guesses), x)

    def completed(self, target: Tensor, output: Tensor) -> Tensor:
        """A reconstruction's target, with the output itself in its gaps, where nothing is wrong."""
        if self.filler is None:
            return target
        output = reshaped(ops.stop_gradient(output), target.shape[1:])
        return ops.where(ops.isnan(target), output, target)

    def scaled(self, x: Tensor, centered: bool) -> Tensor:
        x = self.in_network_shape(x)
        return self.padded_like(self.scaler.call(x, centered=self._is_centered(centered)), x)

    def for_encoder(self, scaled: Tensor) -> Tensor:
        """Scaled values, in the form that `feed` names."""
        if self.feed == "scaled":
            return scaled
        raw = self.padded_like(self.scaler.call(scaled, reverse=True), scaled)
        if self.feed == "ids":
            return cast(ops.round(raw), "int32")
        return raw

    def pair(self, x: Tensor, output: Tensor, centered: bool) -> Pair:
        """A target and its reconstruction in scaled units, and alike where there is padding."""
        x = self.in_network_shape(x)
        if self.categories:
            return Pair(x, output, is_categorical=True)
        output = self.in_network_shape(output)
        target = self.scaler.call(x, centered=self._is_centered(centered))
        output = self.scaler.call(output, centered=self._is_centered(centered))
        return Pair(self.padded_like(target, x), self.padded_like(output, x))

    def padded_like(self, values: Tensor, x: Tensor) -> Tensor:
        """`values`, with padding wherever `x` has it."""
        if self.mask_value is None:
            return values
        is_padding = ops.all(ops.equal(x, self.mask_value), axis=-1, keepdims=True)
        return ops.where(is_padding, cast(self.mask_value, values.dtype), values)

    # Back to the user.

    def unscaled(self, decoded: Tensor, centered: bool) -> Tensor:
        """In the user's units and shape; of categories, the probabilities."""
        shape = decoded_shape(self.shape, self.categories)
        decoded = cast(reshaped(decoded, shape), self.scaler.compute_dtype)
        if self.categories:
            return keras.activations.softmax(decoded)
        raw = self.scaler.call(decoded, reverse=True, centered=self._is_centered(centered))
        return resized(raw, self.field.shape)

    def raw(self, scaled: Tensor, centered: bool) -> Tensor:
        """The inverse of `scaled`."""
        raw = self.scaler.call(scaled, reverse=True, centered=self._is_centered(centered))
        return resized(self.padded_like(raw, scaled), self.field.shape)

    def shaped_like(self, output: Tensor, x: Tensor) -> Tensor:
        """Images may come flattened, or with a channel axis of size 1, and go back so."""
        if self.categories:
            return output
        return reshaped(output, x.shape[1:])

    def restored(self, output: Tensor) -> Tensor:
        """Put back the origin that a centred batch had taken off."""
        if self.field.origin is None:
            return output
        origin = self.field.origin.reshape(output.shape[1:])
        if ops.is_tensor(output):
            origin = cast(origin, output.dtype)
        return output + origin

    def _is_centered(self, batch_is_centered: bool) -> bool:
        return batch_is_centered and self.field.origin is not None


class Converters:
    """The converter of a model's one input, or those of its several.

    What its methods take and return is likewise one value, or a dict of them by input.
    """

    def __init__(self, converters: Converter | dict[str, Converter]) -> None:
        self._converters = converters

    def __iter__(self) -> Iterator[Converter]:
        """In the order of the inputs' names, like `arrays.parts`."""
        return iter(arrays.parts(self._converters))

    @property
    def single(self) -> Converter | None:
        """The one converter, unless the inputs come in a dict."""
        return None if isinstance(self._converters, dict) else self._converters

    def map(self, function: Callable[[Converter], object]) -> PerInput:
        return arrays.map_inputs(function, self._converters)

    def apply(self, function: Callable[[Converter, Tensor], object], x: Inputs) -> Inputs:
        """Call a function with each converter and its part of `x`."""
        return arrays.map_inputs(function, self._converters, x)

    def shaped_like(self, outputs: Inputs, x: Inputs) -> Inputs:
        return arrays.map_inputs(Converter.shaped_like, self._converters, outputs, x)

    def completed(self, targets: Inputs, outputs: Inputs) -> Inputs:
        return arrays.map_inputs(Converter.completed, self._converters, targets, outputs)

    def pairs(self, targets: Inputs, outputs: Inputs, centered: bool) -> list[Pair]:
        """What the reconstruction's loss compares."""
        parts = zip(self, arrays.parts(targets), arrays.parts(outputs), strict=True)
        return [converter.pair(target, output, centered) for converter, target, output in parts]

    # Noise and adversarial steps act on one tensor, packed from all the values that can move.

    @property
    def packed_size(self) -> int:
        return sum(math.prod(converter.shape) for converter in self if converter.feed != "ids")

    def packed(self, scaled: Inputs) -> Tensor:
        """The scaled values but ids, as one tensor in which each input weighs the same."""
        if self.single and self.single.feed != "ids":
            return scaled
        movable = []
        for converter, part in zip(self, arrays.parts(scaled), strict=True):
            size = math.prod(converter.shape)
            flat = reshaped(part, (size,))
            if converter.feed != "ids":
                movable.append(flat / size**0.5)
        if not movable:
            return flat[:, :0]
        return ops.concatenate(movable, axis=1)

    def unpacked(self, x: Tensor, scaled: Inputs) -> Inputs:
        """The inverse of `packed`. Ids, and padding, are those of `scaled`."""
        if isinstance(self._converters, Converter):
            if self._converters.feed == "ids":
                return scaled
            return self._converters.padded_like(x, scaled)
        parts = dict(scaled)
        start = 0
        for name, converter in sorted(self._converters.items()):
            if converter.feed != "ids":
                size = math.prod(converter.shape)
                part = reshaped(x[:, start : start + size] * size**0.5, converter.shape)
                parts[name] = converter.padded_like(part, scaled[name])
                start += size
        return parts


def decoded_shape(shape: Shape, categories: int | None) -> Shape:
    """Of the decoder's output for a row: ids get a score for each category."""
    return (*shape, categories) if categories else tuple(shape)
