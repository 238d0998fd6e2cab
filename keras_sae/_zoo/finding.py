"""From an entry's name to its card and its model."""

import json
import os
from pathlib import Path
from typing import TYPE_CHECKING

from keras_sae._utils.arguments import FilePath
from keras_sae._zoo import hub
from keras_sae._zoo.layout import CARD_FILE, MODEL_FILE, Card, checksum

if TYPE_CHECKING:  # listing the zoo must not start a backend
    import keras

# A wheel has the entries inside the package, and a checkout beside it.
_PACKAGE = Path(__file__).parent.parent
_INSTALLED = _PACKAGE / "_zoo_files"
_FOLDER = _INSTALLED if _INSTALLED.is_dir() else _PACKAGE.parent / "zoo"


def names() -> list[str]:
    return sorted(card.parent.name for card in _FOLDER.glob(f"*/{CARD_FILE}"))


def is_entry(name: FilePath) -> bool:
    """Whether it names one in the zoo or in a folder, or has the form of one on the hub."""
    return name in names() or bool(hub.repository_of(name)) or (Path(name) / CARD_FILE).is_file()


def card_of(name: FilePath, revision: str | None = None) -> Card:
    return _read_card(_folder(name, revision, [CARD_FILE]))


def opened(name: FilePath, revision: str | None = None) -> "keras.Model":
    """The entry's model, if its file has the card's checksum and is safe to load."""
    import keras

    folder = _folder(name, revision, [CARD_FILE, MODEL_FILE])
    path = folder / MODEL_FILE
    wanted = _read_card(folder)["sha256"]
    if not path.is_file() or checksum(path) != wanted:
        remedy = "Install keras-sae" if name in names() else "Copy or save it"
        raise ValueError(
            f"{path} is missing or damaged: it does not have the checksum on its card. "
            f"{remedy} again."
        )
    return keras.saving.load_model(path, safe_mode=True)


def _folder(name: FilePath, revision: str | None, files: list[str]) -> Path:
    """Where these files of an entry lie. The zoo's own names win over folders of the same name."""
    if repository := hub.repository_of(name, revision):
        return hub.downloaded(repository, files)
    if name in names():
        return _FOLDER / name
    if not is_entry(name):
        raise ValueError(
            f"The zoo has no model {os.fspath(name)!r}, and no folder of that name holds a card. "
            f"It has: {', '.join(names())}"
        )
    return Path(name)


def _read_card(folder: Path) -> Card:
    path = folder / CARD_FILE
    try:
        card = json.loads(path.read_bytes())
    except ValueError:
        card = None
    if not isinstance(card, dict) or "sha256" not in card:
        raise ValueError(f"{path} is damaged, or is not a card that `zoo.save` wrote.")
    return card
