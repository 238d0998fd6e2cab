"""The papers' architectures, and one for series, each returned built and compiled."""

import math
from collections.abc import Sequence
from typing import Any

import keras
from keras import layers

from keras_sae._utils.arguments import Activation, one_of, shape_of
from keras_sae.layers import GaussianKernel, TransformedTanh
from keras_sae.models import _assembly, _series
from keras_sae.models._convolutions import mirrored_convolutions
from keras_sae.models._options import BuilderOptions, InputShape, one_shape, row_shapes
from keras_sae.models._supervised_autoencoder import SupervisedAutoencoder

# Whitened features can fit any labels, so it takes a penalty to prefer a smooth fit.
_WHITENED_DEFAULTS = {"l2": 1e-2, "learning_rate": 1e-2}
_CENTERS_A_UNIT = 10  # of a kernel model's default code


def dense_sae(
    input_shape: InputShape,
    *,
    units: int | Sequence[int] = (512,),
    activation: Activation = "relu",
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
            `labeled_share`, `learning_rate`, `augmentation`, `categories`, `missing`, `task`,
            `terms` and `name`. See docs/models.md.
    """
    widths = shape_of("units", units)
    recipe = BuilderOptions(**options)
    decoder: _assembly.Decoder
    if tied:
        shapes = one_shape(input_shape, recipe)
        decoder = _assembly.tied_decoder(recipe)
    else:
        shapes = row_shapes(input_shape)
        decoder = _assembly.dense_decoder(recipe, widths, activation, shapes)
    encoder = _assembly.encoder(recipe, shapes, recipe.dense_stack(widths, activation))
    return _assembly.assemble(recipe, shapes, encoder, decoder)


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
    if tied:
        decoder = _assembly.tied_decoder(recipe)
    else:
        output = _transformed_block(recipe, hidden, math.prod(shape), recipe.output_activation())
        decoder = keras.Sequential([output, layers.Reshape(shape)], name="decoder")
    encoder = _assembly.encoder(recipe, shape, [_transformed_block(recipe, hidden, code, "tanh")])
    return _assembly.assemble(recipe, shape, encoder, decoder)


def kernel_sae(
    input_shape: int | Sequence[int],
    *,
    centers: int = 1000,
    bandwidth: float = 1.0,
    neighbors: int = 5,
    whiten: bool = False,
    centers_are_rows: bool = False,
    units: int | Sequence[int] | None = None,
    **options: Any,
) -> SupervisedAutoencoder:
    """Gaussian-kernel features, then a linear SAE that reconstructs them (Le et al. 2018).

    Args:
        input_shape: The shape of one row.
        centers: How many centres. They are drawn near the training rows.
        bandwidth: A factor on the widths; see `layers.GaussianKernel`.
        neighbors: Which neighbour sets a centre's width.
        whiten: Whether to whiten the features, as the Nyström method does. False is the paper's
            form. True changes the defaults: `l2` and `learning_rate` are both 0.01.
        centers_are_rows: Whether the centres are training rows themselves. True is the paper's
            form, and puts those rows into every saved file.
        units: The code's width. By default a tenth of `centers`, and no fewer than the outputs.
        **options: As in `dense_sae`. `noise` and `contraction` act on the kernel features.
    """
    if whiten:
        options = _WHITENED_DEFAULTS | options
    recipe = BuilderOptions(**options)
    shape = one_shape(input_shape, recipe)
    if recipe.output_activation():
        raise ValueError("Kernel features are centred, so cross-entropy cannot reconstruct them.")
    kernel = GaussianKernel(
        centers,
        bandwidth=bandwidth,
        neighbors=neighbors,
        whiten=whiten,
        centers_are_rows=centers_are_rows,
        name="kernel",
    )
    if units is None:
        _, output_width = recipe.output()
        units = max(centers // _CENTERS_A_UNIT, output_width)
    widths = shape_of("units", units)
    decoder = _assembly.dense_decoder(recipe, widths, None, (centers,))
    encoder = _assembly.encoder(recipe, (centers,), recipe.dense_stack(widths, None))
    return _assembly.assemble(recipe, shape, encoder, decoder, kernel=kernel)


def conv_sae(
    input_shape: Sequence[int],
    *,
    filters: int | Sequence[int] = (32, 64),
    units: int | Sequence[int] = (2048, 512, 128, 32),
    kernel_size: int = 3,
    activation: Activation = "relu",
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
        sides = "steps" if rank == 1 else "height, width"
        raise ValueError(
            f"`input_shape` must be ({sides}) or ({sides}, channels). "
            f"Received: input_shape={input_shape!r}"
        )
    filters = shape_of("filters", filters)
    widths = shape_of("units", units)
    down, up, inner_shape = mirrored_convolutions(
        recipe, shape, rank, filters, kernel_size, activation
    )
    down += [layers.Flatten(data_format="channels_last"), *recipe.dropouts()]
    up_widths = [*reversed(widths[:-1]), math.prod(inner_shape)]
    dense_up = [recipe.dense(width, activation) for width in up_widths]
    decoder = keras.Sequential([*dense_up, layers.Reshape(inner_shape), *up], name="decoder")
    down += recipe.dense_stack(widths, activation)
    encoder = _assembly.encoder(recipe, shape, down, flatten=False)
    return _assembly.assemble(recipe, shape, encoder, decoder)


def series_sae(input_shape: int | Sequence[int], **options: Any) -> SupervisedAutoencoder:
    """The network of the zoo's `series_conv1d`, untrained. All channels share its convolutions.

    Args:
        input_shape: (steps, channels) or (steps,). `with_input_shape` can change it later.
        **options: As in `dense_sae`, but for `noise` and `contraction`.
    """
    options.setdefault("scaling", "pooled")
    recipe = BuilderOptions(**options)
    if recipe.noise or recipe.contraction or recipe.output_activation():
        raise ValueError("`series_sae` takes no `noise`, `contraction` or cross-entropy.")
    shape = one_shape(input_shape, recipe)
    encoder = _series.encoder(shape)
    decoder = _series.decoder(shape, encoder.output.shape[1])
    return _assembly.assemble(recipe, shape, encoder, decoder)


def _transformed_block(
    recipe: BuilderOptions, hidden: int, units: int, activation: Activation
) -> TransformedTanh:
    regularizer = recipe.regularizer()
    return TransformedTanh(hidden, units, activation=activation, kernel_regularizer=regularizer)
