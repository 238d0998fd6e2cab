"""Vectors for text and images, from frozen pretrained encoders. Needs the `pretrained` extra.

The default encoders run in int8 or bfloat16 where the CPU has those. With KERAS_SAE_PRECISION set
to float32, their vectors are the reference implementations'.
"""

import os
from collections.abc import Iterable, Iterator

import numpy as np

from keras_sae._embedding import Embedder, warn_of_unread

__all__ = ["embed_images", "embed_text"]


def embed_text(
    texts: Iterable[object], *, preset: str | os.PathLike[str] | None = None, verbose: bool = True
) -> np.ndarray:
    """Return a float32 vector for each text. Vectors are kept on disk, and never computed twice.

    An empty text, None or NaN gets zeros. A text that the encoder cannot read at once, as the
    default one cannot past 256 word pieces, gets the mean of its passages. The limit is 100,000
    characters. It warns if the encoder cannot read the language of many texts.

    Args:
        texts: Strings, in a list, an array or a pandas Series.
        preset: A Sentence Transformers model, as its name on Hugging Face or as a folder. The
            default, `sentence-transformers/all-MiniLM-L6-v2`, is for English. A model that
            needs a prefix gets it.
        verbose: Whether to show progress.
    """
    embedder = Embedder.find("text", preset)
    if isinstance(texts, Iterator):  # they are read twice
        texts = list(texts)
    vectors = embedder.embed(texts, verbose)
    warn_of_unread([embedder], texts, "the texts")
    return vectors


def embed_images(
    images: Iterable[object], *, preset: str | os.PathLike[str] | None = None, verbose: bool = True
) -> np.ndarray:
    """Return a float32 vector for each image. Vectors are kept on disk, and never computed twice.

    A file that cannot be read is named in a warning. It gets zeros, as None does.

    Args:
        images: Paths, or arrays of pixels from 0 to 255, of any sizes.
        preset: A vision backbone of Transformers, CLIP or SigLIP, as its name on Hugging Face or
            as a folder. The default is `facebook/dinov2-small`.
        verbose: Whether to show progress.
    """
    return Embedder.find("image", preset).embed(images, verbose)
