"""Writing an entry: the model, its card, and a README that Hugging Face shows as a model card."""

import html
import json
import re
import tempfile
import zipfile
from pathlib import Path
from typing import TYPE_CHECKING

from keras_sae._utils.files import whole_or_absent
from keras_sae._zoo.layout import CARD_FILE, MODEL_FILE, README_FILE, Card, checksum

if TYPE_CHECKING:
    import keras

_MARK = "<!-- keras_sae.zoo.save rewrites this file, unless you delete this line. -->"
_FACTS = {
    "task": "Task",
    "input_shape": "Shape of a row",
    "input_range": "Range of the inputs",
    "classes": "Classes",
    "data": "Data",
    "labels": "Labels",
    "measured": "Scores",
    "recipe": "Recipe",
    "license": "Licence",
    "sha256": "SHA-256",
}


def write(model: "keras.Model", card: Card, folder: Path, address: str) -> None:
    """`address` is what `zoo.load` will be given. A README of the user's own stays."""
    # Before anything is written, since a value may be something that JSON cannot hold.
    card = json.loads(json.dumps(card, default=lambda array: array.tolist()))
    folder.mkdir(parents=True, exist_ok=True)
    with (
        whole_or_absent(folder / CARD_FILE) as new_card,
        whole_or_absent(folder / MODEL_FILE) as new_model,
    ):
        _save_compressed(model, new_model)
        card["sha256"] = checksum(new_model)
        new_card.write_text(_card_text(card))
    readme = folder / README_FILE
    if not readme.exists() or _MARK.encode() in readme.read_bytes():
        with whole_or_absent(readme) as new_readme:
            new_readme.write_text(_readme_text(card, address), encoding="utf-8")


def _save_compressed(model: "keras.Model", path: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        plain = Path(scratch) / MODEL_FILE
        model.save(plain)
        with zipfile.ZipFile(plain) as old, zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as new:
            for member in old.namelist():
                new.writestr(member, old.read(member))


def _card_text(card: Card) -> str:
    """One entry a line. JSON's own indenting would give a line to every number in a list."""
    lines = [f" {json.dumps(key)}: {json.dumps(value)}" for key, value in card.items()]
    return "{\n" + ",\n".join(lines) + "\n}\n"


def _readme_text(card: Card, address: str) -> str:
    from huggingface_hub import ModelCardData

    tags = ["keras-sae", "supervised-autoencoder"]
    metadata = ModelCardData(license=card["license"], library_name="keras", tags=tags)
    facts = [f"- {title}: {_as_text(card[key])}" for key, title in _FACTS.items() if card.get(key)]
    sections = [
        f"---\n{metadata.to_yaml()}\n---",
        _MARK,
        f"# {_as_text(card['name'])}",
        _as_text(card["description"]),
        "A supervised autoencoder for Keras 3. It takes raw inputs, and loads with `keras_sae`:",
        f"```python\nfrom keras_sae import zoo\n\nmodel = zoo.load({address!r})\n```",
        "\n".join(facts),
    ]
    return "\n\n".join(filter(None, sections)) + "\n"


def _as_text(value: object) -> str:
    """On one line, and with nothing that Markdown or HTML would act on."""
    if isinstance(value, dict):
        return "; ".join(f"{_as_text(key)}: {_as_text(part)}" for key, part in value.items())
    if isinstance(value, list):
        return ", ".join(map(_as_text, value))
    line = html.escape(" ".join(str(value).split()), quote=False)
    return re.sub(r"[\\`*_\[\]#]", r"\\\g<0>", line)
