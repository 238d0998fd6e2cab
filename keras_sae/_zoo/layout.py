"""An entry is a folder of a model and its card, with a README for people."""

import hashlib
from pathlib import Path
from typing import Any, TypeAlias

CARD_FILE = "card.json"
MODEL_FILE = "model.keras"
README_FILE = "README.md"

Card: TypeAlias = dict[str, Any]


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
