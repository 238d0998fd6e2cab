"""The options that all builders share, and the pieces of a model that they make."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import keras
from keras import layers

from keras_sae._utils import arrays
from keras_sae._utils.arguments import Shape, non_negative, positive_int, shape_of
from keras_sae.layers import ContractivePenalty, GaussianKernel, TiedDecoder
from keras_sae.models import _inputs
from keras_sae.models._supervised_autoencoder import SupervisedAutoencoder
from keras_sae.objective import Task, Term, task_of

_ID_WIDTH = 16  # of the vector that stands for a category, going in and coming out


def row_shapes(input_shape: Any) -> Any:
    """One shape, or a dict of them. A single value, `()`, is a row of one."""
    if isinstance(input_shape, dict):
        return {n: shape_of(f"input_shape[{n!r}]", s or 1) for n, s in input_shape.items()}
    return shape_of("input_shape", input_shape)


def one_shape(input_shape: Any, options: "BuilderOptions") -> Shape:
    if isinstance(input_shape, dict) or options.categories:
        raise ValueError(
            "This model takes one array of quantities. For several inputs or for `categories`, use "
            "`dense_sae` without `tied`, or `semi_supervised_sae`."
        )
    return shape_of("input_shape", input_shape)


@dataclass(frozen=True, kw_only=True)
class BuilderOptions:
    num_classes: int | None = None
    num_labels: int | None = None
    num_targets: int | None = None
    reconstruction_weight: float = 1.0
    reconstruction_loss: Any = "mse"
    contraction: float = 0.0
    probes: int | None = 1
    l2: float = 0.0
    dropout: float = 0.0
    noise: float = 0.0
    scaling: Any = "auto"
    labeled_share: float = 0.25
    learning_rate: Any = 1e-3
    name: str | None = None
    augmentation: Any = None
    categories: Any = None
    task: Task | None = None
    terms: Sequence[Term] = ()

    def __post_init__(self) -> None:
        for name in ("contraction", "l2", "noise"):
            non_negative(name, getattr(self, name))
        non_negative("dropout", self.dropout, below=1)
        for count in arrays.parts(self.categories) if self.categories is not None else ():
            positive_int("categories", count)
        if self.task is not None and not (isinstance(self.task, Task) and self.output()[1]):
            raise ValueError(
                "`task` must be an `objective.Task`, beside the `num_classes`, `num_labels` or "
                f"`num_targets` that says how wide its head is. Received: task={self.task!r}"
            )
        if self.output_activation() and self.scaling not in ("auto", "range", None):
            raise ValueError("A cross-entropy reconstruction needs scaling='range' or None.")

    def output(self) -> tuple[Task | None, int]:
        task, width = task_of(vars(self))
        return self.task or task, width

    def output_activation(self) -> str | None:
        loss = keras.losses.get(self.reconstruction_loss)
        is_cross_entropy = isinstance(loss, keras.losses.BinaryCrossentropy)
        return "sigmoid" if is_cross_entropy or loss is keras.losses.binary_crossentropy else None

    def regularizer(self) -> keras.regularizers.Regularizer | None:
        return keras.regularizers.L2(self.l2) if self.l2 else None

    def dropouts(self) -> list[keras.Layer]:
        return [layers.Dropout(self.dropout)] if self.dropout else []

    def dense(self, units: int, activation: Any, **kwargs: Any) -> layers.Dense:
        return layers.Dense(units, activation, kernel_regularizer=self.regularizer(), **kwargs)

    def dense_stack(self, widths: Sequence[int], activation: Any) -> list[keras.Layer]:
        stack = [self.dense(widths[0], activation)]
        for width in widths[1:]:
            stack += [*self.dropouts(), self.dense(width, activation)]
        return stack

    def dense_decoder(self, widths: Sequence[int], activation: Any, shapes: Any) -> Any:
        hidden = [self.dense(width, activation) for width in widths[-2::-1]]
        return self.decoder(hidden, shapes)

    def decoder(self, hidden: list[keras.Layer], shapes: Any, always_reshapes: bool = False) -> Any:
        """A decoder; for several inputs, a function that makes it from the codes."""

        def ending(shape: Shape, categories: int | None) -> list[keras.Layer]:
            if categories:
                vectors = self.dense(math.prod(shape) * _ID_WIDTH, None)
                return [vectors, layers.Reshape((*shape, _ID_WIDTH)), self.dense(categories, None)]
            reshape = [layers.Reshape(shape)] if len(shape) > 1 or always_reshapes else []
            return [self.dense(math.prod(shape), self.output_activation()), *reshape]

        endings = arrays.each(ending, shapes, self._categories(shapes))
        if not isinstance(shapes, dict):
            return keras.Sequential([*hidden, *endings], name="decoder")

        def from_codes(codes: keras.KerasTensor) -> keras.Model:
            start = keras.Input(codes.shape[1:])
            shared = _through(hidden, start)
            outputs = {name: _through(own, shared) for name, own in endings.items()}
            return keras.Model(start, outputs, name="decoder")

        return from_codes

    def tied_decoder(self) -> TiedDecoder:
        return TiedDecoder(activation=self.output_activation(), name="decoder")

    def encoder(self, shapes: Any, body: list[keras.Layer], flatten: bool = True) -> keras.Layer:
        """`body`, with this recipe's noise and contraction, behind whatever joins its inputs."""
        front = [layers.GaussianNoise(self.noise)] if self.noise else []
        if isinstance(shapes, dict):
            inputs = {name: keras.Input(shape, name=name) for name, shape in shapes.items()}
            joined = self._joined(inputs)
            codes = self.encoder(joined.shape[1:], body, flatten=False)(joined)
            return keras.Model(inputs, codes, name="encoder")
        if flatten and self.categories:
            front = [*self._embedding(self.categories), *front]
        elif flatten and len(shapes) > 1:
            front.append(layers.Flatten(data_format="channels_last"))
        # Wrapped at strength 0 too, so that weights move between models that differ only in it.
        penalized = ContractivePenalty(
            body[0] if len(body) == 1 else keras.Sequential(body),
            self.contraction / math.prod(shapes),
            probes=self.probes,
            name="contraction",
        )
        return keras.Sequential([*front, penalized], name="encoder")

    def assemble(
        self,
        shapes: Any,
        encoder: keras.Layer,
        decoder: Any,
        *,
        kernel: GaussianKernel | None = None,
        kind: Callable[..., SupervisedAutoencoder] = SupervisedAutoencoder,
    ) -> SupervisedAutoencoder:
        features = (kernel.units,) if kernel else shapes
        codes = encoder(arrays.each(lambda shape: keras.KerasTensor((None, *shape)), features))
        (task, width), head = self.output(), None
        if task:
            style: dict[str, Any] = {
                "before": self.dropouts(),
                "kernel_regularizer": self.regularizer(),
            }
            head = task.head(width, flatten=len(codes.shape) > 2, **style)
        model = kind(
            encoder,
            head,
            decoder if isinstance(decoder, keras.Layer) else decoder(codes),
            task=task,
            scaling="range" if self.output_activation() and self.scaling else self.scaling,
            kernel=kernel,
            reconstruction_weight=self.reconstruction_weight,
            reconstruction_loss=self.reconstruction_loss,
            labeled_share=self.labeled_share,
            augmentation=self._augmentation(shapes),
            categories=self.categories,
            l2=self.l2,
            terms=self.terms,
            name=self.name,
        )
        model.build(arrays.each(lambda shape: (None, *shape), shapes))
        model.compile(keras.optimizers.Adam(self.learning_rate))
        return model

    def _categories(self, shapes: Any) -> Any:
        return _inputs.by_input("categories", self.categories, shapes, None)

    def _embedding(self, categories: int) -> list[keras.Layer]:
        # Of length 1 at first, like a standardised number.
        start = keras.initializers.RandomNormal(stddev=_ID_WIDTH**-0.5)
        vectors = layers.Embedding(categories, _ID_WIDTH, start, self.regularizer())
        return [vectors, layers.Flatten(data_format="channels_last")]

    def _joined(self, inputs: dict[str, keras.KerasTensor]) -> keras.KerasTensor:
        """Flat, and scaled so that a photo's many values do not drown a few measurements."""
        sizes = {name: math.prod(tensor.shape[1:]) for name, tensor in inputs.items()}
        parts, mean_size = [], sum(sizes.values()) / len(sizes)
        for name, categories in sorted(self._categories(inputs).items()):
            steps = self._embedding(categories) if categories else [layers.Flatten("channels_last")]
            parts.append(_through(steps, inputs[name]) * (mean_size / sizes[name]) ** 0.5)
        return layers.Concatenate()(parts) if len(parts) > 1 else parts[0]

    def _augmentation(self, shapes: Any) -> Any:
        if not isinstance(self.augmentation, dict):
            return self.augmentation
        inputs, outputs = {}, {}
        for name, layer in _inputs.by_input(
            "augmentation", self.augmentation, shapes, None
        ).items():
            layer = layer or layers.Identity()
            inputs[name] = keras.Input(_inputs.augmented_shape(shapes[name], layer), name=name)
            outputs[name] = layer(inputs[name])
        return keras.Model(inputs, outputs, name="augmentation")


def _through(steps: Sequence[keras.Layer], x: keras.KerasTensor) -> keras.KerasTensor:
    for layer in steps:
        x = layer(x)
    return x
