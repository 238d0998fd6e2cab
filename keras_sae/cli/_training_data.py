"""The rows and labels that `fit` and `suggest` work on."""

from argparse import Namespace
from difflib import get_close_matches
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from keras_sae import _tables
from keras_sae._embedding import Embedder
from keras_sae._utils.warnings import warn
from keras_sae.cli import _options, _sheets


class Training(NamedTuple):
    """`table` is as it was typed. `y` has None where a row has no label."""

    table: pd.DataFrame
    targets: list[str]
    y: pd.Series | pd.DataFrame
    task: str
    layout: _tables.Layout
    arguments: dict[str, Any]  # how an estimator is to read the columns

    @property
    def x(self) -> pd.DataFrame:
        return self.table.drop(columns=self.targets)


def read(options: Namespace, needs_labels: bool) -> Training:
    layout, encoders, kinds = (
        _options.layout(options),
        _options.encoders(options),
        dict(options.column),
    )
    if options.data.is_dir():
        targets, layout.header = (options.target or ["label"])[:1], True
        table = _tables.photos(options.data, Embedder.find("image", encoders.get("image")))
        table, kinds = table.rename(columns={"label": targets[0]}), {"path": "image"}
    elif not options.target:
        raise ValueError(f"Say which column of {options.data} holds the labels: --target COLUMN")
    else:
        targets = list(dict.fromkeys(name.strip() for name in options.target))
        table = _tables.read_whole(options.data, layout, targets, kinds)
    for name in targets:
        # Before the first labels there may be no such column yet, unless its name is mistyped.
        if (
            name not in table
            and (options.labels or not needs_labels)
            and not get_close_matches(name, [n for n in table if n[:1] == name[:1]], cutoff=0.8)
        ):
            table[name] = ""
    for name in (*targets, *kinds):
        _require(name, table, layout)
    if len(table) < 2:
        raise ValueError(f"The table has {len(table)} row(s).")
    if table.shape[1] == len(targets):
        raise ValueError("The table has no column but the target. Check --delimiter.")
    for path in options.labels:
        table = _sheets.with_labels(table, targets, path)
    if _sheets.KEY in table and _sheets.KEY not in (*targets, *kinds):
        kinds[_sheets.KEY] = "ignore"
        warn("This is a sheet from `suggest`. To use all rows, give their table, and --labels.")
    task = options.task or ("classification" if options.data.is_dir() else None)
    marks = (*_tables.MISSING, *options.missing) if options.unlabeled is None else options.unlabeled
    task, y = _labels(table[targets], task, marks, options.unlabeled is None, needs_labels)
    arguments = {
        "column_types": kinds or None,
        "reading": _options.reading(options),
        "encoders": encoders or None,
    }
    return Training(table, targets, y, task, layout, arguments)


def _require(name: str, table: pd.DataFrame, layout: _tables.Layout) -> None:
    names = list(table.columns)
    if not _tables.absent([name], names):
        return
    if not layout.header:
        hint = f"With no header, the columns are 1 to {len(names)}. If it has one, say --header."
    elif near := get_close_matches(name, names):
        hint = f"Did you mean {near[0]!r}?"
    else:
        hint = f"Its columns are {_tables.listed(list(map(repr, names)), 12)}."
        hint += " If those are not its names, say --skip-rows, --delimiter or --no-header."
    raise ValueError(f"The table has no column {name!r}. {hint}")


def _labels(
    columns: pd.DataFrame, task: str | None, marks: Any, are_usual: bool, needed: bool
) -> tuple[str, Any]:
    cells = [_tables.Cells(values, marks) for _, values in columns.items()]
    if empty := [own.name for own in cells if own.text.empty]:
        if needed:
            raise ValueError(f"No row has a label in column {empty[0]!r}.")
        return task or "classification", None
    task = task or ("regression" if len(cells) > 1 else _tables.labels.likely_task(cells[0]))
    if task == "regression":
        y = pd.concat([own.values.astype(object).where(own.codes >= 0) for own in cells], axis=1)
        numbers = pd.to_numeric(pd.Series(marks, dtype=object), errors="coerce").dropna().tolist()
        y = y.mask(y.apply(pd.to_numeric, errors="coerce").isin(numbers)) if numbers else y
        return task, y if len(cells) > 1 else y.iloc[:, 0]
    if len(cells) > 1:
        raise ValueError("Classification takes one --target.")
    labels, everything = cells[0], _tables.Cells(cells[0].values, ())
    if are_usual and not labels.numbers.is_number.all():
        labels = _with_doubtful_classes(labels, everything)
    for mark in everything.text[~everything.text.isin(labels.text)]:
        warn(f"{mark!r} marks a row with no label; --unlabeled overrules that.")
    if (labels.text == "-1").any():
        warn("-1 is read as a class. If it marks a row with no label, say --unlabeled=-1.")
    # As integers where that loses nothing.
    is_whole = labels.text.str.fullmatch(r"(?:0|-?[1-9]\d{0,14})(?:\.0)?").all()
    names = [int(float(name)) for name in labels.text] if is_whole else labels.text.tolist()
    return task, pd.Series(
        labels.by_row(np.array(names, object), None), columns.index, object, labels.name
    )


def _with_doubtful_classes(labels: _tables.Cells, everything: _tables.Cells) -> _tables.Cells:
    """Beside "mild" and "severe", "none" may be a class. It is, if something else marks a gap."""
    doubtful = everything.text.str.lower().isin(_tables.labels.MAY_BE_A_CLASS).to_numpy()
    kept = _tables.Cells(
        labels.values, [m for m in labels.missing if m not in _tables.labels.MAY_BE_A_CLASS]
    )
    if doubtful.any() and (kept.codes >= 0).all() and not (labels.text == "+").any():
        raise ValueError(
            f"{everything.first(doubtful)}, which may be a class or mark a row with no label. Say "
            f"--unlabeled={everything.text[doubtful].iloc[0]} for a mark, or --unlabeled= for a "
            "class."
        )
    return kept
