"""Label Studio: a sheet as its tasks and their labeling interface, and its exports as a table."""

import contextlib
import json
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple
from xml.etree import ElementTree

import pandas as pd

from keras_sae import _tables
from keras_sae._utils.files import whole_or_absent
from keras_sae.labeling import _photos
from keras_sae.labeling._sheets import keys

if TYPE_CHECKING:
    from keras_sae.labeling._sheets.writing import Sheet

_SHOWN = "shown_row"  # the name of the element that the answers are about
_PHOTO_SIDE = 512  # pixels
_NOT_IN_XML = re.compile("[\x00-\x1f\ud800-\udfff\ufffe\uffff]")

# What it adds to each record of a flat export, and what our tasks do.
_TELLING_COLUMNS = {"annotation_id", "annotator", "lead_time"}
_OWN_COLUMNS = [*_TELLING_COLUMNS, "agreement", "row_text", "row_image"]
_OVERWRITTEN_COLUMNS = ["id", "created_at", "updated_at"]
_ANSWERS = ("choices", "taxonomy", "number", "rating", "text")
_OF_PARTS = {"start", "x", "points", "rle"}  # the keys of a span or a region
_HEAD = 1000  # bytes


class Guess(NamedTuple):
    """A model's answer for one row: by target, its classes or tags, or a number."""

    answers: dict[str, list[str] | float]
    confidence: float | None


def interface_path(path: Path) -> Path:
    return path.with_suffix(".xml")


def write(path: Path, sheet: "Sheet", guesses: list[Guess] | None) -> None:
    """Each task holds its photo, so Label Studio needs no access to the files."""
    columns = {name: _tables.exact(values) for name, values in sheet.cells.items()}
    tasks = []
    for row, key in enumerate(sheet.row_keys):
        cells = {name: _tables.as_text(values[row]) for name, values in columns.items()}
        data = cells | {keys.COLUMN: key, "row_text": _shown_text(cells)}
        if sheet.photos:
            data["row_image"] = _photos.data_url(sheet.photos[row], _PHOTO_SIDE)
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
        value = [as_xml(name) for name in answer] if isinstance(answer, list) else answer
        if value != []:
            names = {"from_name": as_xml(target), "to_name": _SHOWN}
            results.append({**names, "type": kind, "value": {kind: value}})
    prediction: dict[str, Any] = {"model_version": "keras-sae", "result": results}
    if guess.confidence is not None:
        prediction["score"] = guess.confidence
    return prediction


def _interface(sheet: "Sheet") -> str:
    view = ElementTree.Element("View")
    if sheet.photos:
        ElementTree.SubElement(view, "Image", name=_SHOWN, value="$row_image")
    text_name = "shown_cells" if sheet.photos else _SHOWN
    ElementTree.SubElement(view, "Text", name=text_name, value="$row_text")
    for target in sheet.targets:
        ElementTree.SubElement(view, "Header", value=_as_caption(target))
        view.append(_control(as_xml(target), sheet))
    ElementTree.indent(view)
    return ElementTree.tostring(view, "unicode") + "\n"


def _control(target: str, sheet: "Sheet") -> ElementTree.Element:
    if sheet.task == "regression":
        return ElementTree.Element("Number", name=target, toName=_SHOWN, step="any")
    if not sheet.choices:
        return ElementTree.Element("TextArea", name=target, toName=_SHOWN, maxSubmissions="1")
    how_many = "multiple" if sheet.takes_several else "single"
    control = ElementTree.Element("Choices", name=target, toName=_SHOWN, choice=how_many)
    for choice in sheet.choices:
        element = ElementTree.SubElement(control, "Choice", value=_as_caption(choice))
        if "$" in choice:  # the alias is what an answer holds
            element.set("alias", as_xml(choice))
    return control


def as_xml(name: str) -> str:
    """With a space for each character that XML cannot hold."""
    return _NOT_IN_XML.sub(" ", name).strip()


def _as_caption(name: str) -> str:
    """The editor would read $5 as a variable."""
    return as_xml(name).replace("$", "\N{FULLWIDTH DOLLAR SIGN}")


def is_json_array(path: Path) -> bool:
    if path.suffix.lower() != ".json":
        return False
    with path.open("rb") as file:
        return file.read(_HEAD).lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"[")


def read_json_array(path: Path) -> tuple[pd.DataFrame, list[str] | None]:
    """A row of text for each record, or for each annotation of a task, as in a flat export.

    Of tasks, it also gives the questions that were answered, but not a box for remarks beside them.
    """
    try:
        records = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is not valid JSON ({error}).") from None
    numbers = []
    rows = []
    is_closed: dict[str, bool] = {}
    for number, record in enumerate(records, 1):
        try:
            for cells, own_answers in _annotations_of(record):
                is_closed |= {name: "text" not in values[0] for name, values in own_answers.items()}
                numbers.append(number)
                rows.append((cells, own_answers))
        except (AttributeError, KeyError, TypeError, IndexError):
            raise ValueError(f"Task {number} of {path} is not as labeling tools export.") from None
    unanswered = dict.fromkeys(is_closed, "")  # a task's data is no answer
    texts = [_texts(cells | unanswered | own_answers) for cells, own_answers in rows]
    table = pd.DataFrame(texts, pd.Index(numbers, name="task"), dtype=object).fillna("")
    if not any(isinstance(record.get("data"), dict) for record in records):
        return table, None
    return table, [name for name in is_closed if is_closed[name]] or list(is_closed)


def is_export(table: pd.DataFrame) -> bool:
    return "annotation_id" in table or len(_TELLING_COLUMNS & set(table)) > 1


def has_taxonomy(labels: pd.DataFrame) -> bool:
    """Such cells tell their format, even where its columns were deleted."""
    return any(cell.startswith('[{"taxonomy"') for cell in labels.to_numpy().ravel())


def own_columns(table: pd.DataFrame, questions: list[str] | None) -> list[str]:
    """Only the whole JSON, which tells its `questions`, keeps a task's data apart from these."""
    return _OWN_COLUMNS + (_OVERWRITTEN_COLUMNS if questions is None else [])


def answers(
    labels: pd.DataFrame, table: pd.DataFrame, has_tags: bool, leaves: dict[str, str], name: str
) -> pd.DataFrame:
    """Its nested values as plain labels. An annotation that chose no tag says that there is none.

    `leaves` gains a name for each new path of a taxonomy: its leaf, unless another path has that.
    """
    found = labels.copy()
    for target, cells in labels.items():
        chosen = [
            _chosen(cell, f"{_tables.place(cells.index, row)} of {name}")
            for row, cell in enumerate(cells)
        ]
        _name_leaves(
            [item for items in chosen for item in items or [] if isinstance(item, list)], leaves
        )
        found[target] = [
            cell if items is None else _as_label(items, leaves)
            for cell, items in zip(cells, chosen, strict=True)
        ]
    marker = "annotation_id" if "annotation_id" in table else "annotator"
    if not has_tags or marker not in table:
        return found
    is_annotated = (table[[marker]] != "").to_numpy()
    return found.mask((found == "") & is_annotated, "[]")


def _annotations_of(record: dict[str, Any]) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
    """For each that was not cancelled: the task's cells, and by question the answers' values."""
    if not isinstance(record.get("data"), dict):
        yield record, {}
        return
    annotations = [one for one in record.get("annotations", []) if not one.get("was_cancelled")]
    if not annotations:
        yield record["data"] | {"annotation_id": ""}, {}
    for number, annotation in enumerate(annotations, 1):
        results = [result for result in annotation["result"] if "value" in result]
        own = {"annotation_id": number, "annotator": annotation.get("completed_by")}
        yield record["data"] | own, {result["from_name"]: [result["value"]] for result in results}


def _texts(cells: dict[str, Any]) -> dict[str, str]:
    return {
        name: json.dumps(cell) if isinstance(cell, list | dict) else _tables.as_text(cell).strip()
        for name, cell in cells.items()
    }


def _chosen(cell: str, place: str) -> list[Any] | None:
    """The answers in a cell that nests them, or None if it is plain."""
    values = None
    if cell.startswith(("[{", "{")):
        with contextlib.suppress(ValueError, RecursionError):
            values = json.loads(cell)
    if isinstance(values, dict):
        values = [values]
    if not values or not all(isinstance(value, dict) for value in values):
        return None
    items = []
    for value in values:
        kinds = [kind for kind in _ANSWERS if kind in value]
        if not kinds or _OF_PARTS & value.keys():
            raise ValueError(
                f"{place[0].upper()}{place[1:]} marks a span or a region, but a label is for a "
                "whole row."
            )
        answer = value[kinds[0]]
        items += answer if isinstance(answer, list) else [answer]
    return items


def _name_leaves(paths: list[list[str]], leaves: dict[str, str]) -> None:
    new = {_joined(path): str(path[-1]) for path in paths if path and _joined(path) not in leaves}
    uses = Counter(map(_tables.spelling_key, [*new.values(), *leaves.values()]))
    for path, leaf in new.items():
        leaves[path] = leaf if uses[_tables.spelling_key(leaf)] == 1 else path


def _joined(path: list[str]) -> str:
    return " > ".join(map(str, path))


def _as_label(items: list[Any], leaves: dict[str, str]) -> str:
    names = [
        leaves[_joined(item)] if isinstance(item, list) else item for item in items if item != []
    ]
    return _tables.as_text(names[0]).strip() if len(names) == 1 else json.dumps(names)
