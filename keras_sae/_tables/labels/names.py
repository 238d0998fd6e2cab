"""The classes that a user names in `classes=`, and the words that describe each."""

import re
from collections.abc import Hashable, Iterable, Mapping
from numbers import Real

import numpy as np
import pandas as pd

from keras_sae._tables.parsing import categories
from keras_sae._tables.parsing.cells import Cells, as_text, canonical, folded, listed, shortened
from keras_sae._utils.warnings import warn

ClassNames = Iterable[Hashable] | Mapping[Hashable, str | None]

MOST_CLASSES = 1000  # a bound on memory: each row has a score for each class
_MOST_LISTED = 10  # labels, in a note
_CAMEL_JOINT = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_SEPARATORS = re.compile(r"[_\s]+|(?<=\w)[-./:|]+(?=\w)")


def in_words(name: object) -> str:
    """Both card_arrival and cardArrival as "card arrival". It is "" for a name with no letters."""
    text = as_text(name)
    if not any(character.isalpha() for character in text):
        return ""
    spaced = _SEPARATORS.sub(" ", _CAMEL_JOINT.sub(" ", text))
    return spaced.strip().lower()


def class_descriptions(classes: ClassNames | None) -> dict[Hashable, str]:
    """For each name, its words and then its description. The text is "" if it has neither."""
    descriptions = {}
    for name in class_names(classes):
        description = classes[name] if isinstance(classes, Mapping) else None
        if not isinstance(description, str | None):
            raise TypeError(f"The description of {name!r} must be text. Received: {description!r}")
        parts = [in_words(name), (description or "").strip()]
        descriptions[name] = ": ".join(part for part in parts if part)
    return descriptions


def class_names(classes: ClassNames | None) -> list[Hashable]:
    """The names in `classes=`, checked, in their order."""
    if classes is None:
        return []
    if isinstance(classes, str | bytes) or not isinstance(classes, Iterable):
        raise TypeError(
            "`classes` must be a list of names, or a dict of name: description. "
            f"Received: {shortened(classes)}"
        )
    names = [name.item() if isinstance(name, np.generic) else name for name in classes]
    if not names:
        raise ValueError("`classes` is empty. Name the classes, or pass None.")
    if len(names) > MOST_CLASSES:
        raise ValueError(f"There are {len(names):,} classes; the limit is {MOST_CLASSES:,}.")
    seen = set()
    for name in names:
        if not isinstance(name, str | Real) or pd.isna(name) or not as_text(name).strip():
            raise ValueError(f"A name in `classes` must be text or a number. Received: {name!r}")
        if spelling_key(name, keeps_case=True) in seen:
            raise ValueError(f"`classes` has {name!r} twice.")
        seen.add(spelling_key(name, keeps_case=True))
    return names


def spelling_key(name: object, keeps_case: bool = False) -> str:
    """What all spellings of one class have in common."""
    return folded(canonical(as_text(name).strip()), keeps_case)


def rows_of_class(items: pd.Series, name: object, rows: int, keeps_case: bool) -> np.ndarray:
    """A mask of the rows that have it. `items` are classes or tags, by their rows' positions."""
    key = spelling_key(name, keeps_case)
    spellings = [own for own in items.unique() if spelling_key(own, keeps_case) == key]
    has_it = np.zeros(rows, bool)
    has_it[items.index[items.isin(spellings)].to_numpy(int)] = True
    return has_it


def differ_by_case(names: list[Hashable]) -> bool:
    """Whether only their case tells two of these names apart."""
    return len({spelling_key(name) for name in names}) < len(names)


def places_among(labels: np.ndarray, classes: Iterable[object], keeps_case: bool) -> np.ndarray:
    """Each label's index among the classes, or -1."""
    names = [canonical(as_text(name)) for name in classes]
    return categories.positions(Cells(pd.Series(labels), ()), names, keeps_case, hashed={})


def places_among_more(
    labels: np.ndarray, classes: np.ndarray, keeps_case: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Each label's index among the classes, and those, which gain any label that they lack."""
    places = places_among(labels, classes, keeps_case)
    others = labels[places < 0]
    codes, _ = pd.factorize(np.array([spelling_key(label, keeps_case) for label in others], object))
    _, firsts = np.unique(codes, return_index=True)
    places[places < 0] = len(classes) + codes
    return places, np.concatenate([classes.astype(object), others[firsts].astype(object)])


def with_names(
    labels: np.ndarray, names: list[Hashable], keeps_case: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The labels, each spelled as the name that it matches, and the names, in one dtype."""
    places = places_among(labels, names, keeps_case)
    is_named = places >= 0
    spelled = labels.astype(object)
    spelled[is_named] = np.array(names, object)[places[is_named]]
    others = [shortened(label) for label in pd.unique(spelled[~is_named])]
    if others:
        warn(
            "Some labels are not among the named classes, and were added to them: "
            f"{listed(others, _MOST_LISTED)}."
        )
    joined = of_one_type([*spelled, *names])
    return joined[: len(labels)], joined[len(labels) :]


def of_one_type(names: list[object]) -> np.ndarray:
    """Numbers if all are numbers, and otherwise text."""
    if all(isinstance(name, Real | np.bool_) for name in names):
        return np.array(names)
    return np.array([as_text(name) for name in names], object)
