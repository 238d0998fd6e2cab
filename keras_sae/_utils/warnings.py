"""Notes for the user: warnings that point at the user's line, unless somebody listens for them.

Who listens, and how a message spells an option, hold for one thread or task alone. So a server's
requests do not hear each other.
"""

import contextlib
import inspect
import warnings
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any, TypeAlias

_LIBRARY_MODULES = ("keras_sae", "keras.", "contextlib")
_MANY_MINUS_ONES = 0.3  # of the targets; a rule of thumb

# The keys of `reading`: where a table is in its file, and how its cells are written.
LAYOUT_KEYS = (
    *("encoding", "delimiter", "quote", "sheet"),
    *("skip_rows", "header", "header_rows", "footer_rows"),
)
NOTATION_KEYS = ("decimal", "date_order", "last_year", "percent", "missing", "keep_case")


class Note(UserWarning):
    """A warning from this package. The command line prints it as a plain line."""


class ConstantModel(Note):
    """A fitted model gives every row the same prediction."""


Listener: TypeAlias = Callable[[Note], None]


class Spelling:
    """How a message names what the user can say or do. This is Python's way."""

    def option(self, name: str, value: object) -> str:
        if name in (*LAYOUT_KEYS, *NOTATION_KEYS):
            return f"`reading[{name!r}]`" if value is None else f"`reading={ {name: value}!r}`"
        return f"`{name}`" if value is None else f"`{name}={value!r}`"

    def action(self, name: str) -> str:
        return f"`Project.{name}`"


def _issue(note: Note) -> None:
    """As a warning, from the nearest caller outside this package and Keras."""
    frame = inspect.currentframe()
    level = 1
    while frame and frame.f_globals.get("__name__", "").startswith(_LIBRARY_MODULES):
        frame = frame.f_back
        level += 1
    warnings.warn(note, stacklevel=level)


_IN_PYTHON = Spelling()
_listener: ContextVar[Listener] = ContextVar("listener", default=_issue)
_spelling: ContextVar[Spelling] = ContextVar("spelling", default=_IN_PYTHON)


def warn(message: str, category: type[Note] = Note) -> None:
    _listener.get()(category(message))


def option(name: str, value: object = None) -> str:
    """For a message: the argument of this name, with a value if there is one."""
    return _spelling.get().option(name, value)


def column_as(name: object, kind: str) -> str:
    """For a message: how to say that a column is of this kind."""
    return option("column_types", {name: kind})


def action(name: str) -> str:
    """For a message: a project's method of this name."""
    return _spelling.get().action(name)


@contextlib.contextmanager
def spelled(spelling: Spelling) -> Iterator[None]:
    token = _spelling.set(spelling)
    try:
        yield
    finally:
        _spelling.reset(token)


@contextlib.contextmanager
def sent_to(listener: Listener) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def silenced(category: type[Note] = Note) -> contextlib.AbstractContextManager[None]:
    outer = _listener.get()

    def pass_others_on(note: Note) -> None:
        if not isinstance(note, category):
            outer(note)

    return sent_to(pass_others_on)


def once_each(said: list[str]) -> contextlib.AbstractContextManager[None]:
    """Pass on only the notes that say more than those in `said`, and add them to it."""
    outer = _listener.get()

    def pass_new_on(note: Note) -> None:
        if not any(earlier.startswith(str(note)) for earlier in said):
            said.append(str(note))
            outer(note)

    return sent_to(pass_new_on)


def warn_of_minus_ones(targets: Any, remedy: str) -> None:
    """For an array of regression targets, in which -1 is far commoner than any value beside it."""
    values = targets[targets == targets]
    others = set(values[values != -1][:1000].tolist())
    share = (values == -1).sum() / max(1, len(values))
    if share >= _MANY_MINUS_ONES and len(others) > 2:
        warn(
            f"{share:.0%} of the regression's targets are exactly -1, and are trained on. Only in "
            f"classification does -1 mean no label. {remedy}"
        )
