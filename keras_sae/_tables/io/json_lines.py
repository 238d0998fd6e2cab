"""A table in JSON Lines: an object on each line, whose keys are the columns."""

import itertools
import json
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from keras_sae._tables.frames import check_size
from keras_sae._tables.io import grid, streams
from keras_sae._tables.parsing.cells import as_text, whole_characters

SUFFIXES = (".jsonl", ".ndjson", ".json")


def chunks(path: Path, layout: grid.Layout) -> Iterator[pd.DataFrame]:
    """Every cell as text. The file is read twice, since a key may first appear in the last line."""
    keys = _all_keys(path, layout)
    names = [_text(key).strip() for key in keys]
    rows_per_chunk = max(1, grid.CHUNK_CELLS // len(keys))
    records = _records(path, layout.encoding)
    while chunk := dict(itertools.islice(records, rows_per_chunk)):
        cells = [[_text(record.get(key)) for key in keys] for record in chunk.values()]
        index = pd.Index(chunk.keys(), dtype=int, name="line")
        yield pd.DataFrame(cells, index=index, columns=names, dtype=object)


def _text(value: object) -> str:
    text = as_text(value)
    return text if text.isascii() else whole_characters(text)


def _all_keys(path: Path, layout: grid.Layout) -> list[str]:
    """In the order in which they first appear."""
    keys: dict[str, None] = {}
    for _, record in _records(path, layout.encoding):
        keys |= dict.fromkeys(record)
        check_size(len(keys), layout.rows_to_hold)
    if not keys:
        raise ValueError("The file holds no table.")
    return list(keys)


def _records(path: Path, encoding: str | None) -> Iterator[tuple[int, dict[str, object]]]:
    """The number and the object of each line that is not blank."""
    with streams.lines(path, encoding) as lines:
        for number, line in enumerate(lines, 1):
            if not line.strip():
                continue
            try:
                record = json.loads(line)
            except (RecursionError, json.JSONDecodeError):
                record = None
            if not isinstance(record, dict):
                raise ValueError(f"Line {number} is not one JSON object, as in JSON Lines.")
            yield number, record
