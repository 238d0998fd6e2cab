"""A KerasHub backbone as an encoder. KerasHub itself is never imported."""

from dataclasses import replace

import keras
from keras import layers, ops

from keras_sae._inputs import Shapes
from keras_sae._utils.arguments import Tensor
from keras_sae.models._options import BuilderOptions

_FINE_TUNING_RATE = 1e-4  # the builder's own would erase what the backbone knows
_CLASS_TOKENS = ("cls_token", "class_token", "class_embedding")  # KerasHub's names for that weight


def is_backbone(encoder: object) -> bool:
    bases = type(encoder).__mro__
    return any(c.__name__ == "Backbone" and c.__module__.startswith("keras_hub.") for c in bases)


def defaults(backbone: keras.Model) -> dict[str, float]:
    """Its codes are good as they are, and a small decoder could only pull them away."""
    options = {"reconstruction_weight": 0.0}
    if backbone.trainable_weights:
        options["learning_rate"] = _FINE_TUNING_RATE
    return options


def as_encoder(
    backbone: keras.Model, recipe: BuilderOptions, shapes: Shapes
) -> tuple[keras.Model, BuilderOptions]:
    """A model from our inputs to one normalised vector a row, and the options that suit it."""
    if recipe.noise or recipe.contraction:
        raise ValueError("A KerasHub backbone takes neither `noise` nor `contraction`.")
    wanted = backbone.input
    if isinstance(shapes, dict) and isinstance(wanted, dict) and set(shapes) == set(wanted):
        inputs = {n: keras.Input(shapes[n], dtype=wanted[n].dtype, name=n) for n in wanted}
        output = backbone(inputs)
        mask = inputs.get("padding_mask")
    elif not isinstance(shapes, dict) and len(backbone.inputs) == 1:
        inputs = keras.Input(shapes, dtype=backbone.inputs[0].dtype)
        output = backbone(keras.tree.pack_sequence_as(wanted, [inputs]))
        mask = None
        if recipe.scaling == "auto" and len(shapes) == 3:
            recipe = replace(recipe, scaling="pooled")
    else:
        raise ValueError(
            f"This backbone takes the inputs {[tensor.name for tensor in backbone.inputs]}, as its "
            f"preprocessor gives them. `input_shape` must match. Received: input_shape={shapes}"
        )
    codes = layers.LayerNormalization()(_pooled(output, mask, _has_class_token(backbone)))
    return keras.Model(inputs, codes, name="encoder"), recipe


def _has_class_token(backbone: keras.Model) -> bool:
    return any(weight.name in _CLASS_TOKENS for weight in backbone.weights)


def _pooled(output: Tensor, mask: Tensor | None, has_class_token: bool) -> Tensor:
    """A vision transformer's class token, or else the mean of the tokens or of a feature map."""
    if isinstance(output, dict):
        if "sequence_output" not in output:
            raise ValueError(
                f"This backbone gives {list(output)}. Wrap it in a model that gives one vector."
            )
        output = output["sequence_output"]
    if len(output.shape) == 4:
        return layers.GlobalAveragePooling2D()(output)
    if len(output.shape) == 2:
        return output
    if mask is None:
        return output[:, 0] if has_class_token else ops.mean(output, axis=1)
    counts = ops.cast(ops.expand_dims(mask, -1), output.dtype)
    return ops.sum(output * counts, axis=1) / ops.maximum(ops.sum(counts, axis=1), 1)
