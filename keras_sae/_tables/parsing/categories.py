"""One category under all its spellings."""

import hashlib
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence

import numpy as np
import pandas as pd

from keras_sae._tables.parsing.cells import Cells, canonical, folded, shortened
from keras_sae._utils.warnings import option, warn

_TRUE_WORDS = {"true", "yes", "y", "t", "1"}
_FALSE_WORDS = {"false", "no", "n", "f", "0"}
_HASH_BYTES = 8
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


def positions(
    cells: Cells, categories: Sequence[str], keeps_case: bool, hashed: Mapping[str, int]
) -> np.ndarray:
    """For each row, its category's place, or -1 where it is none of them. A gap is "".

    `hashed` has the places of further categories, by their `hashes`.
    """
    exact = {name: place for place, name in enumerate(categories)}
    loose = _loose_places(exact, keeps_case)
    places = []
    for name in map(canonical, cells.text):
        if name in exact:
            places.append(exact[name])
            continue
        key = folded(name, keeps_case)
        place = hashed.get(_hash(key)) if hashed else None
        if place is None:
            place = loose[key] if key in loose else hashed.get(_hash(_unpadded(key)), -1)
        places.append(place)
    return cells.by_row(np.array(places, "int32"), _place_of_gaps(cells, exact)).astype("int32")


def hashes(names: Sequence[str], all_names: Sequence[str], keeps_case: bool) -> list[str]:
    """What is kept of categories whose names are not. 007 is known as 7, unless that is another."""
    taken = Counter(_unpadded(folded(canonical(name), keeps_case)) for name in all_names)
    keys = (folded(canonical(name), keeps_case) for name in names)
    return [_hash(_unpadded(key) if taken[_unpadded(key)] == 1 else key) for key in keys]


def _hash(key: str) -> str:
    return hashlib.blake2b(key.encode(), digest_size=_HASH_BYTES).hexdigest()


def _unpadded(name: str) -> str:
    """`read_csv` turns the category 007 into 7."""
    return name.lstrip("0") if name.isdigit() and name.strip("0") else name


def _loose_places(exact: dict[str, int], keeps_case: bool) -> dict[str, int]:
    """The categories' places, under the other spellings that a new table may have."""
    loose = {folded(name, keeps_case): place for name, place in exact.items()}
    loose = {_unpadded(name): place for name, place in loose.items()} | loose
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
        note += f" If case matters, say {option('keep_case', True)}."
    warn(note)
