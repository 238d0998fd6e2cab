"""Pretrained models, each with a card that says how it was made and what it scores."""

import hashlib
import json
from pathlib import Path
from typing import Any

import keras

from keras_sae.models import SupervisedAutoencoder
from keras_sae.models._options import BuilderOptions

__all__ = ["info", "load", "names"]

_INSTALLED = Path(__file__).parent / "_zoo_files"
_FOLDER = _INSTALLED if _INSTALLED.is_dir() else Path(__file__).parent.parent / "zoo"


def names() -> list[str]:
    """The names that `load` and `info` take."""
    return sorted(card.parent.name for card in _FOLDER.glob("*/card.json"))


def info(name: str) -> dict[str, Any]:
    """A model's card: its data, input range, classes, recipe, scores and checksum."""
    if name not in names():
        raise ValueError(f"The zoo has no model {name!r}. It has: {', '.join(names())}")
    return json.loads((_FOLDER / name / "card.json").read_bytes())


def load(
    name: str,
    *,
    num_classes: int | None = None,
    num_labels: int | None = None,
    num_targets: int | None = None,
) -> SupervisedAutoencoder:
    """Return a compiled model, with every part trainable, that takes raw inputs.

    Args:
        name: One of `names()`.
        num_classes: Replace the head with a fresh one, for this many classes.
        num_labels: The same, for multi-label classification.
        num_targets: The same, for regression.
    """
    checksum, path = info(name)["sha256"], _FOLDER / name / "model.keras"
    if not path.is_file() or hashlib.sha256(path.read_bytes()).hexdigest() != checksum:
        raise ValueError(
            f"{path} is missing or damaged: it does not have the checksum on its card. "
            "Install keras-sae again."
        )
    model = keras.saving.load_model(path)
    if (num_classes, num_labels, num_targets) == (None, None, None):
        return model
    options = BuilderOptions(
        num_classes=num_classes, num_labels=num_labels, num_targets=num_targets
    )
    return model._with_head(options.head(), options.task())
