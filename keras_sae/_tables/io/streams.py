"""The lines of a text file, which may be compressed or the only file in a ZIP archive."""

import bz2
import contextlib
import gzip
import io
import json
import lzma
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO, TypeAlias, cast

_Bytes: TypeAlias = (
    io.BufferedReader | gzip.GzipFile | bz2.BZ2File | lzma.LZMAFile | zipfile.ZipExtFile
)

ARCHIVE_SUFFIXES = (".gz", ".bz2", ".xz", ".zip")
_MOST_UNPACKED = 2**31  # bytes; a small archive may unpack to any size
_BLOCK_SIZE = 2**24  # bytes that are unpacked at once, to measure an archive
_LONGEST_LINE = 2**24  # characters; a line is held in memory whole
_ENCRYPTED = 0x1  # among the flags of a file in a ZIP archive
_DAMAGE = (EOFError, gzip.BadGzipFile, lzma.LZMAError, zipfile.BadZipFile, zlib.error)


@contextlib.contextmanager
def lines(path: Path, encoding: str | None) -> Iterator[Iterator[str]]:
    """Open a file for its lines. While it is open, bad bytes raise an error that says what to do.

    With no `encoding`, it is what the first bytes show, such as a byte-order mark, or else UTF-8.
    """
    try:
        if path.suffix.lower() in ARCHIVE_SUFFIXES:
            _check_unpacked_size(path)
        with _unpacked(path) as stream:
            codec = encoding or json.detect_encoding(stream.peek(4)[:4])
            with io.TextIOWrapper(stream, codec, newline="") as file:
                yield _bounded_lines(file, path)
    except UnicodeError:
        raise ValueError(
            f"{path} is not {encoding or 'UTF-8'} text. Name its encoding, such as --encoding "
            "cp1252; or, if it is a workbook or is compressed, give it that ending."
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


def _unpacked(path: Path) -> _Bytes:
    """The file's bytes, unpacked if its ending is an archive's."""
    match path.suffix.lower():
        case ".gz":
            return gzip.open(path, "rb")
        case ".bz2":
            return bz2.open(path, "rb")
        case ".xz":
            return lzma.open(path, "rb")
        case ".zip":
            return _zip_member(path)
        case _:
            return path.open("rb")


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
