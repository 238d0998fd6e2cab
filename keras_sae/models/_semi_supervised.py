"""Our own recipe for few labels."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import keras
from keras import layers

from keras_sae._inputs import Shapes
from keras_sae._utils.arguments import Shape, shape_of
from keras_sae.layers import RandomTimeWarp, RandomWarp
from keras_sae.models import _assembly, _backbones, _encoders, _entries
from keras_sae.models._consistent_autoencoder import ConsistentAutoencoder
from keras_sae.models._options import BuilderOptions, InputShape, one_shape, row_shapes
from keras_sae.models._supervised_autoencoder import SupervisedAutoencoder


class _Defaults(NamedTuple):
    """Those that depend on the encoder. docs/results/semi_supervised.md has what they score."""

    units: Shape = (512, 256)
    entropy: float = 0.3
    neighbor_noise: float = 1.2


_BY_NAME = {
    "conv": _Defaults(units=(192,), entropy=0.5),
    "conv1d": _Defaults(units=(128,), neighbor_noise=0.0),
}
_FOR_PRETRAINED = _Defaults(neighbor_noise=0.0)
_LEARNING_RATE = 5e-3
_DECODER_UNITS = 64
_LINEAR = 100.0  # the weight of the linear model's term, over that of the consistency term


def semi_supervised_sae(
    input_shape: InputShape,
    *,
    encoder: keras.Layer | str | None = None,
    decoder: keras.Layer | None = None,
    units: int | Sequence[int] | None = None,
    components: int | None = 100,
    adversarial: float = 1.0,
    radius: float = 0.25,
    neighbor_noise: float | None = None,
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
    2004), and class balance. Its `fit` takes batches of up to 256 rows by default, or 512 in a
    long fit of a classifier on many wide rows.

    Args:
        input_shape: The shape of one row, or a dict of the shapes of several inputs.
        encoder: From scaled rows of that shape to codes, a KerasHub backbone, or a zoo entry or its
            name. By default, dense GELU layers with layer normalisation. `"conv"` is a small
            convolutional network for images, and `"conv1d"` one for sequences. They make
            `layers.RandomWarp()` and `layers.RandomTimeWarp()` the default `augmentation`.
        decoder: From the encoder's codes back to scaled rows. By default, two dense layers.
        units: The widths of the encoder's dense layers: by default (512, 256), or 192 in `"conv"`
            and 128 in `"conv1d"`.
        components: The default encoder first projects wider rows on so many principal axes.
        adversarial: The weight of the consistency term.
        radius: The adversarial step, as a fraction of the usual distance between neighbouring rows.
        neighbor_noise: The strength of the `layers.NeighborNoise` that comes before that step: by
            default 1.2, or 0 with `"conv1d"` or a pretrained encoder. Rows of under 48 features get
            none.
        entropy: The weight of the predictions' entropy: by default 0.3, or 0.5 with `"conv"`.
            Classification only.
        balance: The weight of the term that keeps the predicted classes at their shares.
            Classification only.
        class_shares: `"labels"` takes those shares from the labels. `"auto"` does so too, unless
            a `fit` finds the labels too few, or unlike the other rows; it then
            estimates the shares.
        anneal: Whether each `fit` lowers the learning rate to zero over the second half of its
            epochs. It never does under a schedule, or a Keras callback that sets the rate.
        linear: On a table with two overlapping classes or noisy targets, a `fit` may find that its
            few labels support no more than a linear model. This weighs the term that then holds
            the prediction near that model's: by default 100 times `adversarial`.
        mask_value: For `"conv1d"`: a step is padding if every channel has this value.
        **options: As in `dense_sae`.
    """
    shapes = row_shapes(input_shape)
    name = encoder if isinstance(encoder, str) else ""
    if mask_value is not None and name != "conv1d":
        raise ValueError("`mask_value` is for encoder='conv1d'. Begin your own with `Masking`.")
    defaults = _BY_NAME.get(name, _Defaults())
    entry = _entries.parts_of(encoder, shapes)
    if entry:
        defaults = _FOR_PRETRAINED
        options = entry.options | options
        encoder = entry.encoder
        decoder = decoder or entry.decoder
    elif _backbones.is_backbone(encoder):
        defaults = _FOR_PRETRAINED
        options = _backbones.defaults(encoder) | options
    options.setdefault("learning_rate", _LEARNING_RATE)
    recipe = BuilderOptions(**options)
    widths = shape_of("units", defaults.units if units is None else units)

    is_own_encoder = encoder is None or name in _BY_NAME
    if encoder is None:
        encoder = _encoders.dense(recipe, shapes, widths, components)
    elif name == "conv":
        encoder = _encoders.for_images(recipe, one_shape(input_shape, recipe), widths)
        recipe = replace(recipe, augmentation=recipe.augmentation or RandomWarp())
    elif name == "conv1d":
        shape = one_shape(input_shape, recipe)
        encoder = _encoders.for_sequences(recipe, shape, widths, mask_value)
        warp = recipe.augmentation or RandomTimeWarp(mask_value=mask_value)
        scaling = "pooled" if recipe.model_scaling() == "auto" else recipe.scaling
        recipe = replace(recipe, augmentation=warp, scaling=scaling)
    elif _backbones.is_backbone(encoder):
        encoder, recipe = _backbones.as_encoder(encoder, recipe, shapes)
    else:
        encoder, recipe = _encoders.taken_in(
            encoder, recipe, shapes, infers_categories=decoder is None
        )
    model = _assembly.assemble(
        recipe,
        shapes,
        encoder,
        _decoder(recipe, shapes, decoder),
        model_class=ConsistentAutoencoder,
        is_own_encoder=is_own_encoder,
        before_head=entry.before_head if entry else (),
        adversarial=adversarial,
        radius=radius,
        neighbor_noise=defaults.neighbor_noise if neighbor_noise is None else neighbor_noise,
        entropy=defaults.entropy if entropy is None else entropy,
        balance=balance,
        class_shares=class_shares,
        anneal=anneal,
        linear=_LINEAR * adversarial if linear is None else linear,
    )
    if entry:
        _entries.blank_head(model)
    return model


def _decoder(recipe: BuilderOptions, shapes: Shapes, given: object) -> _assembly.Decoder:
    """The user's, or a small linear one that takes codes of any shape."""
    if given is None:
        hidden = [layers.Flatten(data_format="channels_last"), recipe.dense(_DECODER_UNITS, None)]
        return _assembly.decoder(recipe, hidden, shapes, always_reshapes=True)
    if not isinstance(given, keras.Layer):
        raise ValueError(f"`decoder` must be a Keras layer or model. Received: {given!r}")
    return given
