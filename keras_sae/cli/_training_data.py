"""The rows and labels that a command works on."""

from argparse import Namespace
from collections.abc import Collection
from difflib import get_close_matches
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from keras_sae import _tables
from keras_sae._embedding import Embedder
from keras_sae._utils.warnings import warn
from keras_sae.cli import _class_file, _options
from keras_sae.cli._labels import keys, merging, spelling

_MOST_NAMED = 12  # columns, in a message
_TYPO_SIMILARITY = 0.8  # a rule of thumb: a name this much like a column's is a slip


class Training(NamedTuple):
    """`table` is as it was typed. `y` is as `read_file_labels` gives it."""

    table: pd.DataFrame
    targets: list[str]
    y: pd.Series | pd.DataFrame | None
    task: str
    origins: merging.Origins
    id_column: str | None
    layout: _tables.Layout
    arguments: dict[str, Any]  # keyword arguments: how an estimator is to read the columns
    classes: dict[str, str] | None = None  # those of --classes, with their descriptions

    @property
    def x(self) -> pd.DataFrame:
        return self.table.drop(columns=self.targets)

    @property
    def is_labeled(self) -> np.ndarray:
        if self.y is None:
            return np.zeros(len(self.table), bool)
        return pd.DataFrame(self.y).notna().all(axis=1).to_numpy()

    def with_labels_of(self, is_kept: np.ndarray) -> "Training":
        if self.y is None:
            return self
        y = self.y.copy()
        y[~is_kept] = None
        return self._replace(y=y)


class _Data(NamedTuple):
    """A file or a folder of photos, and what is known of it before its cells are looked at."""

    table: pd.DataFrame
    targets: list[str]
    kinds: dict[str, str]
    task: str | None


def read(options: Namespace, needs_labels: bool, opens_photos: bool = True) -> Training:
    """A table to train on. With --classes, no row needs a label, and no other label is allowed."""
    classes = _class_file.read(options.classes) if options.classes else None
    embedder = _photo_embedder(options) if opens_photos and options.data.is_dir() else None
    data = with_labels(options, needs_labels and not classes, classes or (), embedder)
    if len(data.table) < 2:
        raise ValueError(f"The table has {len(data.table)} row(s).")
    if keys.COLUMN in data.x:
        warn("This is a sheet from `suggest`. To use all rows, give their table, and --labels.")
    if data.task != "regression":
        _check_spelling(data, classes, options)
    return data._replace(classes=classes)


def with_labels(
    options: Namespace,
    needs_labels: bool,
    classes: Collection[str],
    embedder: Embedder | None = None,
) -> Training:
    """The table that the flags name, with the labels of any files. No mark hides the `classes`."""
    layout = _options.layout(options)
    if options.data.is_dir():
        layout.header = True
        table, targets, kinds, task = _read_folder(options, embedder)
    else:
        table, targets, kinds, task = _read_file(options, layout)
    if options.labels or not needs_labels:
        _add_absent_targets(table, targets)
    _check(table, targets, kinds, layout)
    if options.id:
        _check_ids(table, targets, options.id)
    if keys.COLUMN in table and keys.COLUMN not in targets:
        kinds.setdefault(keys.COLUMN, "ignore")

    marks = options.unlabeled or [*_tables.clear_marks_beside(classes), *options.missing]
    rules = merging.Rules(options.id, marks, has_tags=task == "multilabel")
    table, origins = merging.merged(table, targets, options.labels, rules)
    labels = _tables.read_file_labels(
        table[targets],
        task=task,
        unlabeled=options.unlabeled,
        missing=options.missing,
        needs_labels=needs_labels,
        classes=classes,
    )
    arguments = {
        "column_types": kinds or None,
        "reading": _options.reading(options),
        "encoders": _options.encoders(options) or None,
    }
    return Training(table, targets, labels.y, labels.task, origins, options.id, layout, arguments)


def _photo_embedder(options: Namespace) -> Embedder:
    presets = _tables.presets_for("image", _options.encoders(options))
    return Embedder.find("image", next(iter(presets), None))


def _read_folder(options: Namespace, embedder: Embedder | None) -> _Data:
    if options.id:
        raise ValueError("A folder needs no --id: a photo is known by its content.")
    target = options.target[0] if options.target else "label"
    table = _tables.photos(options.data, embedder).rename(columns={"label": target})
    return _Data(table, [target], {"path": "image"}, options.task or "classification")


def _read_file(options: Namespace, layout: _tables.Layout) -> _Data:
    if not options.target:
        raise ValueError(f"Say which column of {options.data} holds the labels: --target COLUMN")
    targets = list(dict.fromkeys(name.strip() for name in options.target))
    kinds = dict(options.column)
    if options.id:
        kinds.setdefault(options.id, "ignore")
    table = _tables.read_whole(options.data, layout, targets, kinds)
    if options.id and not _tables.absent([options.id], table.columns.tolist()):
        (position,) = _tables.positions([options.id], table.columns)
        table = table.rename(columns={table.columns[position]: options.id})
    return _Data(table, targets, kinds, options.task)


def _check_ids(table: pd.DataFrame, targets: list[str], name: str) -> None:
    """Copies of a row may share their id."""
    if name in targets:
        raise ValueError(f"{name!r} cannot be both the --id and a --target.")
    ids = pd.Series(keys.plain(table[name]), table.index)
    is_repeated = ids.duplicated(keep=False) & (ids != "")
    rows = table[is_repeated].drop(columns=targets).astype(str).drop_duplicates()
    clashes = ids[rows.index].duplicated()
    if clashes.any():
        raise ValueError(
            f"{_tables.Cells(rows[name]).at(int(clashes.argmax()))}, as an earlier row has. "
            "--id takes a column that tells the rows apart."
        )


def _check_spelling(data: Training, classes: dict[str, str] | None, options: Namespace) -> None:
    labels = spelling.one_by_one(data.y)
    if not classes:
        spelling.warn_of_typos(labels, data.origins)
    elif strangers := spelling.strangers(labels, classes, data.origins):
        raise ValueError(
            f"Some labels are not in {options.classes}. Correct them, or add them to it: "
            f"{strangers}"
        )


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
