"""A model's notes: what it knows of its data that is not a weight. The keys are stored format."""

from typing import Any, Literal, TypeAlias, TypedDict

from keras_sae._inputs._rows import Shapes
from keras_sae._utils.arguments import Config, Shape

Feed: TypeAlias = Literal["scaled", "raw", "ids"]  # the form in which an encoder gets an input


class ArrayNotes(TypedDict, total=False):
    """Of one input, or of the regression targets. See `Field` and `Converter`."""

    columns: list[str] | None
    origin: list[Any] | None
    feed: Feed
    mask_value: float | None
    ids: int | None


class Notes(TypedDict):
    """They are stored in a model's configuration, and among its weights."""

    format: int
    input_shape: Shapes
    inner_shape: Shape | None  # that of the network's images, if the inputs are resized to it
    inputs: list[ArrayNotes]  # in the order of the inputs' names
    target: ArrayNotes
    temperature: float
    gives_logits: bool
    embedder: Config | None
