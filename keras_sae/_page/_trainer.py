"""Fitting the project's model in another process, which takes the CPU only when it is idle.

If that process crashes or runs out of memory, the server and its labels are unharmed.
"""

import contextlib
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NamedTuple

from keras_sae._page._background import described
from keras_sae._utils import progress
from keras_sae._utils.progress import Progress
from keras_sae._utils.warnings import Note, Spelling, sent_to, spelled, warn
from keras_sae.labeling import Project

_LOWEST_PRIORITY = 19


class _Reply(NamedTuple):
    value: Any
    failure: str = ""


class Trainer:
    """It runs one task at a time. The process starts with the first, and again after a crash."""

    def __init__(self, project: Project, spelling: Spelling) -> None:
        self._arguments = (project.folder, project.ledger.labeler, spelling)
        self._process: multiprocessing.context.SpawnProcess | None = None
        self._pipe: Any = None
        self._is_closed = False
        self._turn = threading.Lock()

    def run(self, task: Callable[..., Any], *arguments: object) -> Any:
        """`task(project, *arguments)`, whose notes and progress are told here."""
        with self._turn:
            if self._is_closed:
                raise OSError("The server has stopped.")
            if not (self._process and self._process.is_alive()):
                self._start()
            try:
                self._pipe.send((task, arguments))
                reply = self._reply()
            except (EOFError, OSError):
                self._end()
                raise OSError(
                    "The process that trains has ended, perhaps for lack of memory."
                ) from None
        if reply.failure:
            raise ValueError(reply.failure)
        return reply.value

    def close(self) -> None:
        self._is_closed = True
        self._end()

    def _start(self) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, its_end = context.Pipe()
        process = context.Process(target=_serve, args=(its_end, *self._arguments), daemon=True)
        process.start()
        its_end.close()
        self._process = process

    def _end(self) -> None:
        if self._process:
            self._process.kill()
            self._process.join()

    def _reply(self) -> _Reply:
        while not isinstance(message := self._pipe.recv(), _Reply):
            if isinstance(message, Progress):
                progress.tell(message)
            else:
                warn(message)
        return message


def _serve(pipe: Connection, folder: Path, labeler: str, spelling: Spelling) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # on Ctrl+C, the server ends this process
    threading.Thread(target=_end_with_server, daemon=True).start()
    if hasattr(os, "nice"):
        os.nice(_LOWEST_PRIORITY)

    def pass_on(note: Note) -> None:
        pipe.send(str(note))

    project = Project(folder, labeler=labeler)
    until_closed = contextlib.suppress(EOFError, BrokenPipeError)
    with until_closed, spelled(spelling), sent_to(pass_on), progress.reported_to(pipe.send):
        while True:
            task, arguments = pipe.recv()
            pipe.send(_attempt(task, project, arguments))


def _attempt(task: Callable[..., Any], project: Project, arguments: tuple[object, ...]) -> _Reply:
    try:
        return _Reply(task(project, *arguments))
    except Exception as error:
        return _Reply(None, described(error))


def _end_with_server() -> None:
    server = multiprocessing.parent_process()
    assert server
    server.join()
    os._exit(1)
