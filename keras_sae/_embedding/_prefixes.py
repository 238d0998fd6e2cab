"""What an encoder was trained to find before each text."""

import re
from pathlib import Path

from keras_sae._embedding._weights import read_json

E5_PREFIX = "query: "  # the family's cards ask for it wherever vectors serve as features
_E5_NAME = re.compile(r"(?<![a-z0-9])e5[-_](small|base|large)(?!.*instruct)", re.IGNORECASE)
_PROMPT_NAMES = ("classification", "Classification", "query")  # the most apt first


def declared(folder: Path) -> str:
    """The prefix that the encoder's configuration or its name calls for, if any."""
    config = read_json(folder / "config_sentence_transformers.json")
    prompts = config.get("prompts") or {}
    for name in (config.get("default_prompt_name"), *_PROMPT_NAMES):
        if prompts.get(name):
            return prompts[name]
    return E5_PREFIX if _is_named_e5(folder) else ""


def _is_named_e5(folder: Path) -> bool:
    """The E5 family's configurations name no prompt."""
    origin = read_json(folder / "config.json").get("_name_or_path") or ""
    repositories = [part for part in folder.parts if part.startswith("models--")]  # the hub's cache
    return any(_E5_NAME.search(name) for name in (folder.name, Path(origin).name, *repositories))
