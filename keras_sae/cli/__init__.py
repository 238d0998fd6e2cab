"""The `keras-sae` command.

Each command is the `run` of a module in this package. That module is imported only once the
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
from pathlib import Path
from types import FrameType
from typing import NoReturn

from keras_sae._version import __version__
from keras_sae.cli import _table_commands

# As shells report it, a command that a signal ends exits with 128 plus the signal's number.
_EXIT_ON_SIGINT = 130
_EXIT_ON_SIGPIPE = 141
_EXIT_ON_SIGTERM = 143


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status. A user's mistake gets one line, no traceback."""
    options = _parse_arguments(argv)
    try:
        with _exiting_on_sigterm():
            command = importlib.import_module(options.module)
            command.run(options)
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

    demo = commands.add_parser("demo", help="train a plain network and an SAE on 100 labels")
    demo.add_argument("--out", type=Path, default=Path("keras_sae_demo.png"), help="the picture")
    demo.add_argument("--seed", type=int, default=0, help="draws the labels and the weights")
    demo.set_defaults(module="keras_sae.cli._demo")

    fit = commands.add_parser("fit", help="train on a table or on photos, with few labels")
    _table_commands.add_fit_arguments(fit)
    fit.set_defaults(module="keras_sae.cli._fit")

    predict = commands.add_parser("predict", help="write a model's predictions")
    _table_commands.add_predict_arguments(predict)
    predict.set_defaults(module="keras_sae.cli._predict")

    suggest = commands.add_parser("suggest", help="write a sheet of the rows to label next")
    _table_commands.add_suggest_arguments(suggest)
    suggest.set_defaults(module="keras_sae.cli._suggest")

    evaluate = commands.add_parser("evaluate", help="score a model on labels that it has not seen")
    _table_commands.add_evaluate_arguments(evaluate)
    evaluate.set_defaults(module="keras_sae.cli._evaluate")

    zoo = commands.add_parser("zoo", help="list the pretrained models")
    zoo.set_defaults(module="keras_sae.cli._zoo")

    check = commands.add_parser("check-gpu", help="train on the GPU and compare with the CPU")
    check.set_defaults(module="keras_sae.cli._check")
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
