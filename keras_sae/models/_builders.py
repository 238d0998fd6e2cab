"""The papers' architectures, each returned built and compiled."""

import math
from collections.abc import Sequence
from typing import Any

import keras
from keras import layers

from keras_sae._utils.arguments import one_of, shape_of
from keras_sae.layers import GaussianKernel, TransformedTanh
from keras_sae.models._options import BuilderOptions, one_shape, row_shapes
from keras_sae.models._supervised_autoencoder import SupervisedAutoencoder


def dense_sae(
    input_shape: int | Sequence[int] | dict[str, Any],
    *,
    units: int | Sequence[int] = (512,),
    activation: Any = "relu",
    tied: bool = False,
    **options: Any,
) -> SupervisedAutoencoder:
    """A dense supervised autoencoder (Le et al. 2018), with the head on the innermost layer.

    Args:
        input_shape: The shape of one row, or a dict of the shapes of several inputs.
        units: The encoder's widths, outermost first. The decoder mirrors them.
        activation: Of every hidden layer; `"linear"` gives the linear SAE.
        tied: Whether the decoder uses the encoder's matrices, transposed.
        **options: What every builder takes. At most one of `num_classes`, `num_labels`
            (multi-label) and `num_targets` (regression); and any of `reconstruction_weight`,
            `reconstruction_loss`, `contraction`, `probes`, `l2`, `dropout`, `noise`, `scaling`,
            `labeled_share`, `learning_rate`, `augmentation`, `categories`, `task`, `terms` and
            `name`. See docs/models.md.
    """
    widths, recipe = shape_of("units", units), BuilderOptions(**options)
    shape = one_shape(input_shape, recipe) if tied else row_shapes(input_shape)
    decoder = recipe.tied_decoder() if tied else recipe.dense_decoder(widths, activation, shape)
    return recipe.assemble(
        shape, recipe.encoder(shape, recipe.dense_stack(widths, activation)), decoder
    )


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
    widths = shape_of("units", units)
    if len(widths) != 2:
        raise ValueError(f"`units` must be two widths, hidden and code. Received: units={units!r}")
    if not transformed:
        return dense_sae(input_shape, units=widths, activation="tanh", tied=tied, **options)
    recipe = BuilderOptions(**options)
    shape = one_shape(input_shape, recipe)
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
    return recipe.assemble(shape, recipe.encoder(shape, [block(code, "tanh")]), decoder)


def kernel_sae(
    input_shape: int | Sequence[int],
    *,
    centers: int = 1000,
    bandwidth: float = 1.0,
    neighbors: int = 5,
    whiten: bool = False,
    units: int | Sequence[int] | None = None,
    **options: Any,
) -> SupervisedAutoencoder:
    """Gaussian-kernel features, then a linear SAE that reconstructs them (Le et al. 2018).

    Args:
        input_shape: The shape of one row.
        centers: How many training rows become centres.
        bandwidth: A factor on the widths; see `layers.GaussianKernel`.
        neighbors: Which neighbour sets a centre's width.
        whiten: Whether to whiten the features, as the Nyström method does. False is the paper's
            form. True changes the defaults: `l2` and `learning_rate` are both 0.01.
        units: The code's width. By default a tenth of `centers`, and no fewer than the outputs.
        **options: As in `dense_sae`. `noise` and `contraction` act on the kernel features.
    """
    # Whitened features can fit any labels, so it takes a penalty to prefer a smooth fit.
    defaults = {"l2": 1e-2, "learning_rate": 1e-2} if whiten else {}
    recipe = BuilderOptions(**{**defaults, **options})
    shape = one_shape(input_shape, recipe)
    if recipe.output_activation():
        raise ValueError("Kernel features are centred, so cross-entropy cannot reconstruct them.")
    kernel = GaussianKernel(
        centers, bandwidth=bandwidth, neighbors=neighbors, whiten=whiten, name="kernel"
    )
    widths = shape_of("units", max(centers // 10, recipe.output()[1]) if units is None else units)
    decoder = recipe.dense_decoder(widths, None, (centers,))
    encoder = recipe.encoder((centers,), recipe.dense_stack(widths, None))
    return recipe.assemble(shape, encoder, decoder, kernel=kernel)


def conv_sae(
    input_shape: Sequence[int],
    *,
    filters: int | Sequence[int] = (32, 64),
    units: int | Sequence[int] = (2048, 512, 128, 32),
    kernel_size: int = 3,
    activation: Any = "relu",
    dimensions: int | None = None,
    **options: Any,
) -> SupervisedAutoencoder:
    """The deep convolutional SAE of Le et al. (2018), with a mirrored decoder.

    Args:
        input_shape: (height, width) or (height, width, channels), of any size. In one dimension,
            (steps,) or (steps, channels).
        filters: The convolutions' widths. Each is followed by max pooling, which halves each side.
        units: The widths of the dense layers after them.
        kernel_size: Of every convolution.
        activation: Of every hidden layer.
        dimensions: 1 for sequences, 2 for images. By default 2, unless a row has one axis.
        **options: As in `dense_sae`.
    """
    recipe = BuilderOptions(**options)
    shape = one_shape(input_shape, recipe)
    rank = one_of("dimensions", dimensions or min(len(shape), 2), (1, 2))
    if len(shape) not in (rank, rank + 1):
        sides = ("steps", "height, width")[rank - 1]
        raise ValueError(
            f"`input_shape` must be ({sides}) or ({sides}, channels). "
            f"Received: input_shape={input_shape!r}"
        )
    filters, widths = shape_of("filters", filters), shape_of("units", units)
    convolution, pooling, transposed = (
        getattr(layers, name.format(rank)) for name in ("Conv{}D", "MaxPool{}D", "Conv{}DTranspose")
    )
    *size, channels = (*shape, 1)[: rank + 1]
    layout = {"padding": "same", "data_format": "channels_last"}
    style = {**layout, "kernel_size": kernel_size, "kernel_regularizer": recipe.regularizer()}
    # TensorFlow has no second gradient of max pooling in 16 bits under XLA.
    precision = {"dtype": keras.config.dtype_policy().variable_dtype} if recipe.contraction else {}
    down: list[keras.Layer] = [layers.Reshape((*size, channels))]
    up: list[keras.Layer] = [layers.Reshape(shape)]
    for depth, count in enumerate(filters):
        down += [
            convolution(count, activation=activation, **style),
            pooling(2, **layout, **precision),
        ]
        last = activation if depth else recipe.output_activation()
        mirror = [transposed(channels, strides=2, activation=last, **style)]
        if any(side % 2 for side in size):
            crop = [(0, side % 2) for side in size]
            mirror.append(
                layers.Cropping2D(crop, "channels_last") if rank == 2 else layers.Cropping1D(*crop)
            )
        up = mirror + up
        size, channels = [math.ceil(side / 2) for side in size], count
    down += [layers.Flatten(data_format="channels_last"), *recipe.dropouts()]
    dense_up = [recipe.dense(n, activation) for n in (*widths[-2::-1], math.prod(size) * channels)]
    decoder = keras.Sequential([*dense_up, layers.Reshape((*size, channels)), *up], name="decoder")
    encoder = recipe.encoder(shape, down + recipe.dense_stack(widths, activation), flatten=False)
    return recipe.assemble(shape, encoder, decoder)
