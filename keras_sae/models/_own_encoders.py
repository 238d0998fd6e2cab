"""Fitting a builder's options around an encoder that the user brings."""

from dataclasses import replace

import keras

from keras_sae._backend import structure
from keras_sae._inputs import Shapes, split_augmentation, symbolic
from keras_sae.models import _assembly
from keras_sae.models._options import BuilderOptions


def taken_in(
    encoder: object, recipe: BuilderOptions, shapes: Shapes, *, infers_categories: bool
) -> tuple[keras.Layer, BuilderOptions]:
    """The encoder as a model takes it, and the options with what its layers imply."""
    if not isinstance(encoder, keras.Layer):
        raise ValueError(
            f"`encoder` must be a Keras layer or model, 'conv1d' or 'conv'. Received: {encoder!r}"
        )
    has_several_inputs = isinstance(shapes, dict)
    encoder(symbolic(shapes))  # only a built encoder shows all its layers
    if not has_several_inputs and recipe.scaling == "auto":
        encoder, augmentation = split_augmentation(encoder, recipe.augmentation)
        recipe = replace(recipe, augmentation=augmentation)
    _check_options(encoder, recipe, has_several_inputs)
    if infers_categories and recipe.categories is None:
        recipe = replace(recipe, categories=_embedded_categories(encoder, shapes))
    if has_several_inputs:
        return encoder, recipe
    return _assembly.encoder(recipe, shapes, [encoder], flatten=False), recipe


def _check_options(encoder: keras.Layer, recipe: BuilderOptions, has_several_inputs: bool) -> None:
    takes_raw_values = any(map(structure.needs_unscaled_input, structure.input_layers(encoder)))
    is_opaque = has_several_inputs and not isinstance(encoder, keras.Function)
    if takes_raw_values and is_opaque and recipe.scaling == "auto":
        raise ValueError(
            "Some layer of this encoder takes raw values or ids, but a subclass does not show of "
            "which input. Make it a Functional model, or give `scaling` as a dict, with None for "
            "that input."
        )
    if (has_several_inputs or takes_raw_values) and (recipe.noise or recipe.contraction):
        raise ValueError(
            "`noise` and `contraction` act on one scaled input, which this encoder does not take. "
            "Put `GaussianNoise` or `layers.ContractivePenalty` inside it, after its first layers."
        )


def _embedded_categories(encoder: keras.Layer, shapes: Shapes) -> int | dict[str, int] | None:
    """How many ids the encoder embeds of each input, as far as its layers show."""
    if not isinstance(shapes, dict):
        return structure.embedded_ids(encoder, None)
    if not isinstance(encoder, keras.Function):
        return None
    counts = {name: structure.embedded_ids(encoder, name) for name in shapes}
    embedded = {name: count for name, count in counts.items() if count}
    return embedded or None
