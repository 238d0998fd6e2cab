"""Starts `keras-sae`. It stands outside the package, whose import would start TensorFlow."""

import os
import sys


def main() -> int:
    # TensorFlow's native code logs straight to descriptor 2, some of it whatever the log level.
    # Python's own errors keep the real stream. Set TF_CPP_MIN_LOG_LEVEL to see everything.
    if "TF_CPP_MIN_LOG_LEVEL" not in os.environ:
        sys.stderr = open(os.dup(2), "w", buffering=1, errors="backslashreplace")  # noqa: SIM115
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    from keras_sae import cli

    return cli.main()


if __name__ == "__main__":
    sys.exit(main())
