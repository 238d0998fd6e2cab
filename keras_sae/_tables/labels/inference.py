"""Whether labels are classes, quantities or tags, where the user has not said."""

from collections import Counter

import numpy as np
import pandas as pd

from keras_sae._tables.labels.tag_input import SEPARATOR
from keras_sae._tables.parsing.cells import Cells, folded, shortened
from keras_sae._utils.warnings import option, warn

# Rules of thumb for whole numbers.
_FEW_VALUES = 10  # so many are classes if each has two rows, on average
_FEW_REPEATED_VALUES = 20  # and so many if they repeat
_REPEATS = 5  # rows for each value, on average
_LARGEST_LIKELY_ID = 99  # above it, numbers with gaps between them are quantities without doubt

_JOINED_SHARE = 0.05  # of the labeled rows; a rule of thumb


def has_several_targets(columns: pd.DataFrame) -> bool:
    """Only regression takes more than one column."""
    return columns.shape[1] > 1


def has_fractions(labels: pd.Series) -> bool:
    """A fraction is no class."""
    return bool((pd.to_numeric(labels, errors="coerce") % 1 > 0).any())


def looks_like_classes(cells: Cells) -> bool:
    """In a file, text, codes such as 007, and a few whole numbers are classes.

    It notes its choice where the labels are too few to be sure.
    """
    text = cells.text
    is_number = cells.numbers.is_number
    if len(text) <= 2 or text.str.fullmatch(r"0\d+").any() or is_number.mean() <= 0.5:
        return True
    if not text[is_number].str.fullmatch(r"[+-]?\d{1,9}(?:[.,]00?)?").all():
        return _are_codes_with_dots(cells)
    whole = text[is_number].str.extract(r"([+-]?\d+)")[0].astype(int)
    if _are_few(cells):
        return True
    if cells.counts.sum() >= _REPEATS * len(text):
        return _count_up(whole)
    return _are_first_labels_of_classes(whole, cells)


def warn_of_joined_tags(labels: np.ndarray) -> None:
    """Note where many labels are like "a; b", and both parts occur in other labels too."""
    if labels.dtype != object:
        return
    counts = Counter(labels.tolist())
    parts = {label: _parts(label) for label in counts}
    uses = Counter(part for label_parts in parts.values() for part in label_parts)
    joined = [
        label
        for label, label_parts in parts.items()
        if len(label_parts) > 1 and all(uses[part] > 1 for part in label_parts)
    ]
    rows = sum(counts[label] for label in joined)
    if rows and rows >= _JOINED_SHARE * len(labels):
        warn(
            f"{rows:,} label(s), such as {shortened(joined[0])}, look like several tags, but each "
            "combination is read as a class of its own. For tags, use SAEMultiLabelClassifier, or "
            f"say {option('task', 'multilabel')}."
        )


def _parts(label: object) -> set[str]:
    return {folded(part) for part in str(label).split(SEPARATOR)} - {""}


def _are_codes_with_dots(cells: Cells) -> bool:
    """Such as 2.1 and 2.10. It raises where a few such values repeat, as quantities seldom do."""
    text = cells.text
    if not text.str.fullmatch(r"\d{1,3}(?:\.\d{1,3})?").all():
        return False
    values = text.astype(float)
    is_fraction = values % 1 > 0
    if text.str.match(r"0\d").any() or (values[is_fraction].duplicated().any() and _are_few(cells)):
        return True
    are_quarters = (values % 0.25 == 0).all()  # as ratings are
    remedy = f"{option('task', 'classification')} or {option('task', 'regression')}"
    if not are_quarters and _are_few(cells):
        raise ValueError(
            f"{cells.first(is_fraction)}. Such labels repeat, so they may be the codes of classes "
            f"or quantities. Say {remedy}."
        )
    if not are_quarters and cells.counts.sum() >= _REPEATS * len(text):
        warn(
            f"The labels repeat as codes do, but are read as quantities. To be sure, say {remedy}."
        )
    return False


def _are_few(cells: Cells) -> bool:
    """Whether so few values repeat so often that they may be classes."""
    distinct = len(cells.text)
    rows = cells.counts.sum()
    return distinct <= max(min(_FEW_VALUES, rows / 2), min(_FEW_REPEATED_VALUES, rows / _REPEATS))


def _are_first_labels_of_classes(whole: pd.Series, cells: Cells) -> bool:
    """For whole numbers that seldom repeat, as those of classes do not while labels are few."""
    if whole.min() < -1 or (whole.max() > _LARGEST_LIKELY_ID and not _count_up(whole)):
        return False
    has_repeats = cells.counts.max() > 1
    is_mostly_unlabeled = (cells.codes < 0).mean() > 0.5
    if whole.max() <= _FEW_VALUES:
        are_classes = has_repeats or (is_mostly_unlabeled and _count_up(whole))
    else:
        are_classes = is_mostly_unlabeled and _count_up(whole)
    taken, other = ("classes", "regression") if are_classes else ("quantities", "classification")
    warn(
        f"The labels, whole numbers from {whole.min()} to {whole.max()}, are read as {taken}. If "
        f"they are not, say {option('task', other)}."
    )
    return bool(are_classes)


def _count_up(whole: pd.Series) -> bool:
    """Whether these whole numbers run from -1, 0 or 1 without a gap, as ids of classes do."""
    return whole.min() in (-1, 0, 1) and whole.max() - whole.min() < len(whole)
