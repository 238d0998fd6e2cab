"""From flags to the arguments that they stand for, and from those back to flags in messages."""

import contextlib
import shlex
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO

from keras_sae._utils.files import require_writable
from keras_sae._utils.warnings import LAYOUT_KEYS, NOTATION_KEYS, Spelling, once_each, sent_to

_FLAGS = {"column_types": "column", "encoders": "encoder"}  # others are their arguments' names
_COMMANDS = {"audit": "suggest --audit", "add_labels": "add --labels"}  # likewise
_JOINED = ("unlabeled", "positive", "find")  # whose values may be empty, or start with a dash


class FlagSpelling(Spelling):
    def option(self, name: str, value: object) -> str:
        flag = _FLAGS.get(name, name).replace("_", "-")
        if value is None or isinstance(value, bool):
            return f"--no-{flag}" if value is False else f"--{flag}"
        if isinstance(value, dict):
            ((column, kind),) = value.items()
            return f"--{flag} '{column}={kind}'"
        if name in _JOINED:
            return shlex.quote(f"--{flag}={value}")
        return f"--{flag} {shlex.quote(str(value))}"

    def action(self, name: str) -> str:
        return f"`keras-sae {_COMMANDS.get(name, name)}`"


@contextlib.contextmanager
def printing_notes(stream: TextIO) -> Iterator[None]:
    """Print each of our warnings once, as a plain line."""
    with sent_to(lambda note: print(note, file=stream, flush=True)), once_each([]):
        yield


def settings(flags: Namespace) -> dict[str, Any]:
    """The arguments that `Project.create` and `Project.configure` have in common."""
    return {
        "task": getattr(flags, "task", None),
        "classes": getattr(flags, "classes", None),
        "unlabeled": flags.unlabeled,
        "column_types": dict(getattr(flags, "column", [])),
        "reading": reading(flags),
        "encoders": encoders(flags.encoder),
    }


def reading(flags: Namespace) -> dict[str, Any]:
    """With only what was given."""
    given = {name: getattr(flags, name, None) for name in (*LAYOUT_KEYS, *NOTATION_KEYS)}
    if None in (given["keep_case"] or []):  # the flag with no name after it
        given["keep_case"] = True
    return {name: value for name, value in given.items() if value not in (None, [])}


def encoders(names: list[str]) -> dict[str, str | list[str]]:
    """Names with no KIND= before them serve a kind that has no other."""
    by_kind: dict[str, list[str]] = {"text": [], "image": []}
    for_both = []
    for given in names:
        kind, _, name = given.partition("=")
        if kind in by_kind:
            by_kind[kind].append(name)
        else:
            for_both.append(given)
    chosen: dict[str, str | list[str]] = {}
    for kind, own in by_kind.items():
        presets = own or for_both
        if presets:
            chosen[kind] = presets[0] if len(presets) == 1 else presets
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
