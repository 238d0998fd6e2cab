"""Fitting a builder's options around an encoder that the user brings."""

from dataclasses import replace
from typing import Any

import keras

from keras_sae._backend import structure
from keras_sae._utils import arrays
from keras_sae.models import _inputs
from keras_sae.models._options import BuilderOptions


def taken_in(
    encoder: Any, recipe: BuilderOptions, shapes: Any, infers_categories: bool
) -> tuple[keras.Layer, BuilderOptions]:
    if not isinstance(encoder, keras.Layer):
        raise ValueError(
            f"`encoder` must be a Keras layer or model, or 'conv'. Received: {encoder!r}"
        )
    is_named = isinstance(shapes, dict)
    encoder(arrays.each(lambda shape: keras.KerasTensor((None, *shape)), shapes))
    if not is_named and recipe.scaling == "auto":
        encoder, augmentation = _inputs.split_augmentation(encoder, recipe.augmentation)
        recipe = replace(recipe, augmentation=augmentation)
    front = structure.front(encoder)
    is_raw = any(map(structure.takes_no_scaled_values, front))
    if is_named and is_raw and not isinstance(encoder, keras.Function) and recipe.scaling == "auto":
        raise ValueError(
            "Some layer of this encoder takes raw values or ids, but a subclass does not show of "
            "which input. Make it a Functional model, or give `scaling` as a dict, with None for "
            "that input."
        )
    if (is_named or is_raw) and (recipe.noise or recipe.contraction):
        raise ValueError(
            "`noise` and `contraction` act on one scaled input, which this encoder does not take. "
            "Put `GaussianNoise` or `layers.ContractivePenalty` inside it, after its first layers."
        )
    if infers_categories and recipe.categories is None:
        if not is_named:
            recipe = replace(recipe, categories=structure.embedded_ids(encoder, None))
        elif isinstance(encoder, keras.Function):
            counts = {name: n for name in shapes if (n := structure.embedded_ids(encoder, name))}
            recipe = replace(recipe, categories=counts or None)
    return encoder if is_named else recipe.encoder(shapes, [encoder], flatten=False), recipe
