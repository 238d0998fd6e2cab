"""The key that leads a sheet's row back to its table. Users' sheets hold them: it is a format.

`s12-0123456789-abcdef0123` is row 12, a hash of its content, and with --id a hash of its id. The
letter is `s` for a suggested row and `a` for an audit's. `r` is an earlier release's suggestion,
whose hash takes all the cells in their order.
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
AUDIT = "a"
EARLIER = "r"

_DIGITS = 10
_HASH = rf"[0-9a-f]{{{_DIGITS}}}"
_KEY = re.compile(rf"([sar])(\d{{1,12}})-({_HASH})(?:-({_HASH}))?")
_WHOLE = re.compile(r"(-?\d+)(\.0*)?")
_FRACTION = re.compile(r"[+-]?(\d+\.\d*|\.\d+|\d+(?=e[+-]))(e[+-]?\d+)?", re.IGNORECASE)
_MIDNIGHT = re.compile(r"(?<=\d)[ T]00:00:00$")
_CELLS_AT_ONCE = 500_000  # bounds memory


class Key(NamedTuple):
    kind: str
    row: int  # its position when the sheet was written
    content: str
    id: str | None

    @classmethod
    def parse(cls, cell: object) -> Self | None:
        parts = _KEY.fullmatch(str(cell).strip().lower())
        if not parts:
            return None
        kind, number, content, id_hash = parts.groups()
        return cls(kind, int(number) - 1, content, id_hash)

    def __str__(self) -> str:
        text = f"{self.kind}{self.row + 1}-{self.content}"
        return f"{text}-{self.id}" if self.id else text


def of_rows(x: pd.DataFrame, rows: np.ndarray, kind: str, id_column: str | None) -> list[Key]:
    chosen = x.iloc[rows]
    ids = id_hashes(chosen[id_column]) if id_column else [None] * len(rows)
    parts = zip(rows.tolist(), content_hashes(chosen), ids, strict=True)
    return [Key(kind, row, content, id_hash) for row, content, id_hash in parts]


def content_hashes(x: pd.DataFrame) -> Iterator[str]:
    """Whatever the columns' order, and however their cells are typed. A photo's is its file's."""
    if is_folder(x):
        yield from (_file_hash(Path(x.attrs["folder"], path)) for path in x["path"])
        return
    names = sorted(x, key=_tables.folded)
    heading = "\x1f".join(map(_tables.folded, names))
    step = max(1, _CELLS_AT_ONCE // max(1, len(names)))
    for start in range(0, len(x), step):
        columns = [plain(x[name].iloc[start : start + step]) for name in names]
        for cells in zip(*columns, strict=True):
            yield _hash("\x1f".join([heading, *cells]))


def id_hashes(ids: pd.Series) -> list[str | None]:
    return [_hash(text) if text else None for text in plain(ids)]


def earlier_hashes(x: pd.DataFrame) -> Iterator[str]:
    for row in x.itertuples(index=False, name=None):
        yield _hash("\t".join(map(str, row)))


def as_earlier_keyed(x: pd.DataFrame) -> pd.DataFrame:
    """The cells as `earlier_hashes` takes them."""
    if is_folder(x):
        return x
    if not x.attrs["is_parquet"]:
        texts = x.select_dtypes(exclude="number")
        return x.assign(**{name: values.str.strip() for name, values in texts.items()})
    integers = x.select_dtypes("integer", exclude=["Int32", "Int64"])
    return x.astype({name: float for name, values in integers.items() if values.hasnans})


def plain(values: pd.Series) -> np.ndarray:
    """Each cell as text that stays the same when a file is saved in another way. A gap is ""."""
    if values.dtype == "float32":  # by its shortest digits, as a text file has it
        values = pd.Series(values.to_numpy().astype(str))
    cells = _tables.Cells(values)
    texts = np.array([_plain_text(text) for text in cells.text], object)
    return cells.by_row(texts, "")


def is_folder(x: pd.DataFrame) -> bool:
    return x.index.name == "file"


def _plain_text(text: str) -> str:
    if whole := _WHOLE.fullmatch(text):
        return whole[1]
    if _FRACTION.fullmatch(text):
        return f"{float(text):.15g}"  # the digits that a spreadsheet keeps
    if text.lower() in ("true", "false"):
        return text.lower()
    return _MIDNIGHT.sub("", _tables.folded(text, keeps_case=True))


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:_DIGITS]


def _file_hash(path: Path) -> str:
    if not path.is_file():  # a broken link, or a pipe
        return _hash(path.name)
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:_DIGITS]
