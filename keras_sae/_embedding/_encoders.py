"""An encoder of text and one of images, each opened with the library that it was published for."""

import abc
import functools
import unicodedata
from collections.abc import Iterable
from pathlib import Path
from typing import Generic, TypeVar

import numpy as np
from PIL import Image

from keras_sae._embedding import _images

Item = TypeVar("Item")  # what a row holds: a text, or an image's path or pixels
Input = TypeVar("Input")  # what the network takes: a text, or an opened image

_MOST_CHARACTERS = 10_000  # the encoder reads only the start, so the rest need not be tokenised


class Encoder(abc.ABC, Generic[Item, Input]):
    """A frozen network, and how to prepare its inputs.

    Making one loads the weights, which is slow. The static methods need none, so items whose
    vectors are all cached never wait for that.
    """

    batch_size: int

    @abc.abstractmethod
    def __init__(self, folder: str) -> None: ...

    @abc.abstractmethod
    def encode(self, batch: list[Input]) -> np.ndarray:
        """A vector for each input."""

    @staticmethod
    @abc.abstractmethod
    def checked(values: Iterable[object], /) -> list[Item | None]:
        """What the user gave, as items, with None for a gap."""

    @staticmethod
    @abc.abstractmethod
    def content(item: Item, /) -> bytes:
        """What tells this item from others in the cache."""

    @staticmethod
    @abc.abstractmethod
    def length(item: Item, /) -> int:
        """Items of like length make a batch with little padding."""

    @staticmethod
    @abc.abstractmethod
    def opened(item: Item, /) -> Input:
        """The item as the network takes it."""

    @staticmethod
    @abc.abstractmethod
    def blank() -> Input:
        """Any input at all, to learn how long the vectors are."""


class TextEncoder(Encoder[str, str]):
    """A model of Sentence Transformers."""

    batch_size = 64  # bounds memory

    def __init__(self, folder: str) -> None:
        from sentence_transformers import SentenceTransformer

        self._model = SentenceTransformer(folder, local_files_only=True)

    def encode(self, batch: list[str]) -> np.ndarray:
        return self._model.encode(batch, batch_size=len(batch), show_progress_bar=False)

    @staticmethod
    def checked(values: Iterable[object]) -> list[str | None]:
        if isinstance(values, str | bytes):
            raise ValueError("`texts` must be a list of strings, not one string.")
        return [_cleaned_text(value, row) for row, value in enumerate(values)]

    @staticmethod
    def content(item: str) -> bytes:
        return item.encode()

    @staticmethod
    def length(item: str) -> int:
        return len(item)

    @staticmethod
    def opened(item: str) -> str:
        return item

    @staticmethod
    def blank() -> str:
        return "."


class ImageEncoder(Encoder[_images.Source, Image.Image]):
    """A vision model of Transformers."""

    batch_size = 8  # bounds memory

    def __init__(self, folder: str) -> None:
        import torch
        from transformers import AutoImageProcessor, AutoModel

        self._device = "cuda" if torch.cuda.is_available() else "cpu"
        self._processor = AutoImageProcessor.from_pretrained(folder)
        model, report = AutoModel.from_pretrained(folder, output_loading_info=True)
        self._model = model.to(self._device).eval()
        # A pooler whose weights are not in the files is random.
        self._has_pooler = not any("pooler" in name for name in report["missing_keys"])

    def encode(self, batch: list[Image.Image]) -> np.ndarray:
        import torch

        with torch.inference_mode():
            inputs = self._processor(batch, return_tensors="pt").to(self._device)
            outputs = self._model(**inputs)
        vectors = outputs.pooler_output if self._has_pooler else outputs.last_hidden_state[:, 0]
        return vectors.flatten(1).float().cpu().numpy()

    checked = staticmethod(_images.checked)
    content = staticmethod(_images.digest)
    opened = staticmethod(_images.opened)

    @staticmethod
    def length(item: _images.Source) -> int:
        return 0  # the processor makes all images one size

    @staticmethod
    def blank() -> Image.Image:
        return _images.opened(np.zeros((8, 8), "uint8"))


ENCODERS: dict[str, type[Encoder]] = {"text": TextEncoder, "image": ImageEncoder}


@functools.lru_cache(maxsize=2)  # a table may have both text and images
def load(kind: str, folder: Path, digest: str) -> Encoder:
    """`digest` is only a key of the cache, so that changed weights are loaded again."""
    import transformers

    transformers.logging.disable_progress_bar()
    return ENCODERS[kind](str(folder))


def _cleaned_text(value: object, row: int) -> str | None:
    """The start of a text, in one Unicode form. None for a gap or an empty text."""
    if not isinstance(value, str):
        if value is None or str(value) in ("nan", "<NA>"):
            return None
        raise ValueError(f"`texts` must hold strings, but row {row} is {type(value).__name__}.")
    text = unicodedata.normalize("NFC", value.strip()[:_MOST_CHARACTERS])
    # Half of a cut emoji is not text that a tokeniser takes.
    text = text.encode(errors="ignore").decode()
    return text or None
