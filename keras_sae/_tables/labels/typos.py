"""Classes whose names are so alike that one may be a slip of the keyboard."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from keras_sae._tables.labels.names import in_words, spelling_key
from keras_sae._tables.parsing.cells import shortened
from keras_sae._utils.warnings import warn

# What tells real classes apart by a single character: grade_a and grade_b, C and C++, stage III.
_MEANINGFUL = re.compile(r"\d+|\b(?:[^\W\d]|[ivx]{2,4})\b|[+#<>=%$]|-(?!\w)")
_SHORTEST = 4  # letters; below it, one letter makes another word
_SHORT = 8  # below it that is still common, so only a lone label is suspect
_LONGEST = 200  # bounds the time
_MOST_NAMED = 10


class Typo(NamedTuple):
    """`name` is no commoner than the class that it resembles."""

    name: str
    resembles: str

    def __str__(self) -> str:
        return (
            f"The class {shortened(self.name)} is nearly the same as {shortened(self.resembles)}, "
            "and may be a typo."
        )


def find_typos(labels: Iterable[object]) -> list[Typo]:
    """Names that differ only in punctuation, or by one slip."""
    counts = Counter(label for label in labels if isinstance(label, str))
    by_variant = defaultdict(list)
    for name, _ in counts.most_common():
        for variant in _variants(name):
            by_variant[variant].append(name)
    typos = {}
    for common, *others in by_variant.values():
        for rare in others:
            if _is_suspect(rare, common, counts[rare]):
                typos[rare] = Typo(rare, common)
    return sorted(typos.values(), key=lambda typo: (counts[typo.name], typo))[:_MOST_NAMED]


def warn_of_typos(labels: Iterable[object]) -> None:
    for typo in find_typos(labels):
        warn(str(typo))


def _letters(name: str) -> str:
    return "".join(filter(str.isalpha, name.casefold()))


def _variants(name: str) -> set[tuple[str, ...]]:
    """Two names share one if a letter was dropped, added, changed, or swapped with the next."""
    letters = _letters(name)
    if not 0 < len(letters) <= _LONGEST:
        return set()
    meaningful = _MEANINGFUL.findall(in_words(name))
    shorter = [letters[:place] + letters[place + 1 :] for place in range(len(letters))]
    return {(variant, *meaningful) for variant in [letters, *shorter]}


def _is_suspect(rare: str, common: str, count: int) -> bool:
    if spelling_key(rare) == spelling_key(common):  # merged anyway, or kept apart on purpose
        return False
    if _letters(rare) == _letters(common):
        return True
    length = len(_letters(common))
    return length >= _SHORT or (length >= _SHORTEST and count == 1)
