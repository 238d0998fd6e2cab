"""A table that comes through a pipe, as `-`."""

import contextlib
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

NAME = Path("-")


@contextlib.contextmanager
def as_file(path: Path) -> Iterator[Path]:
    """For `-`, a copy of standard input, since JSON Lines and labels are read twice."""
    if path != NAME:
        yield path
        return
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "input.csv")
        with copy.open("w+b") as file:
            shutil.copyfileobj(sys.stdin.buffer, file)
            file.seek(0)
            has_objects = file.read(1) == b"{"
        yield copy.rename(copy.with_suffix(".jsonl")) if has_objects else copy
