"""Starts `keras-sae`, or `python -m keras_sae`."""

import os
import sys

from keras_sae import cli


def main() -> int:
    # TensorFlow logs the lack of a GPU as an error. What stops a command is raised or fatal.
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "0" if "check-gpu" in sys.argv[1:2] else "3")
    # oneDNN announces itself whatever the level, and the commands' dense layers do not need it.
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    return cli.main()


if __name__ == "__main__":
    sys.exit(main())
