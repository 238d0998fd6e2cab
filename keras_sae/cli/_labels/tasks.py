"""A sheet to label as Label Studio's tasks, and the labeling interface that shows them."""

import json
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

from keras_sae import _tables
from keras_sae._utils.files import whole_or_absent
from keras_sae.cli import _thumbnails
from keras_sae.cli._labels import keys
from keras_sae.cli._labels.sheets import Sheet

_SHOWN = "shown_row"  # the name of the element that the answers are about
_PHOTO_SIDE = 512  # pixels


class Guess(NamedTuple):
    """A model's answer for one row: by target, its classes or tags, or a number."""

    answers: dict[str, list[str] | float]
    confidence: float | None


def interface_path(path: Path) -> Path:
    return path.with_suffix(".xml")


def write(path: Path, sheet: Sheet, guesses: list[Guess] | None) -> None:
    """Each task holds its photo, so Label Studio needs no access to the files."""
    columns = {name: _tables.exact(values) for name, values in sheet.cells.items()}
    tasks = []
    for row, key in enumerate(sheet.row_keys):
        cells = {name: _tables.as_text(values[row]) for name, values in columns.items()}
        data = cells | {keys.COLUMN: key, "row_text": _shown_text(cells)}
        if sheet.photos:
            data["row_image"] = _thumbnails.data_url(sheet.photos[row], _PHOTO_SIDE)
        task: dict[str, Any] = {"data": data}
        if guesses:
            task["predictions"] = [_prediction(guesses[row])]
        tasks.append(task)
    with whole_or_absent(path) as partial:
        partial.write_text(json.dumps(tasks, indent=1), "utf-8")
    with whole_or_absent(interface_path(path)) as partial:
        partial.write_text(_interface(sheet), "utf-8")


def _shown_text(cells: dict[str, str]) -> str:
    if len(cells) == 1:
        return "".join(cells.values())
    return "\n".join(f"{name}: {cell}" for name, cell in cells.items())


def _prediction(guess: Guess) -> dict[str, Any]:
    results = []
    for target, answer in guess.answers.items():
        kind = "choices" if isinstance(answer, list) else "number"
        if answer != []:
            result = {"from_name": target, "to_name": _SHOWN, "type": kind, "value": {kind: answer}}
            results.append(result)
    prediction: dict[str, Any] = {"model_version": "keras-sae", "result": results}
    if guess.confidence is not None:
        prediction["score"] = guess.confidence
    return prediction


def _interface(sheet: Sheet) -> str:
    view = ElementTree.Element("View")
    if sheet.photos:
        ElementTree.SubElement(view, "Image", name=_SHOWN, value="$row_image")
    text_name = "shown_cells" if sheet.photos else _SHOWN
    ElementTree.SubElement(view, "Text", name=text_name, value="$row_text")
    for target in sheet.targets:
        ElementTree.SubElement(view, "Header", value=target)
        view.append(_control(target, sheet))
    ElementTree.indent(view)
    return ElementTree.tostring(view, "unicode") + "\n"


def _control(target: str, sheet: Sheet) -> ElementTree.Element:
    if sheet.task == "regression":
        return ElementTree.Element("Number", name=target, toName=_SHOWN, step="any")
    if not sheet.choices:
        return ElementTree.Element("TextArea", name=target, toName=_SHOWN, maxSubmissions="1")
    how_many = "multiple" if sheet.takes_several else "single"
    control = ElementTree.Element("Choices", name=target, toName=_SHOWN, choice=how_many)
    for choice in sheet.choices:
        ElementTree.SubElement(control, "Choice", value=choice)
    return control
