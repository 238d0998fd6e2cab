"""From a builder's layers and options to its encoder, its decoder and the compiled model.

Layers draw their seeds and their names as they are made, so a seeded model depends on that order.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import keras
from keras import layers

from keras_sae._inputs import Shapes, augmented_shape, by_input, symbolic
from keras_sae._utils import arrays
from keras_sae._utils.arguments import Activation, Shape
from keras_sae._utils.arrays import PerInput
from keras_sae.layers import ContractivePenalty, GaussianKernel, TiedDecoder
from keras_sae.models._options import BuilderOptions
from keras_sae.models._supervised_autoencoder import SupervisedAutoencoder, note_random_encoder

_ID_WIDTH = 16  # of the vector that stands for a category, going in and coming out


@dataclass(frozen=True)
class BranchedDecoder:
    """The layers of a decoder for several inputs, which become a model once codes have a shape."""

    hidden: list[keras.Layer]
    endings: dict[str, list[keras.Layer]]

    def as_model(self, code_shape: Shape) -> keras.Model:
        codes = keras.Input(code_shape)
        shared = _through(self.hidden, codes)
        outputs = {name: _through(ending, shared) for name, ending in self.endings.items()}
        return keras.Model(codes, outputs, name="decoder")


Decoder: TypeAlias = keras.Layer | BranchedDecoder


def encoder(
    recipe: BuilderOptions, shapes: Shapes, body: list[keras.Layer], flatten: bool = True
) -> keras.Layer:
    """`body`, with the recipe's noise and contraction, behind whatever joins its inputs."""
    front = [layers.GaussianNoise(recipe.noise)] if recipe.noise else []
    if isinstance(shapes, dict):
        inputs = {name: keras.Input(shape, name=name) for name, shape in shapes.items()}
        joined = _joined(recipe, inputs)
        codes = encoder(recipe, joined.shape[1:], body, flatten=False)(joined)
        return keras.Model(inputs, codes, name="encoder")
    categories = _categories(recipe, shapes) if flatten else None
    if categories:
        front = [*_embedding(recipe, categories), *front]
    elif flatten and len(shapes) > 1:
        front.append(layers.Flatten(data_format="channels_last"))
    inner = body[0] if len(body) == 1 else keras.Sequential(body)
    # Wrapped at strength 0 too, so that weights move between models that differ only in it.
    strength = recipe.contraction / math.prod(shapes)
    penalized = ContractivePenalty(inner, strength, probes=recipe.probes, name="contraction")
    return keras.Sequential([*front, penalized], name="encoder")


def decoder(
    recipe: BuilderOptions, hidden: list[keras.Layer], shapes: Shapes, always_reshapes: bool = False
) -> Decoder:
    """`hidden`, and then the layers that give each input's rows."""
    endings = arrays.map_inputs(
        lambda shape, categories: _ending(recipe, shape, categories, always_reshapes),
        shapes,
        _categories(recipe, shapes),
    )
    if isinstance(shapes, dict):
        return BranchedDecoder(hidden, endings)
    return keras.Sequential([*hidden, *endings], name="decoder")


def dense_decoder(
    recipe: BuilderOptions, widths: Sequence[int], activation: Activation, shapes: Shapes
) -> Decoder:
    """The mirror image of a dense encoder of these widths."""
    hidden = [recipe.dense(width, activation) for width in reversed(widths[:-1])]
    return decoder(recipe, hidden, shapes)


def tied_decoder(recipe: BuilderOptions) -> TiedDecoder:
    return TiedDecoder(activation=recipe.output_activation(), name="decoder")


def assemble(
    recipe: BuilderOptions,
    shapes: Shapes,
    encoder: keras.Layer,
    decoder: Decoder,
    *,
    kernel: GaussianKernel | None = None,
    model_class: type[SupervisedAutoencoder] = SupervisedAutoencoder,
    is_own_encoder: bool = True,
    before_head: Sequence[keras.Layer] = (),
    **further_arguments: Any,
) -> SupervisedAutoencoder:
    """Add the head that the recipe asks for, and return the model built and compiled."""
    feature_shapes = (kernel.units,) if kernel else shapes
    code_shape = encoder(symbolic(feature_shapes)).shape[1:]
    task, width = recipe.output()
    head = None
    if task:
        head = task.head(
            width,
            flatten=len(code_shape) > 1,
            before=[*before_head, *recipe.dropouts()],
            kernel_regularizer=recipe.regularizer(),
        )
    if isinstance(decoder, BranchedDecoder):
        decoder = decoder.as_model(code_shape)
    model = model_class(
        encoder,
        head,
        decoder,
        task=task,
        scaling=recipe.model_scaling(),
        kernel=kernel,
        reconstruction_weight=recipe.reconstruction_weight,
        reconstruction_loss=recipe.reconstruction_loss,
        labeled_share=recipe.labeled_share,
        augmentation=_augmentation(recipe, shapes),
        categories=recipe.categories,
        missing=recipe.missing,
        l2=recipe.l2,
        terms=recipe.terms,
        name=recipe.name,
        **further_arguments,
    )
    model.build(arrays.map_inputs(lambda shape: (None, *shape), shapes))
    model.compile(keras.optimizers.Adam(recipe.learning_rate))
    if is_own_encoder:
        note_random_encoder(model)
    return model


def _categories(recipe: BuilderOptions, shapes: Shapes) -> PerInput:
    """How many each input has, or None."""
    return by_input("categories", recipe.categories, shapes, None)


def _embedding(recipe: BuilderOptions, categories: int) -> list[keras.Layer]:
    # Of length 1 at first, like a standardised number.
    initializer = keras.initializers.RandomNormal(stddev=_ID_WIDTH**-0.5)
    vectors = layers.Embedding(categories, _ID_WIDTH, initializer, recipe.regularizer())
    return [vectors, layers.Flatten(data_format="channels_last")]


def _joined(recipe: BuilderOptions, inputs: dict[str, keras.KerasTensor]) -> keras.KerasTensor:
    """Flat, and scaled so that a photo's many values do not drown a few measurements."""
    sizes = {name: math.prod(tensor.shape[1:]) for name, tensor in inputs.items()}
    mean_size = sum(sizes.values()) / len(sizes)
    parts = []
    for name, categories in sorted(_categories(recipe, inputs).items()):
        steps = _embedding(recipe, categories) if categories else [layers.Flatten("channels_last")]
        parts.append(_through(steps, inputs[name]) * (mean_size / sizes[name]) ** 0.5)
    return layers.Concatenate()(parts) if len(parts) > 1 else parts[0]


def _ending(
    recipe: BuilderOptions, shape: Shape, categories: int | None, always_reshapes: bool
) -> list[keras.Layer]:
    """A decoder's last layers for one input: values, or a logit for each category of each id."""
    if categories:
        vectors = recipe.dense(math.prod(shape) * _ID_WIDTH, None)
        return [vectors, layers.Reshape((*shape, _ID_WIDTH)), recipe.dense(categories, None)]
    ending = [recipe.dense(math.prod(shape), recipe.output_activation())]
    if len(shape) > 1 or always_reshapes:
        ending.append(layers.Reshape(shape))
    return ending


def _augmentation(recipe: BuilderOptions, shapes: Shapes) -> keras.Layer | None:
    """A dict of layers by input becomes one model."""
    if not isinstance(recipe.augmentation, dict):
        return recipe.augmentation
    inputs = {}
    outputs = {}
    for name, given in by_input("augmentation", recipe.augmentation, shapes, None).items():
        layer = given or layers.Identity()
        inputs[name] = keras.Input(augmented_shape(shapes[name], layer), name=name)
        outputs[name] = layer(inputs[name])
    return keras.Model(inputs, outputs, name="augmentation")


def _through(steps: Sequence[keras.Layer], x: keras.KerasTensor) -> keras.KerasTensor:
    for layer in steps:
        x = layer(x)
    return x
