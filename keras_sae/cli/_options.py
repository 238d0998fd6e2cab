"""From the flags that the table commands share to what they stand for."""

import contextlib
import sys
import warnings
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO

from keras_sae import _tables
from keras_sae._utils.warnings import Note


def layout(options: Namespace) -> _tables.Layout:
    return _tables.Layout(
        options.encoding, options.delimiter, options.skip_rows, options.header, options.sheet
    )


def reading(options: Namespace) -> dict[str, Any] | None:
    given = {
        n: getattr(options, n) for n in ("decimal", "date_order", "last_year", "percent", "missing")
    }
    names = getattr(options, "keep_case", None) or []
    given["keep_case"] = None in names or names
    return {name: value for name, value in given.items() if value} or None


def encoders(options: Namespace) -> dict[str, str]:
    found: dict[str, str] = {}
    for given in options.encoder:
        kind, _, name = given.partition("=")
        found |= {kind: name} if kind in ("text", "image") else {"text": given, "image": given}
    return found


def check_output(flag: str, path: Path | None, *others: Path | None) -> None:
    if path is None:
        return
    if not path.resolve().parent.is_dir() or path.is_dir():
        raise ValueError(f"{flag} must be a file in an existing folder: {path}")
    for other in filter(None, others):
        is_same = path.is_file() and other.exists() and path.samefile(other)
        if is_same or (path.resolve() == other.resolve() and not path.exists()):
            raise ValueError(f"{flag} would overwrite {path}, which this command needs.")


@contextlib.contextmanager
def printing_notes(stream: TextIO) -> Iterator[list[str]]:
    """Print each of our warnings once, as a plain line, and keep them in a list."""
    notes: list[str] = []

    def show(message: Any, category: type[Warning], *where: Any) -> None:
        if not issubclass(category, Note):
            sys.stderr.write(warnings.formatwarning(message, category, *where[:2]))
        elif str(message) not in notes:
            notes.append(str(message))
            print(message, file=stream, flush=True)

    with warnings.catch_warnings():
        warnings.simplefilter("always", Note)
        warnings.showwarning = show  # type: ignore[assignment]
        yield notes
