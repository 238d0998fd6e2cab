"""The `keras-sae` command."""

import argparse
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from keras_sae import __version__
from keras_sae.cli import _check, _demo, _table_commands, _zoo


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser("keras-sae", description="Supervised autoencoders for Keras.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    demo = commands.add_parser("demo", help="train a plain network and an SAE on 100 labels")
    demo.add_argument("--out", type=Path, default=Path("keras_sae_demo.png"), help="the picture")
    demo.add_argument("--seed", type=int, default=0, help="draws the labels and the weights")
    demo.set_defaults(run=lambda options: _demo.run(options.out, options.seed))

    _table_commands.add_to(commands)

    zoo = commands.add_parser("zoo", help="list the pretrained models")
    zoo.set_defaults(run=lambda options: _zoo.run())

    check = commands.add_parser("check-gpu", help="train on the GPU and compare with the CPU")
    check.set_defaults(run=lambda options: _check.run())

    options = parser.parse_args(argv)
    try:
        options.run(options)
        sys.stdout.flush()
    except BrokenPipeError:  # as under `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (OSError, ValueError, _check.CheckFailed) as error:
        print(f"keras-sae: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0
