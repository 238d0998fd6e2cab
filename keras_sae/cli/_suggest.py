"""`keras-sae suggest`."""

import sys
from argparse import Namespace

import pandas as pd

from keras_sae import _tables, labeling
from keras_sae.cli import _options, _sheets, _training_data


def run(options: Namespace) -> None:
    _options.check_output("--out", options.out, options.data, *options.labels)
    if options.out and options.out.is_file() and options.out.stat().st_size:
        raise ValueError(
            f"{options.out} exists, and may hold somebody's labels. Choose a new name."
        )
    with (
        _options.printing_notes(sys.stderr),
        _tables.writer(options.out, options.verbatim) as write,
    ):
        data = _training_data.read(options, needs_labels=False)
        y = data.y
        if y is not None and data.task == "regression":  # only which rows have one matters
            y = pd.DataFrame(y).notna().all(axis=1).map({True: 0.5, False: None})
        rows = labeling.suggest(
            data.x,
            y,
            options.count,
            seed=options.seed,
            unlabeled=None,
            verbose=True,
            **data.arguments,
        )
        write(_sheets.to_fill_in(data.table, data.targets, rows))
    flags = " ".join(f"--labels {sheet}" for sheet in (*options.labels, options.out or "SHEET"))
    print(
        f"Fill in {', '.join(data.targets)} in these {len(rows):,} rows, then give `fit` the same "
        f"table and {flags}",
        file=sys.stderr,
    )
