"""Between an array as the user gives it and what the network sees: one `Port` for each."""

import math
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
from keras import layers, ops

from keras_sae._backend import structure
from keras_sae._backend.tensors import cast
from keras_sae._inputs import CENTERED, Field, check_shape
from keras_sae._utils import arrays
from keras_sae._utils.arguments import Shape, Tensor
from keras_sae.models._scaler import Scaler


@dataclass
class Port:
    """An input, or the regression targets, or a kernel's features.

    Attributes:
        field: What the user's array must be like.
        scaler: Built in the shape that the network takes, which differs if images are resized.
        categories: How many, if the decoder gives a score for each.
        feed: What the encoder gets: "scaled" or "raw" values, or "ids".
        mask_value: Marks a sequence's padding, which reaches the encoder as it is.
    """

    field: Field
    scaler: Scaler
    categories: int | None = None
    feed: str = "scaled"
    mask_value: float | None = None

    @property
    def shape(self) -> Shape:
        return tuple(self.scaler.center.shape)

    @property
    def decoded_shape(self) -> Shape:
        return (*self.shape, self.categories) if self.categories else self.shape

    def suit(self, encoder: keras.Layer, name: str | None, is_automatic: bool) -> None:
        """Hand a built encoder what its first layers expect."""
        is_opaque = name is not None and not isinstance(encoder, keras.Function)
        front = [] if is_opaque else structure.front(encoder, name)
        if self.categories or any(map(structure.takes_ids, front)):
            self.feed = "ids"
            self.field.ids = self.categories or structure.embedded_ids(encoder, name)
        elif is_automatic and any(map(structure.takes_raw_values, front)):
            self.feed = "raw"
        masks = [layer.mask_value for layer in front if isinstance(layer, layers.Masking)]
        self.mask_value = masks[0] if masks else None

    def fitted(self, x: Tensor) -> Tensor:
        """Raw values, in the network's shape."""
        check_shape("x", tuple(x.shape), self.field.shape)
        x = _reshaped(cast(x, self.scaler.compute_dtype), self.field.shape)
        return _resized(x, self.shape)

    def scaled(self, x: Tensor, centered: bool = False) -> Tensor:
        x = self.fitted(x)
        return self.padded_like(self.scaler.call(x, centered=self._is_centered(centered)), x)

    def fed(self, scaled: Tensor) -> Tensor:
        if self.feed == "scaled":
            return scaled
        raw = self.padded_like(self.scaler.call(scaled, reverse=True), scaled)
        return cast(ops.round(raw), "int32") if self.feed == "ids" else raw

    def unscaled(self, decoded: Tensor, centered: bool = False) -> Tensor:
        """In the user's units and shape; of categories, the probabilities."""
        decoded = cast(_reshaped(decoded, self.decoded_shape), self.scaler.compute_dtype)
        if self.categories:
            return keras.activations.softmax(decoded)
        raw = self.scaler.call(decoded, reverse=True, centered=self._is_centered(centered))
        return _resized(raw, self.field.shape)

    def pair(self, x: Tensor, output: Tensor, centered: bool) -> tuple[Tensor, Tensor]:
        """A target and its reconstruction in scaled units, and alike where there is padding."""
        x = self.fitted(x)
        if self.categories:
            return x, output
        options = {"centered": self._is_centered(centered)}
        target, output = (self.scaler.call(part, **options) for part in (x, self.fitted(output)))
        return self.padded_like(target, x), self.padded_like(output, x)

    def padded_like(self, values: Tensor, x: Tensor) -> Tensor:
        if self.mask_value is None:
            return values
        is_padding = ops.all(ops.equal(x, self.mask_value), axis=-1, keepdims=True)
        return ops.where(is_padding, cast(self.mask_value, values.dtype), values)

    def restored(self, output: Tensor) -> Tensor:
        """Put back the origin that a centred batch had taken off."""
        origin = self.field.origin
        if origin is None:
            return output
        origin = origin.reshape(output.shape[1:])
        return output + (cast(origin, output.dtype) if ops.is_tensor(output) else origin)

    def shaped_like(self, output: Tensor, x: Tensor) -> Tensor:
        """Images may come flattened, or with a channel axis of size 1, and go back so."""
        return output if self.categories else _reshaped(output, x.shape[1:])

    def get_notes(self) -> dict[str, Any]:
        origin = None if self.field.origin is None else self.field.origin.tolist()
        taken = {"feed": self.feed, "mask_value": self.mask_value, "ids": self.field.ids}
        return {"columns": self.field.columns, "origin": origin, **taken}

    def set_notes(self, notes: dict[str, Any]) -> None:
        """A file of format 1 has none, and its encoder was trained on scaled values."""
        self.feed, self.mask_value = notes.get("feed", "scaled"), notes.get("mask_value")
        self.field.ids, self.field.columns = notes.get("ids"), notes.get("columns")
        self.field.origin = None if notes.get("origin") is None else np.array(notes["origin"])

    def _is_centered(self, batch_is_centered: bool) -> bool:
        return batch_is_centered and self.field.origin is not None


def by_input(argument: str, value: Any, inputs: Any, default: Any) -> Any:
    """An argument's value for each input, whether it was given for all or by name."""
    if not isinstance(value, dict):
        return arrays.each(lambda _: value, inputs)
    if not isinstance(inputs, dict) or set(value) - set(inputs):
        raise ValueError(f"The keys of `{argument}` must name inputs. Received: {list(value)}")
    return {name: value.get(name, default) for name in inputs}


def opened(inputs: Any) -> tuple[Any, bool]:
    """A batch's inputs, and whether their origins are already taken off."""
    centered = isinstance(inputs, dict) and CENTERED in inputs
    return inputs[CENTERED] if centered else inputs, centered


def split_augmentation(encoder: keras.Layer, augmentation: Any) -> tuple[keras.Layer, Any]:
    """Leading random layers that need raw pixels go before the scaling, which the rest wants."""

    def is_random(part: keras.Layer) -> bool:
        kinds = (type(leaf) for leaf in structure.leaves(part))
        return all(
            k.__name__.startswith("Rand") and k.__module__.startswith("keras.") for k in kinds
        )

    parts = encoder.layers if isinstance(encoder, keras.Sequential) else []
    count = next((index for index, part in enumerate(parts) if not is_random(part)), 0)
    if not any(
        structure.takes_raw_values(p) for part in parts[:count] for p in structure.within(part)
    ):
        return encoder, augmentation
    # Files find an inner model's weights by its place among those of its class.
    places = [
        keras.Sequential([layers.Identity()])
        for part in parts[:count]
        if isinstance(part, keras.Sequential)
    ]
    moved = keras.Sequential([*filter(None, [augmentation]), *parts[:count]])
    return keras.Sequential([*places, *parts[count:]], name=encoder.name), moved


def augmented(ports: Any, augmentation: keras.Layer, x: Any) -> Any:
    def shaped(port: Port, part: Tensor, shape: Shape) -> Tensor:
        return _reshaped(cast(part, port.scaler.compute_dtype), shape)

    x = arrays.each(shaped, ports, x, augmented_shapes(ports, augmentation))
    return augmentation(x, training=True)


def build_augmentation(ports: Any, augmentation: keras.Layer) -> None:
    shapes = augmented_shapes(ports, augmentation)
    found = augmentation(arrays.each(lambda shape: keras.KerasTensor((None, *shape)), shapes))
    if (found := arrays.each(lambda output: tuple(output.shape[1:]), found)) != shapes:
        raise ValueError(f"`augmentation` must keep the rows' shape, {shapes}. Received: {found}")


def augmented_shapes(ports: Any, augmentation: keras.Layer) -> Any:
    if isinstance(augmentation, keras.Function):
        return arrays.each(lambda tensor: tuple(tensor.shape[1:]), augmentation.input)
    return arrays.each(lambda port: augmented_shape(port.field.shape, augmentation), ports)


def augmented_shape(shape: Shape, augmentation: keras.Layer) -> Shape:
    """Keras's image layers would take a batch of grey images for one image of many channels."""
    for_images = any(hasattr(p, "bounding_box_format") for p in structure.within(augmentation))
    return (*shape, 1) if for_images and len(shape) == 2 else shape


def packed_size(ports: Any) -> int:
    return sum(math.prod(port.shape) for port in arrays.parts(ports) if port.feed != "ids")


def packed(ports: Any, scaled: Any) -> Tensor:
    """The scaled values that can move, as one tensor in which each input weighs the same."""
    if isinstance(ports, Port) and ports.feed != "ids":
        return scaled
    pairs = list(zip(arrays.parts(ports), arrays.parts(scaled), strict=True))
    flat = [_reshaped(part, (math.prod(port.shape),)) for port, part in pairs]
    kept = [f / f.shape[1] ** 0.5 for (p, _), f in zip(pairs, flat, strict=True) if p.feed != "ids"]
    return ops.concatenate(kept, axis=1) if kept else flat[0][:, :0]


def unpacked(ports: Any, x: Tensor, scaled: Any) -> Any:
    """The inverse of `packed`. Ids, and padding, are those of `scaled`."""
    if isinstance(ports, Port):
        return scaled if ports.feed == "ids" else ports.padded_like(x, scaled)
    parts, start = dict(scaled), 0
    for name, port in sorted(ports.items()):
        if port.feed != "ids":
            size = math.prod(port.shape)
            part = _reshaped(x[:, start : (start := start + size)] * size**0.5, port.shape)
            parts[name] = port.padded_like(part, scaled[name])
    return parts


def _reshaped(x: Tensor, row_shape: Shape) -> Tensor:
    return x if tuple(x.shape[1:]) == tuple(row_shape) else ops.reshape(x, (-1, *row_shape))


def _resized(images: Tensor, shape: Shape) -> Tensor:
    if tuple(images.shape[1:]) == tuple(shape):
        return images
    layout, channels = {"data_format": "channels_last"}, (*shape, 1)[2]
    images = _reshaped(images, (*images.shape[1:], 1)[:3])
    if images.shape[3] != channels:
        to_grey = channels == 1
        images = (
            ops.image.rgb_to_grayscale(images, **layout) if to_grey else ops.repeat(images, 3, 3)
        )
    # As two products, which every backend and export format can run and differentiate.
    down, across = (_interpolation(images.shape[i + 1], shape[i], images.dtype) for i in (0, 1))
    images = ops.einsum("nhwc,hy->nywc", images, down)
    return _reshaped(ops.einsum("nywc,wx->nyxc", images, across), shape)


def _interpolation(old: int, new: int, dtype: Any) -> Tensor:
    """Linear, and wide enough when shrinking that no pixel is missed."""
    distances = np.abs(np.arange(old)[:, None] + 0.5 - (np.arange(new) + 0.5) * old / new)
    weights = np.maximum(1 - distances / max(1, old / new), 0)
    return cast(weights / weights.sum(0), dtype)
