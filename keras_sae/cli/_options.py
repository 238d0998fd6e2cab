"""From the flags that the table commands have in common to what they stand for."""

import contextlib
import sys
import warnings
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO

from keras_sae import _tables
from keras_sae._utils.files import require_writable
from keras_sae._utils.warnings import Note


def layout(options: Namespace) -> _tables.Layout:
    """What the flags tell of where the table is in its file. The reader finds out the rest."""
    return _tables.Layout(
        encoding=options.encoding,
        delimiter=options.delimiter,
        skip_rows=options.skip_rows,
        header=options.header,
        header_rows=options.header_rows,
        footer_rows=options.footer_rows,
        sheet=options.sheet,
    )


def reading(options: Namespace) -> dict[str, Any] | None:
    """An estimator's `reading`, with only what was given. None if nothing was."""
    settings = {
        "decimal": options.decimal,
        "date_order": options.date_order,
        "last_year": options.last_year,
        "percent": options.percent,
        "missing": options.missing,
        "keep_case": _keep_case(options),
    }
    given = {name: value for name, value in settings.items() if value}
    return given or None


def _keep_case(options: Namespace) -> list[str] | bool:
    """The columns that --keep-case names, or True for all of them."""
    names = getattr(options, "keep_case", None) or []  # `predict` has no such flag
    if None in names:  # the flag with no name after it
        return True
    return names


def encoders(options: Namespace) -> dict[str, str | list[str]]:
    """An estimator's `encoders`. Names with no KIND= before them serve a kind that has no other."""
    by_kind: dict[str, list[str]] = {"text": [], "image": []}
    for_both = []
    for given in options.encoder:
        kind, _, name = given.partition("=")
        if kind in by_kind:
            by_kind[kind].append(name)
        else:
            for_both.append(given)
    chosen: dict[str, str | list[str]] = {}
    for kind, own in by_kind.items():
        names = own or for_both
        if names:
            chosen[kind] = names[0] if len(names) == 1 else names
    return chosen


def check_output(flag: str, path: Path | None, *others: Path | None) -> None:
    """Refuse a path that cannot be written, or that is one of the command's other files."""
    if path is None:
        return
    if not path.resolve().parent.is_dir() or path.is_dir():
        raise ValueError(f"{flag} must be a file in an existing folder: {path}")
    for other in others:
        if other is not None and _would_overwrite(path, other):
            raise ValueError(f"{flag} would overwrite {path}, which this command needs.")
    try:
        require_writable(path)
    except OSError as error:
        raise ValueError(f"{flag} cannot be written ({error.strerror}): {path}") from None


def check_model_output(path: Path | None, *others: Path | None) -> None:
    if path and path.suffix != ".keras":
        raise ValueError(f"--out must be a .keras file in an existing folder: {path}")
    check_output("--out", path, *others)


def _would_overwrite(path: Path, other: Path) -> bool:
    if not path.exists():  # both may be yet to be written
        return path.resolve() == other.resolve()
    # A pipe or a device loses nothing.
    return path.is_file() and other.exists() and path.samefile(other)


@contextlib.contextmanager
def printing_notes(stream: TextIO) -> Iterator[list[str]]:
    """Print each of our warnings once, as a plain line, and keep them in a list."""
    printer = _NotePrinter(stream)
    with warnings.catch_warnings():
        warnings.simplefilter("always", Note)
        warnings.showwarning = printer.show
        yield printer.notes


class _NotePrinter:
    """Stands in for `warnings.showwarning`. Other packages' warnings are shown as usual."""

    def __init__(self, stream: TextIO) -> None:
        self.notes: list[str] = []
        self._stream = stream

    def show(
        self,
        message: Warning | str,
        category: type[Warning],
        filename: str,
        lineno: int,
        file: TextIO | None = None,
        line: str | None = None,
    ) -> None:
        if not issubclass(category, Note):
            sys.stderr.write(warnings.formatwarning(message, category, filename, lineno))
        elif not any(note.startswith(str(message)) for note in self.notes):  # ours may say more
            self.notes.append(str(message))
            print(message, file=self._stream, flush=True)
