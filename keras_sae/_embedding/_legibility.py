"""Whether an encoder can read some texts, judged by how its tokenizer splits them."""

import functools
from collections.abc import Iterable

from keras_sae._embedding import _encoders, _vocabulary
from keras_sae._embedding._embedder import Embedder
from keras_sae._utils.warnings import option, warn

MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

_MOST_JUDGED = 500  # texts; enough to estimate a share
_MOST_CHARACTERS = 10_000  # of each; enough to tell its language
_MUCH = 0.25  # a rule of thumb: from this share of unread texts on, another encoder does better


def is_much_unread(embedder: Embedder, texts: list[str]) -> bool:
    """Whether many of the texts are in a script or a language that the encoder does not know."""
    return _is_much_unread(_vocabulary.of(embedder.setup()), _sample(texts))


def warn_of_unread(embedders: list[Embedder], values: Iterable[object], subject: str) -> None:
    """Warn if none of these encoders reads the texts' language, or their ends.

    The messages hold no counts, so that the chunks of one file give the same one.
    """
    sample = _sample([value for value in values if isinstance(value, str)])
    setups = [embedder.setup() for embedder in embedders]
    names = " and ".join(embedder.preset for embedder in embedders)
    if all(_is_much_unread(_vocabulary.of(setup), sample) for setup in setups):
        example = "" if names == MULTILINGUAL else f", such as {MULTILINGUAL}"
        warn(
            f"{names} cannot read many of {subject}, which seem to be in another language or "
            f"script. Use an encoder that can{example} ({option('encoders')}). A model must be "
            "fitted again with it."
        )
    is_older = not any(embedder.reads_all for embedder in embedders)
    if is_older and all(_cuts_any(_vocabulary.of(setup), sample) for setup in setups):
        warn(
            f"This model was trained to read only the start of a text, and some of {subject} are "
            "longer. Split them, or fit a new model, which reads them whole."
        )


@functools.lru_cache(maxsize=1)  # the default encoder is chosen, and then checked, by one sample
def _is_much_unread(vocabulary: _vocabulary.Vocabulary | None, sample: tuple[str, ...]) -> bool:
    if not vocabulary or not sample:
        return False
    return sum(not vocabulary.can_read(text) for text in sample) >= _MUCH * len(sample)


def _cuts_any(vocabulary: _vocabulary.Vocabulary | None, sample: tuple[str, ...]) -> bool:
    if not vocabulary:
        return False
    # A text has hardly more pieces than bytes, so a short one need not be split.
    long = [text for text in sample if len(text.encode()) > vocabulary.limit / 2]
    return any(count > vocabulary.limit for count in vocabulary.count(long))


def _sample(texts: list[str]) -> tuple[str, ...]:
    """Evenly spaced ones, as the encoder gets them."""
    step = 1 + len(texts) // _MOST_JUDGED
    starts = [text[:_MOST_CHARACTERS] for text in texts[::step]]
    return tuple(text for text in _encoders.TextEncoder.checked(starts) if text)
