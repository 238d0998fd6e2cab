"""`keras-sae suggest`."""

import contextlib
import shlex
import sys
import warnings
from argparse import Namespace
from pathlib import Path

import numpy as np
import pandas as pd

from keras_sae import _tables, labeling
from keras_sae._utils.arguments import positive_int
from keras_sae.cli import _audit, _options, _thumbnails, _training_data
from keras_sae.cli._labels import keys, spelling, tasks, workbook
from keras_sae.cli._labels.sheets import Sheet
from keras_sae.cli._training_data import Training

_COUNT = 20
_AUDIT_COUNT = 100
_ANY_FRACTION = 0.5  # `labeling.suggest` takes fractions for regression targets
_HOW_TO_TAG = " (tags joined by ';', or none for no tags; an empty cell stays unlabeled)"
_HOW_TO_TAG_IN_COLUMNS = " (0 or 1 in each; a row with an empty cell stays unlabeled)"


def run(options: Namespace) -> None:
    _check_output(options)
    with _options.printing_notes(sys.stderr):
        data = _training_data.read(options, needs_labels=False, opens_photos=not options.audit)
        rows = _rows(data, options)
        sheet = _sheet(data, rows, keys.AUDIT if options.audit else keys.SUGGESTED)
        if _suffix(options.out) == ".json":
            # An audit shows no prediction, or its labels would lean towards the model's.
            guesses = None if options.audit else _guesses(data, rows, options.seed)
            tasks.write(options.out, sheet, guesses)
        elif _suffix(options.out) == ".xlsx":
            workbook.write(options.out, sheet)
        else:
            with _tables.writer(options.out, options.verbatim) as write:
                write(*sheet.to_fill_in())
    print(_next_step(options, data, len(rows)), file=sys.stderr)


def _suffix(path: Path | None) -> str:
    return path.suffix.lower() if path else ""


def _check_output(options: Namespace) -> None:
    out = options.out
    _options.check_output("--out", out, options.data, options.classes, *options.labels)
    if out and out.is_file() and out.stat().st_size:
        raise ValueError(f"{out} exists, and may hold somebody's labels. Choose a new name.")
    if _suffix(out) != ".json":
        _tables.check_writable(out)
    elif tasks.interface_path(out).exists():
        raise ValueError(f"{tasks.interface_path(out)} exists. Choose a new name for {out}.")


def _rows(data: Training, options: Namespace) -> np.ndarray:
    usual_count = _AUDIT_COUNT if options.audit else _COUNT
    count = usual_count if options.count is None else positive_int("count", options.count)
    if options.audit:
        return _audit.draw(data, count, options.seed)
    # An audit that steered the next labels would no longer be independent of the model.
    if not data.origins.is_audit[data.is_labeled].all():
        data = data.with_labels_of(~data.origins.is_audit)
    labels = _labels(data)
    return labeling.suggest(
        data.x,
        labels,
        count,
        classes=_classes(data, labels),
        skip=list(data.origins.keys),
        seed=options.seed,
        unlabeled=None,
        verbose=True,
        **data.arguments,
    )


def _sheet(data: Training, rows: np.ndarray, kind: str) -> Sheet:
    x = data.x.drop(columns=keys.COLUMN, errors="ignore")
    return Sheet(
        cells=x.iloc[rows],
        row_keys=[str(key) for key in keys.of_rows(x, rows, kind, data.id_column)],
        targets=data.targets,
        task=data.task,
        choices=_choices(data),
        are_choices_all=bool(data.classes),
        photos=_thumbnails.paths_in(x.iloc[rows], _photo_kinds(data, rows)),
    )


def _photo_kinds(data: Training, rows: np.ndarray) -> dict[str, str]:
    """The kinds that `fit` will give the columns, or none if it can read no photos in them."""
    asked = data.arguments["column_types"] or {}
    if "image" not in asked.values() and not _tables.names_photos(data.x.iloc[rows]):
        return {}  # inferring the kinds of a large table takes seconds
    with warnings.catch_warnings(action="ignore"):  # `fit` says what there is to say
        return _tables.kinds_of(data.x, asked, data.arguments["reading"])


def _choices(data: Training) -> list[str]:
    if data.task == "regression":
        return []
    if len(data.targets) > 1:
        return ["0", "1"] if data.task == "multilabel" else []
    if data.classes:
        return list(data.classes)
    commonest_first = spelling.one_by_one(data.y).astype(str).value_counts().index
    spellings = {_tables.spelling_key(name): name for name in reversed(commonest_first)}
    return sorted(spellings.values())


def _guesses(data: Training, rows: np.ndarray, seed: int) -> list[tasks.Guess] | None:
    if data.y is None and not data.classes:
        return None
    from keras_sae.cli import _guessing  # the estimators are slow to import

    with contextlib.redirect_stdout(sys.stderr):
        return _guessing.guesses(data, rows, seed)


def _next_step(options: Namespace, data: Training, count: int) -> str:
    is_tasks = _suffix(options.out) == ".json"
    filled = "EXPORT.json" if is_tasks else options.out or "SHEET"
    flags = [part for sheet in [*options.labels, filled] for part in ("--labels", str(sheet))]
    if options.id:
        flags += ["--id", options.id]
    if options.classes:
        flags += ["--classes", str(options.classes)]
    if options.task == "multilabel":
        flags += ["--task", "multilabel"]
    then = f"then give `fit` the same table and {shlex.join(flags)}"
    if is_tasks:
        interface = tasks.interface_path(options.out)
        return (
            f"Import these {count:,} tasks into Label Studio, with {interface} as the labeling "
            f"interface. Label and export them, {then}"
        )
    how = ""
    if data.task == "multilabel":
        how = _HOW_TO_TAG if len(data.targets) == 1 else _HOW_TO_TAG_IN_COLUMNS
    return f"Fill in {', '.join(data.targets)} in these {count:,} rows{how}, {then}"


def _labels(data: Training) -> pd.Series | None:
    """Of regression targets and of tags, it matters only which rows have them."""
    if data.y is None or data.task == "classification":
        return data.y
    if not data.is_labeled.any():
        return None
    return pd.Series(data.is_labeled).map({True: _ANY_FRACTION, False: None})


def _classes(data: Training, labels: pd.Series | None) -> dict[str, str] | None:
    """The names of tags guide only the first rows, since `labels` does not tell tags apart."""
    if data.task == "multilabel" and labels is not None:
        return None
    return data.classes
