"""Whether labels are classes or quantities, where the user has not said."""

import pandas as pd

from keras_sae._tables.parsing.cells import Cells

# Rules of thumb for whole numbers.
_FEW_VALUES = 10  # so many are classes if each has two rows, on average
_FEW_REPEATED_VALUES = 20  # and so many if they repeat
_REPEATS = 5  # rows for each value, on average


def has_several_targets(columns: pd.DataFrame) -> bool:
    """Only regression takes more than one column."""
    return columns.shape[1] > 1


def has_fractions(labels: pd.Series) -> bool:
    """A fraction is no class."""
    return bool((pd.to_numeric(labels, errors="coerce") % 1 > 0).any())


def looks_like_classes(cells: Cells) -> bool:
    """In a file, text, codes such as 007, and a few whole numbers are classes."""
    text = cells.text
    is_number = cells.numbers.is_number
    if len(text) <= 2 or text.str.fullmatch(r"0\d+").any() or is_number.mean() <= 0.5:
        return True
    if not text[is_number].str.fullmatch(r"[+-]?\d{1,9}(?:[.,]00?)?").all():
        return False
    rows = cells.counts.sum()
    if len(text) <= min(_FEW_VALUES, rows / 2):
        return True
    if rows < _REPEATS * len(text):
        return False
    return len(text) <= _FEW_REPEATED_VALUES or _count_up(text[is_number])


def _count_up(text: pd.Series) -> bool:
    """Whether these whole numbers run from -1, 0 or 1 without a gap, as ids of classes do."""
    whole = text.str.extract(r"([+-]?\d+)")[0].astype(int)
    return whole.min() in (-1, 0, 1) and whole.max() - whole.min() < len(whole)
