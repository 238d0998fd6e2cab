"""Progress bars. In one thread or task, a listener may hear of them too."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import NamedTuple, TypeAlias

from tqdm.auto import tqdm

_SECONDS_BETWEEN_LOGGED = 60


class Progress(NamedTuple):
    title: str
    done: int
    total: int


Listener: TypeAlias = Callable[[Progress], None]

_listener: ContextVar[Listener | None] = ContextVar("progress", default=None)


class Bar:
    """It is drawn only if `verbose`."""

    def __init__(self, title: str, total: int, verbose: bool, unit: str = "it") -> None:
        self._progress = Progress(title, 0, total)
        self._drawn = _drawn(title, total, unit) if verbose else None

    def __enter__(self) -> "Bar":
        tell(self._progress)
        return self

    def __exit__(self, *exception: object) -> None:
        if self._drawn is not None:
            self._drawn.close()

    def advance(self, steps: int = 1) -> None:
        self._progress = self._progress._replace(done=self._progress.done + steps)
        if self._drawn is not None:
            self._drawn.total = self._progress.total
            self._drawn.update(steps)
        tell(self._progress)

    def lengthen(self, steps: int) -> None:
        self._progress = self._progress._replace(total=self._progress.total + steps)


def _drawn(title: str, total: int, unit: str) -> tqdm:
    """A terminal or a notebook draws it in place, but a log keeps every state."""
    is_watched = "ipykernel" in sys.modules or (sys.stderr and sys.stderr.isatty())
    if is_watched:
        return tqdm(total=total, desc=title, unit=unit)
    pause = _SECONDS_BETWEEN_LOGGED
    return tqdm(total=total, desc=title, unit=unit, mininterval=pause, maxinterval=pause)


def tell(progress: Progress) -> None:
    if listener := _listener.get():
        listener(progress)


@contextlib.contextmanager
def reported_to(listener: Listener) -> Iterator[None]:
    """A listener that raises ends the work."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)
