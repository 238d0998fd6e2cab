"""Starts `keras-sae`, or `python -m keras_sae`."""

import gc
import os
import sys

from keras_sae import cli


def main() -> int:
    # TensorFlow logs the lack of a GPU as an error. What stops a command is raised or fatal.
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "0" if "check-gpu" in sys.argv[1:2] else "3")
    # oneDNN announces itself whatever the level, and the commands' dense layers do not need it.
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    # Importing makes a million objects that last. By default they are swept again and again.
    gc.set_threshold(1_000_000)
    status = cli.main()
    gc.freeze()  # nor need they be swept on exit
    return status


if __name__ == "__main__":
    sys.exit(main())
