"""Which encoders are used when the user names none, and how several may be mixed."""

import itertools
from typing import NamedTuple

from keras_sae._embedding import _legibility
from keras_sae._embedding._embedder import Embedder, Preset
from keras_sae._embedding._legibility import MULTILINGUAL
from keras_sae._utils.warnings import option, warn

SECOND = "intfloat/e5-small-v2"  # tells tone and form apart, where the first tells topics
_SECOND_MOST_PIECES = 256  # as the first reads; its own 512 would more than double its time
CAPTIONED = "google/siglip-base-patch16-224"
_LEADS = (2.5, 6.0)  # how many times as much one encoder may count as each other one


class Mix(NamedTuple):
    """Each encoder's share, and how likely that is before any label, beside 1 for even shares."""

    shares: list[float]
    prior: float


def for_texts(texts: list[str], subject: str) -> list[Embedder]:
    """Two English encoders, or a multilingual one. `subject` names the texts in a warning."""
    english = Embedder.find("text")
    if _legibility.is_much_unread(english, texts):
        return [_multilingual_or(english, subject)]
    try:
        return [english, Embedder.find("text", SECOND, _SECOND_MOST_PIECES)]
    except OSError as error:
        warn(f"Going on with {english.preset} alone, which may be less accurate. {error}")
        return [english]


def for_photos(has_class_names: bool) -> list[Embedder]:
    """Where words describe the classes, a second encoder compares the photos with those."""
    usual = Embedder.find("image")
    if not has_class_names:
        return [usual]
    try:
        return [usual, Embedder.find("image", CAPTIONED)]
    except OSError as error:
        warn(f"Going on with {usual.preset} alone, which cannot use the classes' names. {error}")
        return [usual]


def mixes_of(embedders: list[Embedder]) -> list[Mix]:
    """The even one comes first.

    Of the default pair only the second may lead, and is expected to. On training rows of five text
    sets, more of the first gained nothing, and on film reviews it lost up to 16 points.
    """
    count = len(embedders)
    is_default = embedders[-1].most_pieces == _SECOND_MOST_PIECES
    leaders = [count - 1] if is_default else range(count)
    mixes = [Mix([1 / count] * count, 1.0)]
    for leader, lead in itertools.product(leaders, _LEADS):
        weights = [lead if place == leader else 1 for place in range(count)]
        shares = [round(weight / sum(weights), 4) for weight in weights]
        mixes.append(Mix(shares, 2.0 if is_default else 0.5))
    return mixes


def for_captions(presets: list[Preset]) -> Embedder:
    """One that compares photos with words: among the user's image encoders, if there are any."""
    for preset in presets or [CAPTIONED]:
        embedder = Embedder.find("image", preset)
        if embedder.reads_captions:
            return embedder
    raise ValueError(
        f"No image encoder in {option('encoders')} compares photos with words. Add one that does, "
        f"such as {CAPTIONED}."
    )


def _multilingual_or(english: Embedder, subject: str) -> Embedder:
    try:
        multilingual = Embedder.find("text", MULTILINGUAL)
    except OSError as error:
        warn(f"Going on with {english.preset}, which is for English. {error}")
        return english
    warn(
        f"Many of {subject} do not seem to be English, so their encoder is {MULTILINGUAL}. To "
        f"choose another, use {option('encoders')}."
    )
    return multilingual
