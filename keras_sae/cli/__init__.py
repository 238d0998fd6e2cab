"""The `keras-sae` command."""

import argparse
import contextlib
import importlib
import os
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path

from keras_sae._version import __version__
from keras_sae.cli import _table_commands


def _parse_arguments(argv: Sequence[str] | None = None) -> argparse.Namespace:
    parser = argparse.ArgumentParser("keras-sae", description="Supervised autoencoders for Keras.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    demo = commands.add_parser("demo", help="train a plain network and an SAE on 100 labels")
    demo.add_argument("--out", type=Path, default=Path("keras_sae_demo.png"), help="the picture")
    demo.add_argument("--seed", type=int, default=0, help="draws the labels and the weights")
    demo.set_defaults(module="_demo")

    _table_commands.add_to(commands)

    zoo = commands.add_parser("zoo", help="list the pretrained models")
    zoo.set_defaults(module="_zoo")

    check = commands.add_parser("check-gpu", help="train on the GPU and compare with the CPU")
    check.set_defaults(module="_check")
    return parser.parse_args(argv)


def main(argv: Sequence[str] | None = None) -> int:
    options = _parse_arguments(argv)
    try:
        with _exiting_on_sigterm():
            # Only now, so that help and mistyped flags need no backend.
            importlib.import_module(f"{__name__}.{options.module}").run(options)
        sys.stdout.flush()
    except BrokenPipeError:  # as under `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (ImportError, OSError, ValueError) as error:
        print(f"keras-sae: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


@contextlib.contextmanager
def _exiting_on_sigterm() -> Iterator[None]:
    """Python would otherwise stop at once, and leave a half-written file behind."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)
