"""The lines of a text file, which may be compressed or the only file in a ZIP archive."""

import bz2
import contextlib
import gzip
import io
import json
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TextIO, cast

from keras_sae._utils.warnings import option

_OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
ARCHIVE_SUFFIXES = (*_OPENERS, ".zip")
_MOST_UNPACKED = 2**31  # bytes; a small archive may unpack to any size
_BLOCK_SIZE = 2**24  # that is read at once, to measure a file
_LONGEST_LINE = 2**24  # characters; a line is held in memory whole
_END_OF_ROW = re.compile(r"\n(?![\r\n])")
_ENCRYPTED = 0x1  # among the flags of a file in a ZIP archive
_DAMAGE = (EOFError, gzip.BadGzipFile, lzma.LZMAError, zipfile.BadZipFile, zlib.error)


def content_suffix(path: Path) -> str:
    """The last ending that is not an archive's: ".csv" for data.CSV.gz, and "" if there is none."""
    suffixes = path.suffixes
    if path.suffix.lower() == ".zip" and zipfile.is_zipfile(path):
        with _reporting_damage(path, None), _zip_member(path) as member:
            suffixes += Path(member.name).suffixes
    endings = (suffix.lower() for suffix in reversed(suffixes))
    return next((ending for ending in endings if ending not in ARCHIVE_SUFFIXES), "")


@contextlib.contextmanager
def lines(path: Path, encoding: str | None) -> Iterator[Iterator[str]]:
    """Open a file for its lines. While it is open, bad bytes raise an error that says what to do.

    With no `encoding`, it is what the first bytes show, such as a byte-order mark, or else UTF-8.
    """
    with _text(path, encoding) as file:
        yield _bounded_lines(file, path)


def count_rows(path: Path, encoding: str | None) -> int:
    """Roughly and quickly: the line breaks outside quotes that end no blank line, less one."""
    count = 0
    quotes = 0
    with _text(path, encoding) as file:
        while block := file.read(_BLOCK_SIZE):
            parts = block.replace('\\"', "").split('"')
            count += len(_END_OF_ROW.findall("".join(parts[quotes % 2 :: 2])))
            quotes += len(parts) - 1
    return count - 1


@contextlib.contextmanager
def _text(path: Path, encoding: str | None) -> Iterator[TextIO]:
    with _reporting_damage(path, encoding):
        if path.suffix.lower() in ARCHIVE_SUFFIXES:
            _check_unpacked_size(path)
        with _unpacked(path) as stream:
            codec = encoding or json.detect_encoding(stream.peek(4)[:4])
            with io.TextIOWrapper(stream, codec, newline="") as file:
                yield file


@contextlib.contextmanager
def _reporting_damage(path: Path, encoding: str | None) -> Iterator[None]:
    try:
        yield
    except UnicodeError:
        raise ValueError(
            f"{path} is not {encoding or 'UTF-8'} text. Name its encoding, such as "
            f"{option('encoding', 'cp1252')}; or, if it is a workbook or is compressed, give it "
            "that ending."
        ) from None
    except _DAMAGE as error:
        raise ValueError(f"{path} is damaged, or is not what its ending says ({error}).") from None


def _bounded_lines(file: TextIO, path: Path) -> Iterator[str]:
    while line := file.readline(_LONGEST_LINE):
        if len(line) == _LONGEST_LINE:
            raise ValueError(
                f"A line of {path} is longer than the limit, {_LONGEST_LINE:,} characters."
            )
        yield line


def _check_unpacked_size(path: Path) -> None:
    size = 0
    with _unpacked(path) as stream:
        while block_size := len(stream.read(_BLOCK_SIZE)):
            size += block_size
            if size > _MOST_UNPACKED:
                raise ValueError(f"{path} unpacks to more than 2 GB, the limit. Unpack it first.")


def _unpacked(path: Path) -> io.BufferedReader | zipfile.ZipExtFile:
    """The file's bytes, unpacked if its ending is an archive's."""
    if path.suffix.lower() == ".zip":
        return _zip_member(path)
    return _OPENERS.get(path.suffix.lower(), open)(path, "rb")


def _zip_member(path: Path) -> zipfile.ZipExtFile:
    """The archive's one file, opened. What macOS adds to an archive does not count."""
    with zipfile.ZipFile(path) as archive:
        members = [
            member
            for member in archive.infolist()
            if not member.is_dir() and not member.filename.startswith("__MACOSX")
        ]
        if len(members) != 1 or members[0].flag_bits & _ENCRYPTED:
            raise ValueError(f"{path} must hold one file, with no password. Unpack it first.")
        return cast(zipfile.ZipExtFile, archive.open(members[0]))
