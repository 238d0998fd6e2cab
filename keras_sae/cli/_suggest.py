"""`keras-sae suggest`."""

import sys
from argparse import Namespace

import pandas as pd

from keras_sae import _tables, labeling
from keras_sae.cli import _options, _sheets, _training_data

_ANY_FRACTION = 0.5  # `labeling.suggest` takes fractions for regression targets
_HOW_TO_TAG = " (tags joined by ';', or none for no tags; an empty cell stays unlabeled)"
_HOW_TO_TAG_IN_COLUMNS = " (0 or 1 in each; a row with an empty cell stays unlabeled)"


def run(options: Namespace) -> None:
    _check_output(options)
    with (
        _options.printing_notes(sys.stderr),
        _tables.writer(options.out, options.verbatim) as write,
    ):
        data = _training_data.read(options, needs_labels=False)
        labels = _labels(data)
        rows = labeling.suggest(
            data.x,
            labels,
            options.count,
            classes=_classes(data, labels),
            seed=options.seed,
            unlabeled=None,
            verbose=True,
            **data.arguments,
        )
        sheet = _sheets.to_fill_in(data.table, data.targets, rows)
        write(sheet.drop(columns=_sheets.KEY), sheet[[_sheets.KEY]])
    print(_next_step(options, data, len(rows)), file=sys.stderr)


def _next_step(options: Namespace, data: _training_data.Training, count: int) -> str:
    flags = [f"--labels {sheet}" for sheet in [*options.labels, options.out or "SHEET"]]
    if options.classes:
        flags.append(f"--classes {options.classes}")
    how = ""
    if options.task == "multilabel":
        flags.append("--task multilabel")
    if data.task == "multilabel":
        how = _HOW_TO_TAG if len(data.targets) == 1 else _HOW_TO_TAG_IN_COLUMNS
    return (
        f"Fill in {', '.join(data.targets)} in these {count:,} rows{how}, then give `fit` the same "
        f"table and {' '.join(flags)}"
    )


def _check_output(options: Namespace) -> None:
    out = options.out
    _options.check_output("--out", out, options.data, options.classes, *options.labels)
    if out and out.is_file() and out.stat().st_size:
        raise ValueError(f"{out} exists, and may hold somebody's labels. Choose a new name.")


def _labels(data: _training_data.Training) -> pd.Series | None:
    """Of regression targets and of tags, it matters only which rows have them."""
    if data.y is None or data.task == "classification":
        return data.y
    is_labeled = pd.DataFrame(data.y).notna().all(axis=1)
    if not is_labeled.any():
        return None
    return is_labeled.map({True: _ANY_FRACTION, False: None})


def _classes(data: _training_data.Training, labels: pd.Series | None) -> dict[str, str] | None:
    """The names of tags guide only the first rows, since `labels` does not tell tags apart."""
    if data.task == "multilabel" and labels is not None:
        return None
    return data.classes
