"""The rows and labels that `fit` and `suggest` work on."""

from argparse import Namespace
from difflib import get_close_matches
from typing import Any, NamedTuple

import pandas as pd

from keras_sae import _tables
from keras_sae._embedding import Embedder
from keras_sae._utils.warnings import warn
from keras_sae.cli import _class_file, _options, _sheets

_MOST_NAMED = 12  # columns, in a message
_TYPO_SIMILARITY = 0.8  # a rule of thumb: a name this much like a column's is a slip


class Training(NamedTuple):
    """`table` is as it was typed. `y` is as `read_file_labels` gives it."""

    table: pd.DataFrame
    targets: list[str]
    y: pd.Series | pd.DataFrame | None
    task: str
    classes: dict[str, str] | None  # those of --classes, with their descriptions
    layout: _tables.Layout
    arguments: dict[str, Any]  # keyword arguments: how an estimator is to read the columns

    @property
    def x(self) -> pd.DataFrame:
        return self.table.drop(columns=self.targets)


class _Data(NamedTuple):
    """A file or a folder of photos, and what is known of it before its cells are looked at."""

    table: pd.DataFrame
    targets: list[str]
    kinds: dict[str, str]
    task: str | None


def read(options: Namespace, needs_labels: bool) -> Training:
    """Read the table that the flags name, with the labels of any sheets.

    With --classes, no row needs a label.
    """
    classes = None
    if options.classes:
        classes = _class_file.read(options.classes)
        needs_labels = False
    layout = _options.layout(options)
    encoders = _options.encoders(options)
    if options.data.is_dir():
        layout.header = True
        table, targets, kinds, task = _read_folder(options, encoders)
    else:
        table, targets, kinds, task = _read_file(options, layout)
    if options.labels or not needs_labels:
        _add_absent_targets(table, targets)
    _check(table, targets, kinds, layout)

    for path in options.labels:
        table = _sheets.with_labels(table, targets, path)
    if _sheets.KEY in table and _sheets.KEY not in (*targets, *kinds):
        kinds[_sheets.KEY] = "ignore"
        warn("This is a sheet from `suggest`. To use all rows, give their table, and --labels.")

    labels = _tables.read_file_labels(
        table[targets],
        task=task,
        unlabeled=options.unlabeled,
        missing=options.missing,
        needs_labels=needs_labels,
        classes=classes or (),
    )
    arguments = {
        "column_types": kinds or None,
        "reading": _options.reading(options),
        "encoders": encoders or None,
    }
    return Training(table, targets, labels.y, labels.task, classes, layout, arguments)


def _read_folder(options: Namespace, encoders: _tables.Encoders) -> _Data:
    target = options.target[0] if options.target else "label"
    first = next(iter(_tables.presets_for("image", encoders)), None)
    table = _tables.photos(options.data, Embedder.find("image", first))
    table = table.rename(columns={"label": target})
    return _Data(table, [target], {"path": "image"}, options.task or "classification")


def _read_file(options: Namespace, layout: _tables.Layout) -> _Data:
    if not options.target:
        raise ValueError(f"Say which column of {options.data} holds the labels: --target COLUMN")
    targets = list(dict.fromkeys(name.strip() for name in options.target))
    kinds = dict(options.column)
    table = _tables.read_whole(options.data, layout, targets, kinds)
    return _Data(table, targets, kinds, options.task)


def _add_absent_targets(table: pd.DataFrame, targets: list[str]) -> None:
    """Before the first labels there may be no such column yet, unless its name is mistyped."""
    for target in targets:
        if target in table:
            continue
        same_initial = [name for name in table if name[:1] == target[:1]]
        if not get_close_matches(target, same_initial, cutoff=_TYPO_SIMILARITY):
            table[target] = ""


def _check(
    table: pd.DataFrame, targets: list[str], kinds: dict[str, str], layout: _tables.Layout
) -> None:
    names = table.columns.tolist()
    absent = _tables.absent([*targets, *kinds], names)
    if absent:
        hint = _hint(absent[0], names, layout)
        raise ValueError(f"The table has no column {absent[0]!r}. {hint}")
    if len(table) < 2:
        raise ValueError(f"The table has {len(table)} row(s).")
    if len(names) == len(targets):
        raise ValueError("The table has no column but the target. Check --delimiter.")


def _hint(absent: str, names: list[str], layout: _tables.Layout) -> str:
    """What may be wrong, when a column is not found."""
    if not layout.header:
        return f"With no header, the columns are 1 to {len(names)}. If it has one, say --header."
    near = get_close_matches(absent, names)
    if near:
        return f"Did you mean {near[0]!r}?"
    shown = _tables.listed([repr(name) for name in names], _MOST_NAMED)
    return (
        f"Its columns are {shown}. If those are not its names, say --skip-rows, --delimiter or "
        "--no-header."
    )
