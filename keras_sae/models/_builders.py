"""The papers' architectures, each returned built and compiled."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import keras
from keras import layers

from keras_sae._arguments import Shape, non_negative, positive_int
from keras_sae.layers import ContractivePenalty, GaussianKernel, TiedDecoder, TransformedTanh
from keras_sae.models._supervised_autoencoder import SupervisedAutoencoder

_HEADS = {
    "num_classes": ("classification", "softmax"),
    "num_labels": ("multilabel", "sigmoid"),
    "num_targets": ("regression", None),
}


def dense_sae(
    input_shape: int | Sequence[int],
    *,
    units: int | Sequence[int] = (512,),
    activation: Any = "relu",
    tied: bool = False,
    **options: Any,
) -> SupervisedAutoencoder:
    """A dense supervised autoencoder (Le et al. 2018), with the head on the innermost layer.

    Args:
        input_shape: The shape of one row.
        units: The encoder's widths, outermost first. The decoder mirrors them.
        activation: Of every hidden layer; `"linear"` gives the linear SAE.
        tied: Whether the decoder uses the encoder's matrices, transposed.
        **options: What every builder takes. Exactly one of `num_classes`, `num_labels`
            (multi-label) and `num_targets` (regression); and any of `reconstruction_weight`,
            `reconstruction_loss`, `contraction`, `probes`, `l2`, `dropout`, `noise`, `scaling`,
            `labeled_share`, `learning_rate` and `name`. See docs/models.md.
    """
    shape, widths, recipe = _shape(input_shape), _widths("units", units), BuilderOptions(**options)
    decoder = recipe.tied_decoder() if tied else recipe.dense_decoder(widths, activation, shape)
    return recipe.assemble(shape, recipe.dense_stack(widths, activation), decoder)


def two_layer_sae(
    input_shape: int | Sequence[int],
    *,
    units: Sequence[int] = (500, 100),
    transformed: bool = True,
    tied: bool = True,
    **options: Any,
) -> SupervisedAutoencoder:
    """The two-layer tanh encoder of Schulz et al. (2013), with a head and a decoder.

    Args:
        input_shape: The shape of one row.
        units: The hidden width and the code's.
        transformed: Whether the hidden units are linearly transformed, with a shortcut past them.
        tied: Whether the decoder uses the encoder's matrices, transposed.
        **options: As in `dense_sae`. `contraction` gives the two-layer contractive encoding.
    """
    widths = _widths("units", units)
    if len(widths) != 2:
        raise ValueError(f"`units` must be two widths, hidden and code. Received: units={units!r}")
    if not transformed:
        return dense_sae(input_shape, units=widths, activation="tanh", tied=tied, **options)
    shape, recipe = _shape(input_shape), BuilderOptions(**options)
    hidden, code = widths

    def block(units: int, activation: Any) -> TransformedTanh:
        return TransformedTanh(
            hidden, units, activation=activation, kernel_regularizer=recipe.regularizer()
        )

    if tied:
        decoder = recipe.tied_decoder()
    else:
        output = block(math.prod(shape), recipe.output_activation())
        decoder = keras.Sequential([output, layers.Reshape(shape)], name="decoder")
    return recipe.assemble(shape, [block(code, "tanh")], decoder)


def kernel_sae(
    input_shape: int | Sequence[int],
    *,
    centers: int = 1000,
    bandwidth: float = 1.0,
    neighbors: int = 5,
    units: int | Sequence[int] | None = None,
    **options: Any,
) -> SupervisedAutoencoder:
    """Gaussian-kernel features, then a linear SAE that reconstructs them (Le et al. 2018).

    Args:
        input_shape: The shape of one row.
        centers: How many training rows become centres.
        bandwidth: A factor on the widths; see `layers.GaussianKernel`.
        neighbors: Which neighbour sets a centre's width.
        units: The code's width. By default a tenth of `centers`, and no fewer than the outputs.
        **options: As in `dense_sae`. `noise` and `contraction` act on the kernel features.
    """
    shape, recipe = _shape(input_shape), BuilderOptions(**options)
    if recipe.output_activation():
        raise ValueError("Kernel features are centred, so cross-entropy cannot reconstruct them.")
    kernel = GaussianKernel(centers, bandwidth=bandwidth, neighbors=neighbors, name="kernel")
    widths = _widths("units", max(centers // 10, recipe.output()[1]) if units is None else units)
    decoder = recipe.dense_decoder(widths, None, (centers,))
    return recipe.assemble(shape, recipe.dense_stack(widths, None), decoder, kernel=kernel)


def conv_sae(
    input_shape: Sequence[int],
    *,
    filters: int | Sequence[int] = (32, 64),
    units: int | Sequence[int] = (2048, 512, 128, 32),
    kernel_size: int = 3,
    activation: Any = "relu",
    **options: Any,
) -> SupervisedAutoencoder:
    """The deep convolutional SAE of Le et al. (2018), with a mirrored decoder.

    Args:
        input_shape: (height, width) or (height, width, channels), of any size.
        filters: The convolutions' widths. Each is followed by 2 × 2 max pooling.
        units: The widths of the dense layers after them.
        kernel_size: Of every convolution.
        activation: Of every hidden layer.
        **options: As in `dense_sae`.
    """
    shape, recipe = _shape(input_shape), BuilderOptions(**options)
    if len(shape) not in (2, 3):
        raise ValueError(
            "`input_shape` must be (height, width) or (height, width, channels). "
            f"Received: input_shape={input_shape!r}"
        )
    filters, widths = _widths("filters", filters), _widths("units", units)
    image = (*shape, 1)[:3]
    layout = {"padding": "same", "data_format": "channels_last"}
    style = {**layout, "kernel_size": kernel_size, "kernel_regularizer": recipe.regularizer()}
    down: list[keras.Layer] = [layers.Reshape(image)]
    up: list[keras.Layer] = [layers.Reshape(shape)]
    height, width, channels = image
    for depth, count in enumerate(filters):
        down += [layers.Conv2D(count, activation=activation, **style), layers.MaxPool2D(2, **layout)]
        last = activation if depth else recipe.output_activation()
        mirror = [layers.Conv2DTranspose(channels, strides=2, activation=last, **style)]
        if height % 2 or width % 2:
            crop = ((0, height % 2), (0, width % 2))
            mirror.append(layers.Cropping2D(crop, data_format="channels_last"))
        up = mirror + up
        height, width, channels = math.ceil(height / 2), math.ceil(width / 2), count
    down += [layers.Flatten(data_format="channels_last"), *recipe.dropouts()]
    dense_up = [recipe.dense(n, activation) for n in (*widths[-2::-1], height * width * channels)]
    up = [*dense_up, layers.Reshape((height, width, channels)), *up]
    body = down + recipe.dense_stack(widths, activation)
    return recipe.assemble(shape, body, keras.Sequential(up, name="decoder"), flatten=False)


@dataclass(frozen=True, kw_only=True)
class BuilderOptions:
    """The options that all builders share, and the pieces they make from them."""

    num_classes: int | None = None
    num_labels: int | None = None
    num_targets: int | None = None
    reconstruction_weight: float = 1.0
    reconstruction_loss: Any = "mse"
    contraction: float = 0.0
    probes: int | None = 1
    l2: float = 0.0
    dropout: float = 0.0
    noise: float = 0.0
    scaling: str | None = "auto"
    labeled_share: float = 0.25
    learning_rate: Any = 1e-3
    name: str | None = None

    def __post_init__(self) -> None:
        for name in ("contraction", "l2", "noise"):
            non_negative(name, getattr(self, name))
        non_negative("dropout", self.dropout, below=1)
        if self.output_activation() and self.scaling not in ("auto", "range", None):
            raise ValueError("A cross-entropy reconstruction needs scaling='range' or None.")

    def output(self) -> tuple[str, int]:
        given = [name for name in _HEADS if getattr(self, name) is not None]
        if len(given) != 1:
            raise ValueError(f"Give exactly one of {list(_HEADS)}. Received: {given}")
        if self.num_classes == 1:
            raise ValueError("`num_classes` must be at least 2; a binary task has two classes.")
        return given[0], positive_int(given[0], getattr(self, given[0]))

    def output_activation(self) -> str | None:
        loss = keras.losses.get(self.reconstruction_loss)
        is_cross_entropy = isinstance(loss, keras.losses.BinaryCrossentropy)
        return "sigmoid" if is_cross_entropy or loss is keras.losses.binary_crossentropy else None

    def regularizer(self) -> keras.regularizers.Regularizer | None:
        return keras.regularizers.L2(self.l2) if self.l2 else None

    def dropouts(self) -> list[keras.Layer]:
        return [layers.Dropout(self.dropout)] if self.dropout else []

    def dense(self, units: int, activation: Any, **kwargs: Any) -> layers.Dense:
        return layers.Dense(units, activation, kernel_regularizer=self.regularizer(), **kwargs)

    def dense_stack(self, widths: Sequence[int], activation: Any) -> list[keras.Layer]:
        stack = [self.dense(widths[0], activation)]
        for width in widths[1:]:
            stack += [*self.dropouts(), self.dense(width, activation)]
        return stack

    def dense_decoder(self, widths: Sequence[int], activation: Any, shape: Shape) -> keras.Layer:
        hidden = [self.dense(width, activation) for width in widths[-2::-1]]
        output = self.dense(math.prod(shape), self.output_activation())
        reshape = [layers.Reshape(shape)] if len(shape) > 1 else []
        return keras.Sequential([*hidden, output, *reshape], name="decoder")

    def tied_decoder(self) -> TiedDecoder:
        return TiedDecoder(activation=self.output_activation(), name="decoder")

    def head(self) -> keras.Layer:
        argument, outputs = self.output()
        precision = keras.config.dtype_policy().variable_dtype
        output = self.dense(outputs, _HEADS[argument][1], dtype=precision)
        return keras.Sequential([*self.dropouts(), output], name="head")

    def assemble(
        self,
        shape: Shape,
        body: list[keras.Layer],
        decoder: keras.Layer,
        *,
        kernel: GaussianKernel | None = None,
        flatten: bool = True,
    ) -> SupervisedAutoencoder:
        features = kernel.units if kernel else math.prod(shape)
        front = [layers.GaussianNoise(self.noise)] if self.noise else []
        if flatten and not kernel and len(shape) > 1:
            front.append(layers.Flatten(data_format="channels_last"))
        # Wrapped at strength 0 too, so that weights move between models that differ only in it.
        penalized = ContractivePenalty(
            body[0] if len(body) == 1 else keras.Sequential(body),
            self.contraction / features,
            probes=self.probes,
            name="contraction",
        )
        needs_range = self.output_activation() and self.scaling
        model = SupervisedAutoencoder(
            keras.Sequential([*front, penalized], name="encoder"),
            self.head(),
            decoder,
            task=_HEADS[self.output()[0]][0],
            scaling="range" if needs_range else self.scaling,
            kernel=kernel,
            reconstruction_weight=self.reconstruction_weight,
            reconstruction_loss=self.reconstruction_loss,
            labeled_share=self.labeled_share,
            name=self.name,
        )
        model.build((None, *shape))
        model.compile(keras.optimizers.Adam(self.learning_rate))
        return model


def _widths(name: str, value: Any) -> tuple[int, ...]:
    widths = tuple(value) if hasattr(value, "__iter__") else (value,)
    if not widths:
        raise ValueError(f"`{name}` must not be empty.")
    return tuple(positive_int(name, width) for width in widths)


def _shape(input_shape: Any) -> Shape:
    return _widths("input_shape", input_shape)
