"""Our own recipe for few labels."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import keras
from keras import layers

from keras_sae._inputs import Shapes
from keras_sae._utils.arguments import shape_of
from keras_sae.layers import RandomTimeWarp, RandomWarp
from keras_sae.models import _assembly, _backbones, _encoders, _own_encoders
from keras_sae.models._consistent_autoencoder import ConsistentAutoencoder
from keras_sae.models._options import BuilderOptions, InputShape, one_shape, row_shapes
from keras_sae.models._supervised_autoencoder import SupervisedAutoencoder

# The defaults. docs/semi_supervised.md has what they score.
_LEARNING_RATE = 5e-3
_DENSE_UNITS = (512, 256)
_DENSE_ENTROPY = 0.3
_CONV_UNITS = 192
_CONV_ENTROPY = 0.5
_DECODER_UNITS = 64
_LINEAR = 100.0


def semi_supervised_sae(
    input_shape: InputShape,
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
    linear: float | None = None,
    mask_value: float | None = None,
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
        radius: The adversarial step, as a fraction of the usual distance between neighbouring rows.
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
    shapes = row_shapes(input_shape)
    is_own_encoder = not isinstance(encoder, keras.Layer)
    if _backbones.is_backbone(encoder):
        options = _backbones.defaults(encoder) | options
    options.setdefault("learning_rate", _LEARNING_RATE)
    recipe = BuilderOptions(**options)
    is_conv = isinstance(encoder, str) and encoder == "conv"
    if units is None:
        units = _CONV_UNITS if is_conv else _DENSE_UNITS
    if entropy is None:
        entropy = _CONV_ENTROPY if is_conv else _DENSE_ENTROPY
    widths = shape_of("units", units)
    if is_conv:
        encoder = _encoders.for_images(recipe, one_shape(input_shape, recipe), widths)
        if recipe.augmentation is None:
            recipe = replace(recipe, augmentation=RandomWarp())
    elif encoder == "conv1d":
        encoder = _encoders.for_sequences(
            recipe, one_shape(input_shape, recipe), widths, mask_value
        )
        if recipe.augmentation is None:
            recipe = replace(recipe, augmentation=RandomTimeWarp(mask_value=mask_value))
        if recipe.scaling == "auto":
            recipe = replace(recipe, scaling="pooled")
    elif encoder is None:
        encoder = _encoders.dense(recipe, shapes, widths, components)
    elif _backbones.is_backbone(encoder):
        encoder, recipe = _backbones.as_encoder(encoder, recipe, shapes)
    else:
        encoder, recipe = _own_encoders.taken_in(
            encoder, recipe, shapes, infers_categories=decoder is None
        )
    return _assembly.assemble(
        recipe,
        shapes,
        encoder,
        _decoder(recipe, shapes, decoder),
        model_class=ConsistentAutoencoder,
        is_own_encoder=is_own_encoder,
        adversarial=adversarial,
        radius=radius,
        neighbor_noise=neighbor_noise,
        entropy=entropy,
        balance=balance,
        class_shares=class_shares,
        anneal=anneal,
        linear=_LINEAR * adversarial if linear is None else linear,
    )


def _decoder(recipe: BuilderOptions, shapes: Shapes, given: object) -> _assembly.Decoder:
    """The user's, or a small linear one that takes codes of any shape."""
    if given is None:
        hidden = [layers.Flatten(data_format="channels_last"), recipe.dense(_DECODER_UNITS, None)]
        return _assembly.decoder(recipe, hidden, shapes, always_reshapes=True)
    if not isinstance(given, keras.Layer):
        raise ValueError(f"`decoder` must be a Keras layer or model. Received: {given!r}")
    return given
