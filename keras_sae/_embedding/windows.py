"""The parts in which a long text is read. Stored models depend on where they begin and end."""

import itertools
import math
import re
from collections.abc import Sequence

import numpy as np

from keras_sae._embedding._vocabulary import Vocabulary

MOST_CHARACTERS = 100_000  # of a text: some 17,000 words, which take a CPU many seconds
TOO_LONG = (
    f"A text may have {MOST_CHARACTERS:,} characters at most. Shorten it, or split it into several "
    "rows."
)

_OVERLAP = 1 / 8  # of a passage, so that no short sentence is only ever read in two halves
_LONGEST_PASSAGE = 1024  # word pieces; attention's time grows with their square
_WORDS_A_PASSAGE = 64  # for an encoder whose tokenizer cannot be asked

_LONGEST_SENTENCE = 48  # words
_WORDS_A_PHRASE = 24  # in the parts of a longer one, which overlap by half
_SHORTEST_SENTENCE = 3  # a shorter one, such as "Dr.", joins the next

# Where a script has no spaces, two signs count as a word.
_UNSPACED = r"\u0e00-\u0e7f\u3040-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]{{1,2}}|[^\s{_UNSPACED}]{{1,30}}")
# A full stop of any script, with any closing quotes. Or a line that does not go on in lower case.
_SENTENCE_END = re.compile(
    r"[.!?\u0964\u061f][\"'\u201d\u2019)\]]*\s|[\u3002\uff01\uff1f]|\n(?![a-z])"
)

_Span = tuple[int, int]  # of characters


def is_longer(text: str, words: int) -> bool:
    return len(text) > words and len(_WORD.findall(text)) > words


def passages(text: str, vocabulary: Vocabulary | None) -> list[str]:
    """As few as the encoder reads whole, of one length. A short text is its only passage."""
    if vocabulary is None:
        return _overlapping(text, _words(text), _WORDS_A_PASSAGE, _OVERLAP)
    most = min(vocabulary.room, _LONGEST_PASSAGE)
    if 2 * len(text.encode()) <= most:  # a text has hardly more pieces than bytes
        return [text]
    return _overlapping(text, vocabulary.spans(text), most, _OVERLAP)


def sentences(text: str) -> list[str]:
    """Those that are very long, as text without full stops is, come in overlapping parts."""
    found = []
    start = 0
    ends = [match.end() for match in _SENTENCE_END.finditer(text)]
    for end in [*ends, len(text)]:
        sentence = text[start:end].strip()
        words = _words(sentence)
        if len(words) > _LONGEST_SENTENCE:
            found += _overlapping(sentence, words, _WORDS_A_PHRASE, 1 / 2)
        elif len(words) >= _SHORTEST_SENTENCE or (words and end == len(text)):
            found.append(sentence)
        elif words:
            continue
        start = end
    return found


def joined(vectors: np.ndarray) -> np.ndarray:
    """The mean direction of some passages' vectors, at their mean length."""
    if len(vectors) == 1:
        return vectors[0]
    mean = vectors.mean(0)
    return mean * np.linalg.norm(vectors, axis=1).mean() / np.linalg.norm(mean)


def regrouped(vectors: np.ndarray, groups: Sequence[Sequence[object]]) -> list[np.ndarray]:
    """From the vectors of all the groups' items, one after another, to those of each group."""
    edges = itertools.accumulate(map(len, groups), initial=0)
    return [vectors[start:stop] for start, stop in itertools.pairwise(edges)]


def _words(text: str) -> list[_Span]:
    return [match.span() for match in _WORD.finditer(text)]


def _overlapping(text: str, units: Sequence[_Span], most: int, overlap: float) -> list[str]:
    """Equally long parts, of at most so many of these units."""
    if len(units) <= most:
        return [text]
    shared = int(overlap * most)
    count = math.ceil((len(units) - shared) / (most - shared))
    size = math.ceil((len(units) - shared) / count) + shared
    firsts = np.linspace(0, len(units) - size, count).round().astype(int)
    return [text[units[first][0] : units[first + size - 1][1]] for first in firsts]
