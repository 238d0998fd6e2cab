"""One category under all its spellings."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from keras_sae._tables.parsing.cells import Cells, canonical, folded, shortened
from keras_sae._utils.warnings import warn

_TRUE_WORDS = {"true", "yes", "y", "t", "1"}
_FALSE_WORDS = {"false", "no", "n", "f", "0"}
_MOST_NAMED = 5  # merged categories, in a note


def merged(cells: Cells, keeps_case: bool, names: Sequence[str] | None = None) -> np.ndarray:
    """For each distinct value, the commonest spelling of its category. It notes what it merged.

    `names` has each value's spelling, where that is not to be the standard one.
    """
    if names is None:
        names = [canonical(text) for text in cells.text]
    groups: dict[str, list[int]] = {}
    for index, text in enumerate(cells.text):
        groups.setdefault(folded(canonical(text), keeps_case), []).append(index)

    chosen = np.array(names, object)
    merges = []
    for group in groups.values():
        if len(group) == 1:
            continue
        spellings = list(dict.fromkeys(chosen[group]))
        commonest = group[cells.counts[group].argmax()]
        chosen[group] = names[commonest]
        if len(spellings) > 1:
            merges.append(" = ".join(map(shortened, spellings)))
    if merges:
        _note_merges(merges, cells.name, keeps_case)
    return chosen


def positions(cells: Cells, categories: Sequence[str], keeps_case: bool) -> np.ndarray:
    """For each row, its category's place, or -1 where it is none of them. A gap is ""."""
    exact = {name: place for place, name in enumerate(categories)}
    loose = _loose_places(exact, keeps_case)
    places = []
    for name in map(canonical, cells.text):
        if name in exact:
            places.append(exact[name])
        else:
            places.append(loose.get(folded(name, keeps_case), -1))
    return cells.by_row(np.array(places, "int32"), _place_of_gaps(cells, exact)).astype("int16")


def _loose_places(exact: dict[str, int], keeps_case: bool) -> dict[str, int]:
    """The categories' places, under the other spellings that a new table may have."""
    loose = {folded(name, keeps_case): place for name, place in exact.items()}
    # `read_csv` turns the category 007 into 7.
    unpadded = {
        name.lstrip("0"): place
        for name, place in loose.items()
        if name.isdigit() and name.strip("0")
    }
    loose = unpadded | loose
    is_boolean = loose.keys() <= {"", *_TRUE_WORDS, *_FALSE_WORDS}
    if is_boolean:
        for words in (_TRUE_WORDS, _FALSE_WORDS):
            seen = words & loose.keys()
            if len(seen) == 1:
                loose |= dict.fromkeys(words, loose[seen.pop()])
    return loose


def _place_of_gaps(cells: Cells, exact: dict[str, int]) -> int:
    if "" in exact:
        return exact[""]
    if "None" in exact and pd.isna(cells.values).any():  # `read_csv` turns None into a gap
        return exact["None"]
    return -1


def _note_merges(merges: list[str], column: Hashable, keeps_case: bool) -> None:
    owner = "the labels" if column is None else f"column {column!r}"
    note = f"Merged spellings in {owner}: {'; '.join(merges[:_MOST_NAMED])}"
    if len(merges) > _MOST_NAMED:
        note += f", and {len(merges) - _MOST_NAMED} more"
    note += "."
    if not keeps_case:
        note += " If case matters, say --keep-case (in Python, `reading`)."
    warn(note)
