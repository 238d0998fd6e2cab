"""Our own recipe for few labels."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import keras
from keras import layers

from keras_sae._utils.arguments import Shape, Tensor, shape_of
from keras_sae.layers import PrincipalComponents, RandomWarp
from keras_sae.models import _own_encoders
from keras_sae.models._consistent_autoencoder import ConsistentAutoencoder
from keras_sae.models._options import BuilderOptions, one_shape, row_shapes
from keras_sae.models._supervised_autoencoder import SupervisedAutoencoder


def semi_supervised_sae(
    input_shape: int | Sequence[int] | dict[str, Any],
    *,
    encoder: keras.Layer | str | None = None,
    decoder: keras.Layer | None = None,
    units: int | Sequence[int] | None = None,
    components: int | None = 100,
    adversarial: float = 1.0,
    radius: float = 0.25,
    neighbor_noise: float = 1.2,
    entropy: float | None = None,
    balance: float = 1.0,
    class_shares: str = "auto",
    anneal: bool = True,
    **options: Any,
) -> SupervisedAutoencoder:
    """Our best model for few labels: unlabeled rows train its prediction, not only its code.

    Beside the two losses of an SAE, it has three over all rows: consistency under noise and
    virtual adversarial training (Miyato et al. 2018), entropy minimisation (Grandvalet and Bengio
    2004), and class balance. Its `fit` takes batches of up to 256 rows by default.

    Args:
        input_shape: The shape of one row, or a dict of the shapes of several inputs.
        encoder: From scaled rows of that shape to codes. By default, dense GELU layers with layer
            normalisation. `"conv"` is a small convolutional network for images, and makes
            `layers.RandomWarp()` the default `augmentation`.
        decoder: From the encoder's codes back to scaled rows. By default, two dense layers.
        units: The widths of the encoder's dense layers: by default (512, 256), or 192 in `"conv"`.
        components: The default encoder first projects wider rows on so many principal axes.
        adversarial: The weight of the consistency term.
        radius: The adversarial step, as a share of the usual distance between neighbouring rows.
        neighbor_noise: The strength of the `layers.NeighborNoise` that comes before that step.
            Rows of fewer than 48 features get none.
        entropy: The weight of the predictions' entropy: by default 0.3, or 0.5 with `"conv"`.
            Classification only.
        balance: The weight of the term that keeps the predicted classes at their shares.
            Classification only.
        class_shares: `"labels"` takes those shares from the labels. `"auto"` does so too, unless
            a `fit` on arrays finds the labels too few, or unlike the other rows; it then
            estimates the shares.
        anneal: Whether each `fit` lowers the learning rate to zero over the second half of its
            epochs. It never does under a schedule, or a Keras callback that sets the rate.
        **options: As in `dense_sae`.
    """
    shape, recipe = row_shapes(input_shape), BuilderOptions(**{"learning_rate": 5e-3, **options})
    is_conv = isinstance(encoder, str) and encoder == "conv"
    widths = shape_of("units", (192 if is_conv else (512, 256)) if units is None else units)
    if is_conv:
        body = _conv_encoder(recipe, one_shape(input_shape, recipe), widths)
        encoder = recipe.encoder(shape, body, flatten=False)
        if recipe.augmentation is None:
            recipe = replace(recipe, augmentation=RandomWarp())
    elif encoder is None:
        is_plain = not (isinstance(shape, dict) or recipe.categories)
        features = math.prod(shape) if is_plain else 0
        body = _default_encoder(recipe, features, widths, components)
        encoder = recipe.encoder(shape, body)
    else:
        encoder, recipe = _own_encoders.taken_in(encoder, recipe, shape, decoder is None)
    if decoder is None:
        hidden = [layers.Flatten(data_format="channels_last"), recipe.dense(64, None)]
        decoder = recipe.decoder(hidden, shape, always_reshapes=True)
    elif not isinstance(decoder, keras.Layer):
        raise ValueError(f"`decoder` must be a Keras layer or model. Received: {decoder!r}")
    kind = partial(
        ConsistentAutoencoder,
        adversarial=adversarial,
        radius=radius,
        neighbor_noise=neighbor_noise,
        entropy=(0.5 if is_conv else 0.3) if entropy is None else entropy,
        balance=balance,
        class_shares=class_shares,
        anneal=anneal,
    )
    return recipe.assemble(shape, encoder, decoder, kind=kind)


@keras.saving.register_keras_serializable(package="keras_sae")
def gelu(x: Tensor) -> Tensor:
    """TensorFlow's own goes through erfc, which ONNX lacks."""
    return 0.5 * x * (1 + keras.ops.erf(x * 0.5**0.5))


def _default_encoder(
    recipe: BuilderOptions, features: int, widths: Sequence[int], components: int | None
) -> list[keras.Layer]:
    projection = None if components is None else PrincipalComponents(components)
    body = [projection] if projection and features > projection.units else []
    for depth, width in enumerate(widths):
        body += recipe.dropouts() if depth else []
        body += [recipe.dense(width, None), layers.LayerNormalization(), layers.Activation(gelu)]
    return body


def _conv_encoder(recipe: BuilderOptions, shape: Shape, widths: Sequence[int]) -> list[keras.Layer]:
    """Strided convolutions, until no side is longer than 4. On a CPU, pooling is far slower."""
    if len(shape) not in (2, 3):
        raise ValueError(
            "encoder='conv' takes images: (height, width) or (height, width, channels). "
            f"Received: input_shape={shape}"
        )
    style = {"strides": 2, "padding": "same", "data_format": "channels_last", "activation": "relu"}
    body = [layers.Reshape((*shape, 1)[:3])]
    for depth in range(max(2, math.ceil(math.log2(max(shape[:2]) / 4)))):
        body.append(layers.Conv2D(min(24 * 2**depth, 192), 3 if depth else 5, **style))
    body.append(layers.Flatten(data_format="channels_last"))
    for width in widths:
        body += [*recipe.dropouts(), recipe.dense(width, None)]
        body += [layers.LayerNormalization(), layers.ReLU()]
    return body
