"""The key that leads a sheet's row back to its table. Users' sheets hold them: it is a format.

`s12-0123456789-abcdef0123` is row 12, a hash of its content, and a hash of its id if it has one.
The letter is `s` for a suggested row, `f` for one from a search for a class, `a` for a random
audit's, and `g` for any other. `r` is an earlier release's suggestion, whose hash takes all the
cells in their order. A random audit's key ends in the rows that it was drawn from: `-of900` for the
first 900, or `-of601to900`.
"""

import hashlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from keras_sae import _tables

COLUMN = "row_key"
SUGGESTED = "s"
FOUND = "f"
AUDIT = "a"
GIVEN = "g"
EARLIER = "r"

_DIGITS = 10
_HASH = rf"[0-9a-f]{{{_DIGITS}}}"
_NUMBER = r"(\d{1,12})"
_KEY = re.compile(rf"([sfagr]){_NUMBER}-({_HASH})(?:-({_HASH}))?(?:-of(?:{_NUMBER}to)?{_NUMBER})?")
_WHOLE = re.compile(r"(-?\d+)(\.0*)?")
_FRACTION = re.compile(r"[+-]?(\d+\.\d*|\.\d+|\d+(?=e[+-]))(e[+-]?\d+)?", re.IGNORECASE)
_MIDNIGHT = re.compile(r"(?<=\d)[ T]00:00:00$")
_CELLS_AT_ONCE = 500_000  # bounds memory


class Key(NamedTuple):
    kind: str
    row: int  # its position when the sheet was written
    content: str
    id: str | None
    drawn_from: range | None = None  # the positions that an audit's rows were drawn from

    @classmethod
    def parse(cls, cell: object) -> Self | None:
        parts = _KEY.fullmatch(str(cell).strip().lower())
        if not parts:
            return None
        kind, number, content, id_hash, first, last = parts.groups()
        drawn_from = range(int(first or 1) - 1, int(last)) if last else None
        return cls(kind, int(number) - 1, content, id_hash, drawn_from)

    def __str__(self) -> str:
        parts = [f"{self.kind}{self.row + 1}", self.content, self.id]
        if rows := self.drawn_from:
            parts.append(f"of{rows.start + 1}to{rows.stop}" if rows.start else f"of{rows.stop}")
        return "-".join(filter(None, parts))


class Keyed(NamedTuple):
    """A table's cells, and what their hashes depend on."""

    cells: pd.DataFrame
    photo_folder: str | None = None  # if they are the paths of a folder's photos
    is_parquet: bool = False

    def take(self, rows: np.ndarray | list[int]) -> Self:
        return self._replace(cells=self.cells.iloc[rows])

    def keys(
        self, rows: np.ndarray, kind: str, id_column: str | None, drawn_from: range | None = None
    ) -> list[Key]:
        chosen = self.take(rows)
        ids = id_hashes(chosen.cells[id_column]) if id_column else [None] * len(rows)
        parts = zip(rows.tolist(), chosen.content_hashes(), ids, strict=True)
        return [Key(kind, row, content, id_hash, drawn_from) for row, content, id_hash in parts]

    def content_hashes(self) -> Iterator[str]:
        """Whatever the columns' order, and however cells are typed. A photo's is its file's."""
        x = self.cells
        if self.photo_folder is not None:
            yield from (_file_hash(Path(self.photo_folder, path)) for path in x["path"])
            return
        names = sorted(x, key=_tables.folded)
        heading = "\x1f".join(map(_tables.folded, names))
        step = max(1, _CELLS_AT_ONCE // max(1, len(names)))
        for start in range(0, len(x), step):
            columns = [plain(x[name].iloc[start : start + step]) for name in names]
            for cells in zip(*columns, strict=True):
                yield _hash("\x1f".join([heading, *cells]))

    def earlier_hashes(self) -> Iterator[str]:
        """Those in keys of the kind `EARLIER`."""
        x = self.cells
        if self.is_parquet:
            integers = x.select_dtypes("integer", exclude=["Int32", "Int64"])
            x = x.astype({name: float for name, values in integers.items() if values.hasnans})
        elif self.photo_folder is None:
            texts = x.select_dtypes(include=["str", object])
            x = x.assign(**{name: values.str.strip() for name, values in texts.items()})
        for row in x.itertuples(index=False, name=None):
            yield _hash("\t".join(map(str, row)))


def id_hashes(ids: pd.Series) -> list[str | None]:
    return [_hash(text) if text else None for text in plain(ids)]


def plain(values: pd.Series) -> np.ndarray:
    """Each cell as text that stays the same when a file is saved in another way. A gap is ""."""
    if values.dtype == "float32":  # by its shortest digits, as a text file has it
        values = pd.Series(values.to_numpy().astype(str))
    cells = _tables.Cells(values)
    texts = np.array([_plain_text(text) for text in cells.text], object)
    return cells.by_row(texts, "")


def without_midnight(text: str) -> str:
    """A typed date has a time of day, which its text in a file has not."""
    return _MIDNIGHT.sub("", text) if text.endswith("00:00:00") else text


def _plain_text(text: str) -> str:
    if whole := _WHOLE.fullmatch(text):
        return whole[1]
    if _FRACTION.fullmatch(text):
        return f"{float(text):.15g}"  # the digits that a spreadsheet keeps
    if text.lower() in ("true", "false"):
        return text.lower()
    return without_midnight(_tables.folded(text, keeps_case=True))


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:_DIGITS]


def _file_hash(path: Path) -> str:
    if not path.is_file():  # a broken link, or a pipe
        return _hash(path.name)
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:_DIGITS]
