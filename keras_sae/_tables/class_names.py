"""A class's name or description, as further labeled rows.

Among texts it is a row itself. Among photos, those that it describes best stand for it.
"""

from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from keras_sae._numerics.dependence import matching_score
from keras_sae._numerics.geometry import unit_length
from keras_sae._tables import captions
from keras_sae._tables.columns.learning import LearnedTable
from keras_sae._tables.columns.preparation import Preparation, Typed
from keras_sae._tables.labels import names
from keras_sae._tables.labels.fitting import Labels
from keras_sae._tables.parsing.cells import listed
from keras_sae._utils.warnings import warn

# Names have a style of their own, which is not the texts'. So much of their mean is taken off:
# chosen on training rows of Banking77, SST-2 and TREC.
_STYLE = 0.5
_FITTING_SCORE = 2.0  # chance passes it for one set of names in forty
_LABELS_TO_REFUTE = 20  # so many can show that the names which a user gave mean nothing
_MOST_LABELS = 2000  # that the names are compared with

# Photos that stand for a class, less its labels. Labels are better, so with half as many, none do.
_PHOTOS_A_NAME = 20
_MOST_NAMED_PHOTOS = 1000  # in all
_MOST_NAMED = 12  # classes, in a note


class NameRows(NamedTuple):
    """Prepared rows, and the id of each one's class."""

    x: np.ndarray
    class_ids: np.ndarray

    @classmethod
    def none(cls, preparation: Preparation) -> "NameRows":
        return cls(np.zeros((0, preparation.width), "float32"), np.zeros(0, int))


def texts_of(classes: Sequence[Hashable], given: names.ClassNames | None) -> dict[int, str]:
    """For each class that has words, by its id: its description in `given`, or else its name."""
    descriptions: Mapping[Hashable, str] = names.class_descriptions(given)
    by_spelling = {names.spelling_key(name, True): text for name, text in descriptions.items()}
    texts = {}
    for class_id, name in enumerate(classes):
        own_words = names.in_words(name) if isinstance(name, str) else ""
        text = by_spelling.get(names.spelling_key(name, True)) or own_words
        if text:
            texts[class_id] = text
    if _are_numbered(list(texts.values())):
        return {}
    return texts


def have_words(given: names.ClassNames | None) -> bool:
    """Whether at least two of these classes do."""
    return len(texts_of(names.class_names(given), given)) > 1


def as_rows(preparation: Preparation, texts: Mapping[int, str]) -> NameRows:
    """None, unless the table has text and two classes have words."""
    if len(texts) < 2 or not preparation.has_text:
        return NameRows.none(preparation)
    x = preparation.rows_of_texts(list(texts.values()))
    lengths = np.linalg.norm(x, axis=1, keepdims=True)
    return NameRows(lengths * unit_length(x - _STYLE * x.mean(0)), np.array(list(texts)))


def that_help(
    preparation: Preparation, typed: Typed, labels: Labels, given: names.ClassNames | None
) -> NameRows:
    """The labels' own names must be borne out by the labels. Those `given` must not be refuted."""
    rows = as_rows(preparation, texts_of(labels.target["classes"], given))
    if not len(rows.x):
        return rows
    sample = np.random.default_rng(0).permutation(len(labels.values))[:_MOST_LABELS]
    if given is not None and len(sample) < _LABELS_TO_REFUTE:
        return rows
    labeled = preparation.matrix(typed, np.flatnonzero(labels.known)[sample])
    y = labels.values[sample][:, rows.class_ids]
    if matching_score(labeled @ rows.x.T, y) > _FITTING_SCORE:
        return rows
    if given is None:
        return NameRows.none(preparation)
    has_no_label = labels.values.sum(0)[rows.class_ids] == 0  # its name is all that is known of it
    return NameRows(rows.x[has_no_label], rows.class_ids[has_no_label])


def of_photos(learned: LearnedTable, labels: Labels, given: names.ClassNames) -> NameRows:
    """For each class that has few labels, the unlabeled photos that most clearly show it."""
    none = NameRows.none(learned.preparation)
    classes = labels.target["classes"]
    texts = texts_of(classes, given)
    counts = labels.values.sum(0)
    most = int(np.clip(_MOST_NAMED_PHOTOS // len(classes), 2, _PHOTOS_A_NAME))
    wanted = np.where(2 * counts < most, most - counts, 0)
    embedder = captions.encoder_in(learned)
    if not embedder or len(texts) < 2 or labels.known.all() or not wanted[list(texts)].any():
        return none

    ids = np.array(list(texts))
    rows = np.arange(len(labels.known))
    likeness = captions.likeness(learned, rows, list(texts.values()), embedder)
    y = labels.values[:, ids]
    if len(y) >= _LABELS_TO_REFUTE and matching_score(likeness[labels.known], y) <= _FITTING_SCORE:
        wanted[counts > 0] = 0
    is_open = ~labels.known & likeness.any(1)
    places, columns = clearest(likeness[is_open], wanted[ids])
    if unseen := [str(classes[i]) for i in np.setdiff1d(ids, ids[columns]) if not counts[i]]:
        warn(f"No photo seems to show {listed(unseen, _MOST_NAMED)}. Label some, to predict it.")
    return NameRows(learned.preparation.matrix(learned.typed, rows[is_open][places]), ids[columns])


def clearest(likeness: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each column, the clearer half at most of the rows that it leads in: rows and columns."""
    second, first = np.sort(likeness, axis=1)[:, -2:].T
    clearest_first = np.argsort(second - first, kind="stable")
    leaders = likeness.argmax(1)
    places = []
    for column, count in enumerate(wanted):
        own = clearest_first[leaders[clearest_first] == column]
        places.append(own[: min(count, (len(own) + 1) // 2)])
    rows = np.concatenate(places)
    return rows, leaders[rows]


def _are_numbered(texts: list[str]) -> bool:
    """Such as "class a" and "class b", or "p1" and "p2", which differ in a letter or digits."""
    if not texts:
        return False
    words = [set(text.split()) for text in texts]
    common = set.intersection(*words)
    own_words = [word for own in words for word in own - common]
    return all(word.isascii() and sum(map(str.isalpha, word)) < 2 for word in own_words)
