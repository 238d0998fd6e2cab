"""Finding the rows of a file of labels by what it shows of them: an id, a text, a photo's name."""

import re
from collections import Counter
from pathlib import PurePosixPath
from typing import NamedTuple, TypeAlias
from urllib.parse import unquote

import numpy as np
import pandas as pd

from keras_sae import _tables
from keras_sae.cli._labels import keys
from keras_sae.cli._labels.copies import NOWHERE, Copies

_Pairs: TypeAlias = dict[str, str]  # for columns of the file, the table's with the same content

# Rules of thumb. Shares of distinct values, from which columns tell a table's rows apart:
_DISTINCT = 0.25  # texts may have copies
_DISTINCT_NUMBERS = 0.9  # any numbers are likely to be among other numbers
_MOST = 0.5  # of a file's rows
_LEAST_IN_PLACE = 10  # rows; fewer may all find a look-alike in their place by chance
_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-")  # which Label Studio puts before a file's name


class Match(NamedTuple):
    """For each row of a file its row in the table, or `NOWHERE`, and by which columns."""

    rows: np.ndarray
    columns: list[str]

    @property
    def found(self) -> int:
        return int((self.rows != NOWHERE).sum())


def same_names(cells: pd.DataFrame, x: pd.DataFrame) -> _Pairs:
    """In the file's order."""
    names = {_tables.folded(name): name for name in x}
    pairs: _Pairs = {}
    for name in cells:
        paired = name if name in x else names.get(_tables.folded(name))
        if paired is not None and paired not in pairs.values():
            pairs[name] = paired
    return pairs


def in_a_sheet(
    cells: pd.DataFrame, x: pd.DataFrame, id_column: str | None, places: np.ndarray
) -> np.ndarray:
    """For rows whose keys fit no longer, and that once stood at `places`.

    Without an id, every column that is left must agree: in that place, or in one row alone.
    """
    if keys.is_folder(x):
        return _by_file_name(cells, x).rows
    pairs = same_names(cells, x)
    by_id = {name: paired for name, paired in pairs.items() if paired == id_column}
    if by_id or not pairs:
        return _match(cells, x, by_id).rows
    if len(cells) >= _LEAST_IN_PLACE and _are_in_place(cells, x, pairs, places):
        return places
    rows = _match(cells, x, pairs).rows
    has_copy = x[list(pairs.values())].astype(str).duplicated(keep=False).to_numpy()
    return np.where(has_copy[rows], NOWHERE, rows)


def _are_in_place(cells: pd.DataFrame, x: pd.DataFrame, pairs: _Pairs, places: np.ndarray) -> bool:
    if places.min() < 0 or places.max() >= len(x):
        return False
    there = x.iloc[places]
    return all((keys.plain(cells[name]) == keys.plain(there[pairs[name]])).all() for name in pairs)


def in_any_file(cells: pd.DataFrame, x: pd.DataFrame, id_column: str | None) -> Match:
    """By the id if there is one, and otherwise by the columns that find most rows."""
    if keys.is_folder(x):
        return _by_file_name(cells, x)
    pairs = same_names(cells, x)
    pairs |= same_values(cells.drop(columns=list(pairs)), x, id_column)
    by_id = {name: paired for name, paired in pairs.items() if paired == id_column}
    others = {
        name: paired
        for name, paired in pairs.items()
        if not (name in by_id or _is_called_id(name)) and _are_most_in(cells[name], x[paired])
    }
    by_content = _match(cells, x, others)
    if by_id:
        match = _match(cells, x, by_id)
        if match.found and not _contradicts(by_content, match, x):
            return match
    return max(_match(cells, x, pairs), by_content, key=lambda match: match.found)


def _is_called_id(name: str) -> bool:
    """Labeling tools number their own records under this name."""
    return _tables.folded(name) == "id"


def _contradicts(by_content: Match, by_id: Match, x: pd.DataFrame) -> bool:
    """Whether the ids mostly lead to rows with other content, so that they are not the table's."""
    is_found = by_content.rows != NOWHERE
    if by_content.found <= _MOST * len(is_found):
        return False
    content = x[by_content.columns]
    expected = content.iloc[by_content.rows[is_found]].astype(str).to_numpy()
    at_ids = content.iloc[by_id.rows[is_found]].astype(str).to_numpy()
    agrees = (expected == at_ids).all(1) & (by_id.rows[is_found] != NOWHERE)
    return bool(agrees.mean() <= _MOST)


def same_values(cells: pd.DataFrame, x: pd.DataFrame, id_column: str | None) -> _Pairs:
    """Columns that the file calls otherwise. Where two of the table's fit, only the id counts."""
    if cells.empty:
        return {}
    candidates = {name: set(keys.plain(x[name])) for name in x if _may_name_rows(x[name])}
    pairs = {}
    for name, values in cells.items():
        given = set(keys.plain(values)) - {""}
        fitting = [
            paired
            for paired, known in candidates.items()
            if len(given & known) > _MOST * len(given)
        ]
        if id_column in fitting:
            fitting = [id_column]
        if len(fitting) == 1 and len(given) > _DISTINCT * len(cells):
            pairs[name] = fitting[0]
    return pairs


def _may_name_rows(values: pd.Series) -> bool:
    cells = _tables.Cells(values)
    if values.dtype == float or cells.text.empty:
        return False
    least = _DISTINCT_NUMBERS if cells.numbers.is_number.all() else _DISTINCT
    return len(cells.text) >= least * len(values)


def _are_most_in(values: pd.Series, known: pd.Series) -> bool:
    return bool(pd.Series(keys.plain(values)).isin(keys.plain(known)).mean() > _MOST)


def _match(cells: pd.DataFrame, x: pd.DataFrame, pairs: _Pairs) -> Match:
    """It finds nothing by columns that many rows share."""
    nothing = Match(np.full(len(cells), NOWHERE), [])
    if not pairs:
        return nothing
    known = [keys.plain(x[paired]) for paired in pairs.values()]
    given = [
        _with_zeros(keys.plain(cells[name]), column)
        for name, column in zip(pairs, known, strict=True)
    ]
    in_table = list(zip(*known, strict=True))
    if len(set(in_table)) < _DISTINCT * len(x) and len(pairs) < x.shape[1]:
        return nothing
    wanted = [row if any(row) else None for row in zip(*given, strict=True)]
    copies = Copies(in_table, wanted)
    taken: set[int] = set()
    rows = [copies.take(row, taken) for row in wanted]
    return Match(np.array(rows, int), list(pairs.values()))


def _with_zeros(given: np.ndarray, known: np.ndarray) -> list[str]:
    """A spreadsheet saves the id 007 as 7."""
    distinct = set(known)
    padded = {text.lstrip("0"): text for text in distinct if text.isdigit() and text.strip("0")}
    return [text if text in distinct else padded.get(text, text) for text in map(str, given)]


def _by_file_name(cells: pd.DataFrame, x: pd.DataFrame) -> Match:
    """By the column that finds most photos, each by as much of its path as tells it from others."""
    endings = [(ending, row) for row, path in enumerate(x["path"]) for ending in _endings(path)]
    counts = Counter(ending for ending, _ in endings)
    row_of = {ending: row for ending, row in endings if counts[ending] == 1}
    row_of |= {_endings(path)[0]: row for row, path in enumerate(x["path"])}
    matches = [Match(np.full(len(cells), NOWHERE), [])]
    for name in sorted(cells, key=_is_called_id):
        rows = [_photo_row(path, row_of) for path in keys.plain(cells[name])]
        matches.append(Match(np.array(rows, int), ["path"]))
    return max(matches, key=lambda match: match.found)


def _photo_row(path: str, row_of: dict[str, int]) -> int:
    from_url = PurePosixPath(unquote(path).rpartition("?d=")[2])
    uploaded = _UPLOAD_PREFIX.sub("", from_url.name)
    for ending in [*_endings(path), *_endings(str(from_url)), uploaded]:
        if ending in row_of:
            return row_of[ending]
    return NOWHERE


def _endings(path: str) -> list[str]:
    """For a/b.png: itself, b.png and b."""
    parts = _tables.folded(path, keeps_case=True).replace("\\", "/").split("/")
    endings = ["/".join(parts[start:]) for start in range(len(parts))]
    return list(dict.fromkeys([*endings, PurePosixPath(parts[-1]).stem]))
