"""The target columns of a file, as the `y` that an estimator takes with `unlabeled=None`."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from keras_sae._tables.labels import arrays, inference, marks, tag_input
from keras_sae._tables.labels.names import spelling_key
from keras_sae._tables.parsing.cells import MISSING, Cells, as_text
from keras_sae._utils.warnings import option, warn

_EXACT_INTEGER = r"(?:0|-?[1-9]\d{0,14})(?:\.0)?"  # not 007, and few enough digits for a float
_RANGE = r"\[[-\d.]+, ?[-\d.]+[\])]"  # a class such as [18, 25], if no other label is a list
_HAS_TAG = {"1": 1.0, "true": 1.0, "yes": 1.0, "0": 0.0, "false": 0.0, "no": 0.0}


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
    classes: Collection[str] = (),
) -> FileLabels:
    """`task`, `unlabeled`, `missing` and `classes` are a project's settings.

    `unlabeled` replaces all other marks. No default mark hides one of `classes`.
    """
    named_keys = {spelling_key(name) for name in classes}
    if task != "multilabel" and not inference.has_several_targets(columns):
        task, columns = _with_lists_read(Cells(columns.iloc[:, 0], ()), task)
    if classes and task is None:
        task = "classification"
    gap_marks = unlabeled
    if gap_marks is None:
        gap_marks = [*_default_marks(task, named_keys), *missing]
    targets = [Cells(values, gap_marks) for _, values in columns.items()]
    empty = [cells.name for cells in targets if cells.text.empty]
    has_several = inference.has_several_targets(columns)
    if has_several and task == "classification":
        raise ValueError(
            f"Classification takes one {option('target')}. For a column a tag, say {_as_tags()}."
        )
    if task == "multilabel" and has_several:
        return FileLabels(task, _tag_matrix(targets))
    if empty:
        return FileLabels(task or "classification", None)
    if task == "multilabel":
        return FileLabels(task, _tag_lists(targets[0], named_keys))

    if task is None:
        classifies = not has_several and inference.looks_like_classes(targets[0])
        task = "classification" if classifies else "regression"
    if task == "regression":
        y = _quantities(targets, gap_marks)
        if not has_several:
            y = y.iloc[:, 0]
        return FileLabels(task, y)
    labels = marks.settled_in_file(targets[0], unlabeled is None, named_keys)
    return FileLabels(task, _classes(labels))


def _with_lists_read(labels: Cells, task: str | None) -> tuple[str | None, pd.DataFrame]:
    """An empty list is no label, one item is that label, and several make the task one of tags."""
    texts = labels.text.to_numpy(object, copy=True)
    has_several = np.zeros(len(texts), bool)
    for code in np.flatnonzero(labels.text.str.startswith(("[", "{"))):
        try:
            items = arrays.items(texts[code])
        except ValueError as error:
            raise ValueError(f"{labels.first(np.arange(len(texts)) == code)}. {error}") from None
        if items is not None and len(items) < 2:
            texts[code] = "".join(map(as_text, items))
        else:
            has_several[code] = items is not None
    if labels.text[labels.text.str.match(r"[\[{]")].str.fullmatch(_RANGE).all():
        return task, labels.values.to_frame()
    if has_several.any() and task:
        raise ValueError(f"{labels.first(has_several)}, which is tags. Say {_as_tags()}.")
    if has_several.any():
        task = "multilabel"
        warn(
            f"{labels.first(has_several)}, so the labels are read as tags, and [] as no label. If "
            f"[] means that a row has no tags, say {_as_tags()}."
        )
    return task, pd.DataFrame(
        {labels.name: labels.by_row(texts, "")}, labels.values.index, dtype=object
    )


def _as_tags() -> str:
    return option("task", "multilabel")


def _default_marks(task: str | None, named_keys: set[str]) -> list[str]:
    meaningful = set(named_keys)
    if task == "multilabel":
        meaningful.update(tag_input.NO_TAGS)
    return [mark for mark in MISSING if mark not in meaningful]


def _tag_lists(labels: Cells, named_keys: set[str]) -> pd.Series:
    """A list for each labeled row, so that no text is taken for a mark a second time."""
    marks.note_those_found(labels)
    tag_input.require_our_separator(labels.text.tolist(), named_keys)
    tags = [tag_input.split(text, named_keys) for text in labels.text]
    by_row = [tags[code] if code >= 0 else None for code in labels.codes]
    return pd.Series(by_row, labels.values.index, object, labels.name)


def _tag_matrix(targets: list[Cells]) -> pd.DataFrame:
    """A column for each tag, of 0, 1 and NaN."""
    columns = {}
    for cells in targets:
        has_tag = np.array([_HAS_TAG.get(spelling_key(text), np.nan) for text in cells.text])
        if np.isnan(has_tag).any():
            raise ValueError(
                f"{cells.first(np.isnan(has_tag))}, but a tag's column holds 0 or 1. If that marks "
                f"a row with no label, say {option('unlabeled')}."
            )
        columns[cells.name] = cells.by_row(has_tag)
    y = pd.DataFrame(columns, targets[0].values.index)
    is_partial = y.isna().any(axis=1) & y.notna().any(axis=1)
    if is_partial.any():
        warn(
            f"{is_partial.sum():,} row(s) fill only some of the tags' columns, and are read as "
            "unlabeled. Write 0 where a row lacks a tag."
        )
    return y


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
