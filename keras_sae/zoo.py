"""Pretrained models, each with a card on how it was made and what it scores."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from keras_sae import _zoo
from keras_sae._utils.arguments import Shape
from keras_sae._zoo.layout import MODEL_FILE

if TYPE_CHECKING:  # listing the zoo must not start a backend
    from keras_sae.models import SupervisedAutoencoder

__all__ = ["info", "load", "names", "save"]


def names() -> list[str]:
    """The names that `load` and `info` take."""
    return _zoo.names()


def info(name: str | os.PathLike[str], *, revision: str | None = None) -> dict[str, Any]:
    """A model's card: its licence, data, input range, classes, recipe, scores and checksum.

    Args:
        name: One of `names()`, a folder that `save` wrote, or `"hf://owner/name"`.
        revision: As in `load`.
    """
    return _zoo.card_of(name, revision)


def load(
    name: str | os.PathLike[str],
    *,
    num_classes: int | None = None,
    num_labels: int | None = None,
    num_targets: int | None = None,
    input_shape: Sequence[int] | None = None,
    revision: str | None = None,
) -> "SupervisedAutoencoder":
    """Return a compiled model that takes raw inputs. In ours, every part is trainable.

    The file must have the checksum on its card, and is loaded in Keras's safe mode.

    Args:
        name: One of `names()`, a folder that `save` wrote, or `"hf://owner/name"`.
        num_classes: Replace the head with a fresh one, for this many classes.
        num_labels: The same, for multi-label classification.
        num_targets: The same, for regression.
        input_shape: For `series_conv1d`, any (steps, channels). For a model of images, take them
            in this shape, and resize them and convert their colours.
        revision: On Hugging Face: a commit, tag or branch. It may also follow the name, after @.
    """
    import keras

    from keras_sae.models import note_pretrained, opened_entry

    model = opened_entry(name, revision)
    keeps_head = num_classes is None and num_labels is None and num_targets is None
    own_shape = model.get_build_config()["input_shape"]
    if input_shape is not None and (None, *keras.tree.flatten(input_shape)) != own_shape:
        model = (model if keeps_head else model.with_head()).with_input_shape(input_shape)
    if keeps_head:
        note_pretrained(model)
        return model
    return model.with_head(num_classes=num_classes, num_labels=num_labels, num_targets=num_targets)


def save(
    model: "SupervisedAutoencoder",
    folder: str | os.PathLike[str],
    *,
    description: str = "",
    license: str = "unknown",
    private: bool = True,
    overwrite: bool = False,
    **card: Any,
) -> None:
    """Write a zoo entry of your own: `model.keras`, without the optimizer's state, and its card.

    Beside them goes a `README.md` that Hugging Face shows as a model card. One of your own stays.

    Args:
        model: A built model. It stays as it is.
        folder: Made if need be. `"hf://owner/name"` uploads the entry to Hugging Face.
        description: For the card.
        license: For the card, by Hugging Face's name for it, such as `"apache-2.0"`.
        private: For an upload. Only with False is a public repository made, or written to.
        overwrite: Whether to replace an entry, though the codes stored from it then mean nothing.
        **card: Further entries of the card, such as `classes`, which has a name for each output.
    """
    from keras_sae.models import lean_copy

    _check_model(model)
    _check_classes(model, card.get("classes"))
    repository = _zoo.hub.repository_of(folder)
    entries = {
        "name": Path(repository.id).name if repository else Path(folder).resolve().name,
        "description": description,
        "license": license,
        "task": model.task,
        "input_shape": _row_shape(model),
        **card,
    }
    if repository:
        with _zoo.hub.uploaded(repository, private, overwrite) as staged:
            _zoo.write(lean_copy(model), entries, staged, str(repository))
        return
    path = Path(folder) / MODEL_FILE
    if path.exists() and not overwrite:
        raise FileExistsError(f"{path} exists. Choose another folder, or say overwrite=True.")
    _zoo.write(lean_copy(model), entries, Path(folder), Path(folder).resolve().name)


def _check_model(model: object) -> None:
    from keras_sae.models import SupervisedAutoencoder

    if not isinstance(model, SupervisedAutoencoder) or not model.built:
        raise ValueError(f"`model` must be a built SupervisedAutoencoder. Received: {model!r}")
    if not model.takes_raw_rows:
        raise ValueError(
            "A zoo entry takes raw rows, but an estimator's `model_` takes prepared ones. Call the "
            "estimator's `save`, which keeps the preparation too."
        )


def _check_classes(model: "SupervisedAutoencoder", classes: Sequence[object] | None) -> None:
    if isinstance(classes, str):
        raise ValueError(f"`classes` must be a list of names. Received: classes={classes!r}")
    if classes is not None and len(classes) != model.num_outputs:
        raise ValueError(
            f"`classes` has {len(classes)} names, but the model predicts {model.num_outputs} "
            "classes. Give one name for each, in the order of the prediction's columns."
        )


def _row_shape(model: "SupervisedAutoencoder") -> Shape | dict[str, Shape]:
    shapes = model.get_build_config()["input_shape"]
    if isinstance(shapes, dict):
        return {name: shape[1:] for name, shape in shapes.items()}
    return shapes[1:]
