"""Which encoders a column of text gets when the user names none."""

from keras_sae._embedding import _legibility
from keras_sae._embedding._embedder import Embedder
from keras_sae._embedding._legibility import MULTILINGUAL
from keras_sae._utils.warnings import option, warn

SECOND = "intfloat/e5-small-v2"  # tells tone and form apart, where the first tells topics
_SECOND_MOST_PIECES = 256  # as the first reads; its own 512 would more than double its time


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
