"""The `keras-sae` command.

Each command is a function of a module in this package. That module is imported only once the
arguments have been parsed, so that help and mistyped flags need neither NumPy nor a backend.
"""

import argparse
import contextlib
import importlib
import os
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from types import FrameType
from typing import NoReturn

from keras_sae._utils.warnings import spelled
from keras_sae._version import __version__
from keras_sae.cli import _arguments
from keras_sae.cli._flags import FlagSpelling

# As shells report it, a command that a signal ends exits with 128 plus the signal's number.
_EXIT_ON_SIGINT = 130
_EXIT_ON_SIGPIPE = 141
_EXIT_ON_SIGTERM = 143

# For each command: its module and function, what adds its arguments, and its help.
_COMMANDS = {
    "demo": ("_demo.demo", _arguments.for_demo, "train a plain network and an SAE on 100 labels"),
    "label": ("_label.label", _arguments.for_label, "label in the browser while the model learns"),
    "new": ("_projects.new", _arguments.for_new, "make a project of a table or of photos"),
    "suggest": ("_loop.suggest", _arguments.for_suggest, "write a sheet of the rows to label next"),
    "add": ("_projects.add", _arguments.for_add, "add labels or rows to a project"),
    "fit": (
        "_loop.fit",
        _arguments.for_fit,
        "train on a project, a table or photos, with few labels",
    ),
    "evaluate": (
        "_loop.evaluate",
        _arguments.for_evaluate,
        "score a model on labels that it has not seen",
    ),
    "predict": ("_loop.predict", _arguments.for_predict, "write a model's predictions"),
    "status": (
        "_projects.status",
        _arguments.for_status,
        "say where a project stands, and what is next",
    ),
    "groups": ("_exploring.groups", _arguments.for_groups, "say what is in a pile of rows"),
    "search": ("_exploring.search", _arguments.for_search, "find rows by words, or by another row"),
    "remaining": (
        "_exploring.remaining",
        _arguments.for_remaining,
        "estimate how many rows of a class are still to be found",
    ),
    "classes": (
        "_projects.classes",
        _arguments.for_classes,
        "list, rename, merge or split its classes",
    ),
    "undo": ("_projects.undo", _arguments.for_undo, "undo a project's latest step, or any other"),
    "zoo": ("_zoo.list_zoo", None, "list the pretrained models"),
    "check-gpu": ("_check.check_gpu", None, "train on the GPU and compare with the CPU"),
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status. A user's mistake gets one line, no traceback."""
    options = _parse_arguments(argv)
    try:
        with _exiting_on_sigterm(), spelled(FlagSpelling()):
            module, function = options.function.split(".")
            getattr(importlib.import_module(f"keras_sae.cli.{module}"), function)(options)
        sys.stdout.flush()
    except BrokenPipeError:  # as under `| head`
        # Python flushes standard output as it exits, which would fail again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _EXIT_ON_SIGPIPE
    except (ImportError, OSError, ValueError) as error:
        print(f"keras-sae: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return _EXIT_ON_SIGINT
    return 0


def _parse_arguments(argv: Sequence[str] | None = None) -> argparse.Namespace:
    parser = argparse.ArgumentParser("keras-sae", description="Supervised autoencoders for Keras.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    for name, (function, add_arguments, summary) in _COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        command.set_defaults(function=function)
        if add_arguments:
            add_arguments(command)
    return parser.parse_args(argv)


@contextlib.contextmanager
def _exiting_on_sigterm() -> Iterator[None]:
    """Python would otherwise stop at once, and leave a half-written file behind."""
    if threading.current_thread() is not threading.main_thread():  # only it may set a handler
        yield
        return
    previous_handler = signal.signal(signal.SIGTERM, _exit)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous_handler)


def _exit(signal_number: int, frame: FrameType | None) -> NoReturn:
    sys.exit(_EXIT_ON_SIGTERM)
