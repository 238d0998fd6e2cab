"""Which values mark a row with no label.

An empty cell, None and NaN always do. In Python, `unlabeled="auto"` adds `CLEAR_MARKS` and, as a
rule, -1. In a file, -1 is a class, and a doubtful mark is settled by the other cells.
"""

from collections.abc import Collection
from numbers import Real

import numpy as np

from keras_sae._tables.parsing.cells import MISSING, Cells
from keras_sae._utils.warnings import option, warn

DOUBTFUL_MARKS = ("none", "-", "--")  # each may be a class
CLEAR_MARKS = tuple(mark for mark in MISSING if mark not in DOUBTFUL_MARKS)


def is_auto(unlabeled: object) -> bool:
    return isinstance(unlabeled, str) and unlabeled == "auto"


def as_list(unlabeled: object) -> list[object]:
    """None, one mark or several."""
    if unlabeled is None:
        return []
    if isinstance(unlabeled, np.ndarray):
        return unlabeled.ravel().tolist()
    if isinstance(unlabeled, Collection) and not isinstance(unlabeled, str | bytes):
        return list(unlabeled)
    return [unlabeled]


def minus_one_if_a_mark(labels: np.ndarray) -> int | None:
    """-1, unless these distinct labels show it to be a class. It warns where that is in doubt."""
    seen = set(labels.tolist())
    others = seen - {-1, "-1"}
    if others == seen:
        return -1
    if others in ({1}, {"1"}):
        warn(
            "The labels are -1 and 1, so -1 was read as a class, not as the mark of an unlabeled "
            "row. Pass `unlabeled=None` to confirm that, or `unlabeled=-1` to overrule it."
        )
        return None
    has_negatives = any(isinstance(label, Real) and label < 0 for label in others)
    if others in ({0, 1}, {"0", "1"}) or has_negatives:
        warn(
            "-1 was read as the mark of an unlabeled row, but it may be a class here. Pass "
            "`unlabeled=None` to make it a class, or `unlabeled=-1` to confirm the mark."
        )
    return -1


def settled_in_file(labels: Cells, has_default_marks: bool, named_keys: set[str]) -> Cells:
    """A file's classes, once doubtful marks are settled. It notes each mark that it found."""
    if has_default_marks and not labels.numbers.is_number.all():
        labels = _with_doubtful_classes(labels, named_keys)
    note_those_found(labels)
    if (labels.text == "-1").any() and "-1" not in named_keys:
        warn(
            "-1 is read as a class. If it marks a row with no label, say "
            f"{option('unlabeled', -1)}."
        )
    return labels


def note_those_found(labels: Cells) -> None:
    """Name each mark that hides some of a file's labels."""
    all_text = Cells(labels.values, ()).text
    for mark in all_text[~all_text.isin(labels.text)]:
        warn(f"{mark!r} marks a row with no label; {option('unlabeled')} overrules that.")


def _with_doubtful_classes(labels: Cells, named_keys: set[str]) -> Cells:
    """Beside "mild" and "severe", "none" may be a class.

    It is, if something else marks a gap. So is "-" beside "+".
    """
    unmarked = Cells(labels.values, ())
    is_doubtful = unmarked.text.str.lower().isin(set(DOUBTFUL_MARKS) - named_keys).to_numpy()
    clear_marks = [mark for mark in labels.missing if mark not in DOUBTFUL_MARKS]
    with_classes = Cells(labels.values, clear_marks)
    if is_doubtful.any() and (with_classes.codes >= 0).all() and not (labels.text == "+").any():
        mark = unmarked.text[is_doubtful].iloc[0]
        raise ValueError(
            f"{unmarked.first(is_doubtful)}, which may be a class or mark a row with no label. Say "
            f"{option('unlabeled', mark)} for a mark, or {option('unlabeled', '')} for a class."
        )
    return with_classes
