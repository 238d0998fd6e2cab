"""Reading a user's table in chunks, whatever kind of file holds it."""

import bz2
import contextlib
import gzip
import io
import itertools
import json
import lzma
import zipfile
import zlib
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import IO, Any

import pandas as pd

from keras_sae._embedding import SUFFIXES
from keras_sae._tables.io import delimited as _delimited
from keras_sae._tables.io import grid as _grid
from keras_sae._tables.io import workbooks as _workbooks
from keras_sae._tables.io.grid import Layout
from keras_sae._tables.limits import check_width
from keras_sae._tables.parsing import numbers as _numbers
from keras_sae._tables.parsing.cells import MISSING, as_text, folded

_UNPACKERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open, ".zip": None}
_MOST_UNPACKED = 2**31
_MOST_CELLS = 100_000_000  # of a table that is held whole
_LONGEST_LINE = 2**24
_CELLS_KEPT_AS_TEXT = 5_000_000


def chunks(
    path: Path, layout: Layout, expected: Collection[str], optional: Collection[str] = ()
) -> Iterator[pd.DataFrame]:
    """At least one chunk. Without a header, the columns are named 1, 2 and so on.

    The `expected` names help to find the header. A row may end before `optional` columns.
    """
    for table in _chunks(path, layout, expected, optional):
        table = _recased(table, [*expected, *optional])
        table.attrs = {"delimiter": layout.delimiter or "", "folder": str(path.parent)}
        yield table


def read_whole(
    path: Path, layout: Layout, targets: Collection[str], as_typed: Collection[str]
) -> pd.DataFrame:
    """Without its empty rows. In a large file, plain numbers become floats, unless `as_typed`."""
    parts, cells, verbatim = [], 0, set(map(folded, [*targets, *as_typed]))
    for chunk in chunks(path, layout, targets, targets):
        if (cells := cells + chunk.size) > _MOST_CELLS:
            raise ValueError(
                f"The table has more than {_MOST_CELLS:,} cells, the limit. Keep the labeled rows "
                "and a sample of the others; `predict` takes a file of any length."
            )
        if chunk.columns.has_duplicates:
            raise ValueError(
                f"Two columns are named {chunk.columns[chunk.columns.duplicated()][0]!r}."
            )
        attrs, chunk = chunk.attrs, chunk[~(chunk.isna() | chunk.isin([""])).all(axis=1)]
        columns = {
            name: values.astype("str") if values.dtype == object and layout.delimiter else values
            for name, values in chunk.items()
        }
        if cells > _CELLS_KEPT_AS_TEXT:
            columns |= {n: _compact(v) for n, v in columns.items() if folded(n) not in verbatim}
        parts.append(columns)
    names = list(parts[0])
    table = pd.DataFrame(
        {name: _joined([part.pop(name) for part in parts]) for name in names}, copy=False
    )
    table.attrs = attrs
    return table


def _compact(values: pd.Series) -> pd.Series:
    """Floats take less memory than their digits. Only fractions, which cannot be ids or codes."""
    if values.dtype != "str":
        return values
    text = values.mask(values.str.lower().isin(["", *MISSING]))
    is_plain = text.dropna().str.fullmatch(_numbers.PLAIN).all()
    has_fractions = (
        is_plain
        and (text.str.contains(".", regex=False) & ~text.str.fullmatch(_numbers.TWO_WAYS)).any()
    )
    return text.astype("float64[pyarrow]").astype(float) if has_fractions else values


def _joined(parts: list[pd.Series]) -> pd.Series:
    parts = [_compact(part) for part in parts] if any(p.dtype == float for p in parts) else parts
    if any(part.dtype == "str" for part in parts):
        parts = [p if p.dtype == "str" else p.map(as_text, "ignore").astype("str") for p in parts]
    return pd.concat(parts)


def _chunks(
    path: Path, layout: Layout, expected: Collection[str], optional: Collection[str]
) -> Iterator[pd.DataFrame]:
    suffixes = [suffix.lower() for suffix in path.suffixes if suffix.lower() not in _UNPACKERS] or [
        ""
    ]
    if suffixes[-1] in _workbooks.SUFFIXES:
        yield from _grid.tables(
            _workbooks.rows(path, layout, expected), layout, expected, optional, "row"
        )
    elif layout.sheet is not None:
        raise ValueError(f"--sheet is for workbooks, but {path} is none.")
    elif suffixes[-1] in (".parquet", ".pq"):
        layout.header = True
        yield from _parquet(path)
    elif suffixes[-1] in SUFFIXES:
        raise ValueError(f"{path} is one image. Give the folder that holds it.")
    elif suffixes[-1] in (".jsonl", ".ndjson", ".json"):
        layout.header = True
        yield from _json_lines(path, layout)
    else:
        with _lines(path, layout) as lines:
            yield from _grid.tables(
                _delimited.rows(lines, layout), layout, expected, optional, "line"
            )


@contextlib.contextmanager
def _lines(path: Path, layout: Layout) -> Iterator[Iterator[str]]:
    def bounded(file: IO[str]) -> Iterator[str]:
        while line := file.readline(_LONGEST_LINE):
            if len(line) == _LONGEST_LINE:
                raise ValueError(
                    f"A line of {path} is longer than the limit, {_LONGEST_LINE:,} characters."
                )
            yield line

    try:
        if path.suffix.lower() in _UNPACKERS:
            with _bytes(path) as stream:
                if (
                    sum(itertools.islice(iter(lambda: len(stream.read(2**24)), 0), 129))
                    > _MOST_UNPACKED
                ):
                    raise ValueError(
                        f"{path} unpacks to more than 2 GB, the limit. Unpack it first."
                    )
        with _bytes(path) as stream:
            encoding = layout.encoding or json.detect_encoding(stream.peek(4)[:4])  # by its mark
            with io.TextIOWrapper(stream, encoding, newline="") as file:
                yield bounded(file)
    except UnicodeError:
        raise ValueError(
            f"{path} is not {layout.encoding or 'UTF-8'} text. Name its encoding, such as "
            "--encoding "
            "cp1252; or, if it is a workbook or is compressed, give it that ending."
        ) from None
    except (EOFError, gzip.BadGzipFile, lzma.LZMAError, zipfile.BadZipFile, zlib.error) as error:
        raise ValueError(f"{path} is damaged, or is not what its ending says ({error}).") from None


def _bytes(path: Path) -> Any:
    if path.suffix.lower() != ".zip":
        return _UNPACKERS.get(path.suffix.lower(), open)(path, "rb")
    with zipfile.ZipFile(path) as archive:
        files = [
            m for m in archive.infolist() if not (m.is_dir() or m.filename.startswith("__MACOSX"))
        ]
        if len(files) != 1 or files[0].flag_bits & 1:
            raise ValueError(f"{path} must hold one file, with no password. Unpack it first.")
        return archive.open(files[0])


def _recased(table: pd.DataFrame, expected: Collection[str]) -> pd.DataFrame:
    """Give an expected name to the one column that differs from it only in case or spaces."""
    wanted, present = set(expected), set(table.columns)
    if absent := {folded(name): name for name in expected if name not in present}:
        keys = [None if name in wanted else folded(name) for name in table.columns]
        pairs = zip(table.columns, keys, strict=True)
        table.columns = [
            absent[key] if key in absent and keys.count(key) == 1 else name for name, key in pairs
        ]
    return table


def _json_lines(path: Path, layout: Layout) -> Iterator[pd.DataFrame]:
    def records() -> Iterator[tuple[int, dict[str, Any]]]:
        with _lines(path, layout) as lines:
            for number, line in ((n, line) for n, line in enumerate(lines, 1) if line.strip()):
                try:
                    yield number, dict(json.loads(line).items())
                except (AttributeError, RecursionError, json.JSONDecodeError):
                    raise ValueError(
                        f"Line {number} is not one JSON object, as in JSON Lines."
                    ) from None

    names: dict[str, None] = {}
    for _, record in records():  # a key may first appear in the last line
        names |= dict.fromkeys(record)
        check_width(len(names))
    if not names:
        raise ValueError("The file holds no table.")
    remaining = records()
    while chunk := dict(itertools.islice(remaining, max(1, _grid.CHUNK_CELLS // len(names)))):
        cells = [[as_text(record.get(name)).strip() for name in names] for record in chunk.values()]
        yield pd.DataFrame(
            cells, pd.Index(chunk, int, name="line"), list(map(str.strip, names)), object
        )


def _parquet(path: Path) -> Iterator[pd.DataFrame]:
    import pyarrow
    from pyarrow import parquet, types

    whole = {pyarrow.int64(): pd.Int64Dtype(), pyarrow.int32(): pd.Int32Dtype()}  # also with gaps
    with path.open("rb") as stream:
        try:
            file, done = parquet.ParquetFile(stream), 0
        except pyarrow.ArrowException as error:
            raise ValueError(f"{path} is damaged, or is not a Parquet file ({error}).") from None
        fields = [f for f in file.schema_arrow if not f.name.startswith("__index_level_")]
        check_width(len(fields))
        batches = file.iter_batches(_grid.CHUNK_CELLS // max(len(fields), 1))
        for batch in batches if file.metadata.num_rows else [file.read()]:
            batch = batch.select([field.name for field in fields])
            table = batch.to_pandas(ignore_metadata=True, types_mapper=whole.get)
            for field in fields:
                if types.is_nested(field.type):
                    table[field.name] = table[field.name].map(str, na_action="ignore")
            table.index = pd.RangeIndex(done + 1, (done := done + len(table)) + 1, name="row")
            yield table.rename(columns=str.strip)
