"""Slow work that no request waits for."""

import threading
from collections.abc import Callable, Hashable
from typing import Generic, NamedTuple, TypeVar

from keras_sae._utils.progress import Progress, reported_to

Key = TypeVar("Key", bound=Hashable)
Value = TypeVar("Value")

_SECONDS_TO_WAIT = 0.5  # for a result, before a request is told to come back
_SECONDS_TO_STOP = 10


class Pending(Exception):
    """The result is not there yet."""

    def __init__(self, progress: Progress | None) -> None:
        self.progress = progress


class _Stopped(BaseException):
    """No `except Exception` in the work may swallow it."""


class _Outcome(NamedTuple):
    key: Hashable
    failure: str


class Job(Generic[Key, Value]):
    """Work in a thread of its own. Of the keys that are wanted while it runs, the last comes next.

    Args:
        work: Gives the value for a key.
        when_done: Is called in that thread, after a value or a failure.

    Attributes:
        latest: The latest value, whichever key it is for.
        progress: Of the work under way, if it has told any.
    """

    def __init__(self, work: Callable[[Key], Value], when_done: Callable[[], None]) -> None:
        self.latest: Value | None = None
        self.progress: Progress | None = None
        self._work = work
        self._when_done = when_done
        self._wanted: Key | None = None
        self._outcome = _Outcome(None, "")
        self._is_busy = False
        self._is_closed = False
        self._changed = threading.Condition()

    @property
    def is_busy(self) -> bool:
        return self._is_busy

    @property
    def failure(self) -> str:
        """Why the latest work gave no value, or ""."""
        return self._outcome.failure

    def failure_of(self, key: Key | None) -> str:
        outcome = self._outcome
        return outcome.failure if outcome.key == key else ""

    def want(self, key: Key) -> None:
        with self._changed:
            self._wanted = key
            if not (self._is_busy or self._is_closed or key == self._outcome.key):
                self._is_busy = True
                threading.Thread(target=self._run, daemon=True).start()

    def result(self, key: Key) -> Value:
        """Or it raises `Pending`, or the failure, after which the same key is tried anew."""
        self.want(key)
        with self._changed:
            if not self._changed.wait_for(lambda: self._outcome.key == key, _SECONDS_TO_WAIT):
                raise Pending(self.progress)
            if failure := self._outcome.failure:
                self._outcome = _Outcome(None, "")
                self._wanted = None
                raise ValueError(failure)
            assert self.latest is not None
            return self.latest

    def retry(self) -> None:
        with self._changed:
            if self.failure and self._wanted is not None:
                self._outcome = _Outcome(None, "")
                self.want(self._wanted)

    def close(self) -> None:
        """The work ends when it next tells its progress."""
        self._is_closed = True

    def join(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not self._is_busy, _SECONDS_TO_STOP)

    def _run(self) -> None:
        while (key := self._next_key()) is not None:
            value, failure = self._attempt(key)
            with self._changed:
                self.latest = self.latest if failure else value
                self.progress = None
                self._outcome = _Outcome(key, failure)
                self._changed.notify_all()
            self._when_done()

    def _next_key(self) -> Key | None:
        with self._changed:
            if self._is_closed or self._wanted in (None, self._outcome.key):
                self._is_busy = False
                self._changed.notify_all()
                return None
            return self._wanted

    def _attempt(self, key: Key) -> tuple[Value | None, str]:
        try:
            with reported_to(self._hear):
                return self._work(key), ""
        except _Stopped:
            return None, "The server has stopped."
        except Exception as error:  # whatever it is, the page shows it and labeling goes on
            return None, described(error)

    def _hear(self, progress: Progress) -> None:
        if self._is_closed:
            raise _Stopped
        self.progress = progress


def described(error: Exception) -> str:
    if isinstance(error, ImportError | OSError | ValueError) and str(error):
        return str(error)
    return f"{type(error).__name__}: {error}"
