"""`keras-sae suggest`."""

import sys
from argparse import Namespace

import pandas as pd

from keras_sae import _tables, labeling
from keras_sae.cli import _options, _sheets, _training_data

_ANY_FRACTION = 0.5  # `labeling.suggest` takes fractions for regression targets


def run(options: Namespace) -> None:
    _check_output(options)
    with (
        _options.printing_notes(sys.stderr),
        _tables.writer(options.out, options.verbatim) as write,
    ):
        data = _training_data.read(options, needs_labels=False)
        rows = labeling.suggest(
            data.x,
            _labels(data),
            options.count,
            seed=options.seed,
            unlabeled=None,
            verbose=True,
            **data.arguments,
        )
        write(_sheets.to_fill_in(data.table, data.targets, rows))
    sheets = [*options.labels, options.out or "SHEET"]
    flags = " ".join(f"--labels {sheet}" for sheet in sheets)
    print(
        f"Fill in {', '.join(data.targets)} in these {len(rows):,} rows, then give `fit` the same "
        f"table and {flags}",
        file=sys.stderr,
    )


def _check_output(options: Namespace) -> None:
    out = options.out
    _options.check_output("--out", out, options.data, *options.labels)
    if out and out.is_file() and out.stat().st_size:
        raise ValueError(f"{out} exists, and may hold somebody's labels. Choose a new name.")


def _labels(data: _training_data.Training) -> pd.Series | None:
    """Of regression targets, it matters only which rows have them."""
    if data.y is None or data.task != "regression":
        return data.y
    is_labeled = pd.DataFrame(data.y).notna().all(axis=1)
    return is_labeled.map({True: _ANY_FRACTION, False: None})
