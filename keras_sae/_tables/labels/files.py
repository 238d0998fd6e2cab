"""The target columns of a file, as the `y` that an estimator takes with `unlabeled=None`."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from keras_sae._tables.labels import marks, tasks
from keras_sae._tables.parsing.cells import MISSING, Cells

_EXACT_INTEGER = r"(?:0|-?[1-9]\d{0,14})(?:\.0)?"  # not 007, and few enough digits for a float


class FileLabels(NamedTuple):
    """`y` has None or NaN where a row has no label. It is None if a whole column has none."""

    task: str
    y: pd.Series | pd.DataFrame | None


def read_file_labels(
    columns: pd.DataFrame,
    *,
    task: str | None,
    unlabeled: Sequence[str] | None,
    missing: Sequence[str],
    needs_labels: bool,
) -> FileLabels:
    """`task`, `unlabeled` and `missing` are the flags. `unlabeled` replaces all other marks."""
    gap_marks = (*MISSING, *missing) if unlabeled is None else unlabeled
    targets = [Cells(values, gap_marks) for _, values in columns.items()]
    empty = [cells.name for cells in targets if cells.text.empty]
    if empty and needs_labels:
        raise ValueError(f"No row has a label in column {empty[0]!r}.")
    if empty:
        return FileLabels(task or "classification", None)

    has_several = tasks.has_several_targets(columns)
    if task is None:
        classifies = not has_several and tasks.looks_like_classes(targets[0])
        task = "classification" if classifies else "regression"
    if task == "regression":
        y = _quantities(targets, gap_marks)
        if not has_several:
            y = y.iloc[:, 0]
        return FileLabels(task, y)
    if has_several:
        raise ValueError("Classification takes one --target.")
    labels = marks.settled_in_file(targets[0], has_default_marks=unlabeled is None)
    return FileLabels(task, _classes(labels))


def _quantities(targets: list[Cells], gap_marks: Sequence[str]) -> pd.DataFrame:
    """Still as typed, since the estimator settles the notation. -999 marks -999.0 too."""
    y = pd.concat(
        [cells.values.astype(object).where(cells.codes >= 0) for cells in targets], axis=1
    )
    numeric_marks = pd.to_numeric(pd.Series(gap_marks, dtype=object), errors="coerce").dropna()
    if numeric_marks.empty:
        return y
    return y.mask(y.apply(pd.to_numeric, errors="coerce").isin(numeric_marks.tolist()))


def _classes(labels: Cells) -> pd.Series:
    """As integers where that loses nothing, and otherwise as typed."""
    names = labels.text.tolist()
    if labels.text.str.fullmatch(_EXACT_INTEGER).all():
        names = [int(float(name)) for name in names]
    by_row = labels.by_row(np.array(names, object), None)
    return pd.Series(by_row, labels.values.index, object, labels.name)
