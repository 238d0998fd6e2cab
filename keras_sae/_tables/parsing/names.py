"""Finding a column by its name, which may differ in case or spaces.

An exact name always wins. A loose one counts only for a column that no other wanted name has.
"""

from collections.abc import Collection, Hashable, Iterable, Sequence

import pandas as pd

from keras_sae._tables.parsing.cells import folded


def absent(wanted: Iterable[str], names: Sequence[Hashable]) -> list[str]:
    """The wanted names that no column has, even loosely."""
    exact = set(names)
    inexact = [name for name in wanted if name not in exact]
    if not inexact:
        return []
    loose = set(map(_key, names))
    return [name for name in inexact if _key(name) not in loose]


def positions(wanted: list[str], names: pd.Index) -> list[int]:
    """The position of each column that a model needs."""
    found = _places(wanted, names.tolist())
    for name in wanted:
        if not found[name]:
            raise ValueError(f"Column {name!r} is missing, and the model needs it.")
        if len(found[name]) > 1:
            raise ValueError(f"Column {name!r} appears twice.")
    return [found[name][0] for name in wanted]


def matching(name: Hashable, names: pd.Index, argument: str) -> Hashable:
    """The name of the one column that the user means by `name` in this `argument`."""
    all_names = names.tolist()
    if name in all_names:
        return name
    places = _places([name], all_names)[name]
    if len(places) != 1:
        raise ValueError(f"{argument} names {name!r}, which is not a column.")
    return all_names[places[0]]


def recased(names: Sequence[str], expected: Collection[str]) -> list[str]:
    """`names`, with each expected name given to the one column that matches it loosely."""
    exact = set(names)
    found = _places(expected, names)
    renamed = list(names)
    for name in expected:
        if name not in exact and len(found[name]) == 1:
            renamed[found[name][0]] = name
    return renamed


def _places(wanted: Collection[Hashable], names: Sequence[Hashable]) -> dict[Hashable, list[int]]:
    """For each wanted name, the columns that have it exactly, or failing that, loosely."""
    found: dict[Hashable, list[int]] = {name: [] for name in wanted}
    for place, name in enumerate(names):
        if name in found:
            found[name].append(place)
    if all(found.values()):
        return found

    unclaimed: dict[str, list[int]] = {}
    for place, name in enumerate(names):
        if name not in found:
            unclaimed.setdefault(_key(name), []).append(place)
    return {name: places or unclaimed.get(_key(name), []) for name, places in found.items()}


def _key(name: Hashable) -> str:
    return folded(str(name))
