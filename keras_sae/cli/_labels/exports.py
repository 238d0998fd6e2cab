"""What Label Studio and doccano export, as plain rows and labels."""

import contextlib
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from keras_sae import _tables

# What the tools add to each record.
OWN_COLUMNS = (
    *("id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time", "agreement"),
    *("comments", "row_text", "row_image"),
)
_ANSWERS = ("choices", "taxonomy", "number", "rating", "text")
_OF_PARTS = {"start", "x", "points", "rle"}  # the keys of a span or a region
_DOCCANO_JOINT = re.compile(r"(?<=\w)#(?=\w)")
_HEAD = 1000  # bytes


def is_json_array(path: Path) -> bool:
    if path.suffix.lower() != ".json":
        return False
    with path.open("rb") as file:
        return file.read(_HEAD).lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"[")


def read_json_array(path: Path, targets: list[str]) -> pd.DataFrame:
    """A row of text for each record, or for each annotation of a task."""
    try:
        records = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is not valid JSON ({error}).") from None
    numbers = []
    rows = []
    for number, record in enumerate(records, 1):
        try:
            own_rows = list(_rows_of(record, targets))
        except (AttributeError, KeyError, TypeError, IndexError):
            raise ValueError(f"Task {number} of {path} is not as labeling tools export.") from None
        except ValueError as error:
            raise ValueError(f"Task {number} of {path}: {error}") from None
        numbers += [number] * len(own_rows)
        rows += [{name: _tables.as_text(cell) for name, cell in row.items()} for row in own_rows]
    return pd.DataFrame(rows, pd.Index(numbers, name="task"), dtype=object).fillna("")


def plain_labels(labels: pd.Series, columns: list[str]) -> pd.Series:
    """In their flat exports, doccano joins tags by #, and Label Studio nests numbers."""
    if labels.name == "label" and {"id", "text", "Comments"} <= set(columns):
        return labels.map(lambda label: _DOCCANO_JOINT.sub(";", label))
    return labels.map(_unnested)


def _unnested(label: str) -> str:
    if not label.startswith("[{"):
        return label
    with contextlib.suppress(ValueError, KeyError, TypeError, IndexError):
        (value,) = json.loads(label.replace("'", '"'))
        return _tables.as_text(_answer(value))
    return label


def _rows_of(record: dict[str, Any], targets: list[str]) -> Iterator[dict[str, object]]:
    if not isinstance(record.get("data"), dict):
        yield record
        return
    annotations = [
        given for given in record.get("annotations", []) if not given.get("was_cancelled")
    ]
    if not annotations:
        yield record["data"] | dict.fromkeys(targets, "")
    for annotation in annotations:
        yield record["data"] | _answers(annotation["result"], targets)


def _answers(results: list[dict[str, Any]], targets: list[str]) -> dict[str, object]:
    """By target. An annotation that chose nothing has an empty list."""
    answers = {result["from_name"]: result["value"] for result in results if "value" in result}
    if len(targets) == 1 and targets[0] not in answers and answers:
        # A box for remarks may stand beside the choices.
        closed = [value for value in answers.values() if "text" not in value]
        if len(closed) > 1:
            raise ValueError(f"It answers {', '.join(answers)}. Name one of those in --target.")
        answers = {targets[0]: [*closed, *answers.values()][0]}
    return {name: _answer(answers[name]) if name in answers else [] for name in targets}


def _answer(value: dict[str, Any]) -> object:
    kinds = [kind for kind in _ANSWERS if kind in value]
    if not kinds or _OF_PARTS & value.keys():
        raise ValueError("It marks a span or a region, but a label is for a whole row.")
    answer = value[kinds[0]]
    if kinds[0] == "taxonomy":
        answer = [path[-1] for path in answer]
    if isinstance(answer, list) and len(answer) == 1:
        return answer[0]
    return answer
