"""A class's name or description, as one more labeled row of a table that has text."""

from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from keras_sae._numerics.dependence import matching_score
from keras_sae._numerics.geometry import unit_length
from keras_sae._tables.columns.preparation import Preparation, Typed
from keras_sae._tables.labels import names
from keras_sae._tables.labels.fitting import Labels

# Names have a style of their own, which is not the texts'. So much of their mean is taken off:
# chosen on training rows of Banking77, SST-2 and TREC.
_STYLE = 0.5
_FITTING_SCORE = 2.0  # chance passes it for one set of names in forty
_LABELS_TO_REFUTE = 20  # so many can show that the names which a user gave mean nothing
_MOST_LABELS = 2000  # that the names are compared with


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


def _are_numbered(texts: list[str]) -> bool:
    """Such as "class a" and "class b", or "p1" and "p2", which differ in a letter or digits."""
    if not texts:
        return False
    words = [set(text.split()) for text in texts]
    common = set.intersection(*words)
    own_words = [word for own in words for word in own - common]
    return all(word.isascii() and sum(map(str.isalpha, word)) < 2 for word in own_words)
