"""Pretrained models, each with a card on how it was made and what it scores."""

import hashlib
import json
import os
import tempfile
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from keras_sae._utils.arguments import FilePath, Shape
from keras_sae._utils.files import whole_or_absent

if TYPE_CHECKING:  # listing the zoo must not start a backend
    from keras_sae.models import SupervisedAutoencoder

__all__ = ["info", "load", "names", "save"]

# An entry is a folder of these two files.
_CARD_FILE = "card.json"
_MODEL_FILE = "model.keras"

# A wheel has the entries inside the package, and a checkout beside it.
_INSTALLED = Path(__file__).parent / "_zoo_files"
_FOLDER = _INSTALLED if _INSTALLED.is_dir() else Path(__file__).parent.parent / "zoo"


def names() -> list[str]:
    """The names that `load` and `info` take."""
    return sorted(card.parent.name for card in _FOLDER.glob(f"*/{_CARD_FILE}"))


def info(name: str | os.PathLike[str]) -> dict[str, Any]:
    """A model's card: its data, input range, classes, recipe, scores and checksum.

    Args:
        name: One of `names()`, or a folder that `save` wrote.
    """
    path = _folder(name) / _CARD_FILE
    try:
        card = json.loads(path.read_bytes())
    except ValueError:
        card = None
    if not isinstance(card, dict) or "sha256" not in card:
        raise ValueError(f"{path} is damaged, or is not a card that `zoo.save` wrote.")
    return card


def load(
    name: str | os.PathLike[str],
    *,
    num_classes: int | None = None,
    num_labels: int | None = None,
    num_targets: int | None = None,
    input_shape: Sequence[int] | None = None,
) -> "SupervisedAutoencoder":
    """Return a compiled model that takes raw inputs. In ours, every part is trainable.

    Args:
        name: One of `names()`, or a folder that `save` wrote.
        num_classes: Replace the head with a fresh one, for this many classes.
        num_labels: The same, for multi-label classification.
        num_targets: The same, for regression.
        input_shape: Take images of this shape, and resize them and convert their colours.
    """
    import keras

    from keras_sae._estimator_model.model import TableAutoencoder
    from keras_sae.models import note_pretrained

    model = keras.saving.load_model(_verified_model_file(name))
    if isinstance(model, TableAutoencoder):
        raise ValueError(
            f"{os.fspath(name)} holds an estimator's model, which would answer raw rows wrongly. "
            f"Open its {_MODEL_FILE} with `estimators.load`, or to give it prepared rows with "
            "`keras.saving.load_model`."
        )
    own_shape = model.get_build_config()["input_shape"]
    if input_shape is not None and (None, *keras.tree.flatten(input_shape)) != own_shape:
        model = model.with_input_shape(input_shape)
    if num_classes is None and num_labels is None and num_targets is None:
        note_pretrained(model)
        return model
    return model.with_head(num_classes=num_classes, num_labels=num_labels, num_targets=num_targets)


def save(
    model: "SupervisedAutoencoder",
    folder: str | os.PathLike[str],
    *,
    description: str = "",
    overwrite: bool = False,
    **card: Any,
) -> None:
    """Write a zoo entry of your own: `model.keras`, without the optimizer's state, and its card.

    Args:
        model: A built model. It stays as it is.
        folder: Made if need be.
        description: For the card.
        overwrite: Whether to replace an entry, though the codes stored from it then mean nothing.
        **card: Further entries of the card, such as `classes`.
    """
    from keras_sae._estimator_model.model import TableAutoencoder
    from keras_sae.models import SupervisedAutoencoder

    if not isinstance(model, SupervisedAutoencoder) or not model.built:
        raise ValueError(f"`model` must be a built SupervisedAutoencoder. Received: {model!r}")
    if isinstance(model, TableAutoencoder):
        raise ValueError(
            "A zoo entry takes raw rows, but an estimator's `model_` takes prepared ones. Call the "
            "estimator's `save`, which keeps the preparation too."
        )
    folder = Path(folder)
    path = folder / _MODEL_FILE
    if path.exists() and not overwrite:
        raise FileExistsError(f"{path} exists. Choose another folder, or say overwrite=True.")
    entries = {
        "name": folder.resolve().name,
        "description": description,
        "task": model.task,
        "input_shape": _row_shape(model),
        **card,
    }
    # Before anything is written, since an entry may be something that JSON cannot hold.
    lines = [_card_line(key, value) for key, value in entries.items()]
    folder.mkdir(parents=True, exist_ok=True)
    with whole_or_absent(folder / _CARD_FILE) as new_card, whole_or_absent(path) as new_model:
        _save_lean(model, new_model)
        lines.append(_card_line("sha256", _checksum(new_model)))
        new_card.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def _folder(name: FilePath) -> Path:
    """Where an entry lies. The zoo's own names win over folders of the same name."""
    if name in names():
        return _FOLDER / name
    if not (Path(name) / _CARD_FILE).is_file():
        raise ValueError(
            f"The zoo has no model {os.fspath(name)!r}, and no folder of that name holds a card. "
            f"It has: {', '.join(names())}"
        )
    return Path(name)


def _verified_model_file(name: FilePath) -> Path:
    checksum = info(name)["sha256"]
    path = _folder(name) / _MODEL_FILE
    if not path.is_file() or _checksum(path) != checksum:
        remedy = "Install keras-sae" if name in names() else "Copy or save it"
        raise ValueError(
            f"{path} is missing or damaged: it does not have the checksum on its card. "
            f"{remedy} again."
        )
    return path


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _row_shape(model: "SupervisedAutoencoder") -> Shape | dict[str, Shape]:
    shapes = model.get_build_config()["input_shape"]
    if isinstance(shapes, dict):
        return {name: shape[1:] for name, shape in shapes.items()}
    return shapes[1:]


def _card_line(key: str, value: object) -> str:
    """One entry a line. JSON's own indenting would give a line to every number in a list."""
    return f" {json.dumps(key)}: {json.dumps(value, default=lambda array: array.tolist())}"


def _save_lean(model: "SupervisedAutoencoder", path: Path) -> None:
    """Compressed, and without the optimizer's state, which would triple the file."""
    from keras_sae.models import lean_copy

    lean = lean_copy(model)
    with tempfile.TemporaryDirectory() as scratch:
        plain = Path(scratch) / _MODEL_FILE
        lean.save(plain)
        with zipfile.ZipFile(plain) as old, zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as new:
            for member in old.namelist():
                new.writestr(member, old.read(member))
