"""The papers' architectures, each returned built and compiled."""

import math
from collections.abc import Sequence
from typing import Any

import keras
from keras import layers

from keras_sae._arguments import Shape, positive_int
from keras_sae.layers import GaussianKernel, TransformedTanh
from keras_sae.models._options import BuilderOptions
from keras_sae.models._supervised_autoencoder import SupervisedAutoencoder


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
        down += [
            layers.Conv2D(count, activation=activation, **style),
            layers.MaxPool2D(2, **layout),
        ]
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


def _widths(name: str, value: Any) -> tuple[int, ...]:
    widths = tuple(value) if hasattr(value, "__iter__") else (value,)
    if not widths:
        raise ValueError(f"`{name}` must not be empty.")
    return tuple(positive_int(name, width) for width in widths)


def _shape(input_shape: Any) -> Shape:
    return _widths("input_shape", input_shape)
