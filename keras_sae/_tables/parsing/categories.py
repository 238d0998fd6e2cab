"""One category under all its spellings."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from keras_sae._tables.parsing.cells import Cells, folded, shortened, spelt
from keras_sae._utils.warnings import warn

_TRUTHS = ({"true", "yes", "y", "t", "1"}, {"false", "no", "n", "f", "0"})


def merged(cells: Cells, keeps_case: bool, names: Sequence[str] | None = None) -> np.ndarray:
    """For each distinct value, the commonest spelling of its category. It says what it merged."""
    names = [spelt(text) for text in cells.text] if names is None else names
    groups: dict[str, list[int]] = {}
    for index, text in enumerate(cells.text):
        groups.setdefault(folded(spelt(text), keeps_case), []).append(index)
    chosen, said = np.array(names, object), []
    for group in (group for group in groups.values() if len(group) > 1):
        spellings = list(dict.fromkeys(chosen[group]))
        chosen[group] = names[max(group, key=cells.counts.__getitem__)]
        said += [" = ".join(map(shortened, spellings))] * (len(spellings) > 1)
    if said:
        whose = "the labels" if cells.name is None else f"column {cells.name!r}"
        how = "" if keeps_case else " If case matters, say --keep-case (in Python, `reading`)."
        more = f", and {len(said) - 5} more" * (len(said) > 5)
        warn(f"Merged spellings in {whose}: {'; '.join(said[:5])}{more}.{how}")
    return chosen


def positions(cells: Cells, categories: Sequence[str], keeps_case: bool) -> np.ndarray:
    """For each row, its category's place, or -1 where it is none of them. A gap is ""."""
    exact = {name: index for index, name in enumerate(categories)}
    loose = {folded(name, keeps_case): index for name, index in exact.items()}
    # `read_csv` turns the category 007 into 7, and None into a gap.
    loose = {
        name.lstrip("0"): i for name, i in loose.items() if name.isdigit() and name.strip("0")
    } | loose
    gap = exact.get("", exact.get("None", -1) if pd.isna(cells.values).any() else -1)
    if all(any(name in words for words in _TRUTHS) for name in loose if name):
        for words in _TRUTHS:
            if len(known := words & set(loose)) == 1:
                loose |= dict.fromkeys(words, loose[known.pop()])
    names = map(spelt, cells.text)
    found = [exact[n] if n in exact else loose.get(folded(n, keeps_case), -1) for n in names]
    return cells.by_row(np.array(found, "int32"), gap).astype("int16")
