"""Encoders of text and of images, each opened with the library that it was published for."""

import abc
import contextlib
import functools
import shutil
import threading
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Generic, TypeVar

import numpy as np
from PIL import Image

from keras_sae._embedding import _bert, _images, _machine, _vocabulary
from keras_sae._embedding._weights import Setup
from keras_sae._utils.warnings import warn

if TYPE_CHECKING:
    from torch import Tensor

Item = TypeVar("Item")  # what a row holds: a text, or an image's path or pixels
Input = TypeVar("Input")  # what the network takes: a text, or an opened image

_LEAST_GPU_BYTES = 2**30  # a rule of thumb for the default encoders and a batch
_LEAST_GPU_TEXTS = 1000  # another: a CPU embeds so many short ones while torch starts
_MOST_WORKERS = 8  # bounds the memory of the photos that are open
_SHARING_THREADS = threading.Lock()  # torch has one setting for the whole process
_LOADING = threading.Lock()  # or each thread would load its own


class Encoder(abc.ABC, Generic[Item, Input]):
    """A frozen network, and how to prepare its inputs.

    Making one loads the weights, which is slow. The static methods need none, so items whose
    vectors are all cached never wait for that.
    """

    batch_size: int

    @abc.abstractmethod
    def __init__(self, setup: Setup) -> None: ...

    @abc.abstractmethod
    def encode(self, batch: list[Input]) -> np.ndarray:
        """A vector for each input."""

    def workers(self, batches: int) -> contextlib.AbstractContextManager[int]:
        """How many of so many batches to open and encode at once, each in a thread."""
        return contextlib.nullcontext(1)

    @staticmethod
    @abc.abstractmethod
    def lengths(items: list[Item], setup: Setup, /) -> list[int]:
        """Items of like length make a batch with little padding."""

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
    def opened(item: Item, setup: Setup, /) -> Input:
        """The item as the network takes it."""

    @staticmethod
    @abc.abstractmethod
    def blank() -> Input:
        """Any input at all, to learn how long the vectors are."""


class TextEncoder(Encoder[str, str]):
    """A model of Sentence Transformers, on torch."""

    batch_size = 64  # bounds memory

    def __init__(self, setup: Setup) -> None:
        from sentence_transformers import SentenceTransformer

        self._lock = threading.Lock()  # its tokenizer changes its own settings at each call
        self._prompt = setup.prefix or None
        self._model = SentenceTransformer(
            str(setup.folder),
            device=device(),
            local_files_only=True,
            trust_remote_code=False,
            model_kwargs={"dtype": "float32"},  # half precision is slow and coarse on a CPU
        )
        if setup.most_pieces:
            self._model.max_seq_length = min(self._model.max_seq_length, setup.most_pieces)

    def encode(self, batch: list[str]) -> np.ndarray:
        with self._lock:
            return self._model.encode(
                batch, prompt=self._prompt, batch_size=len(batch), show_progress_bar=False
            )

    @staticmethod
    def lengths(items: list[str], setup: Setup) -> list[int]:
        vocabulary = _vocabulary.of(setup)
        if not vocabulary:
            return [len(item) for item in items]
        return [min(count, vocabulary.limit) for count in vocabulary.count(items)]

    @staticmethod
    def checked(values: Iterable[object]) -> list[str | None]:
        if isinstance(values, str | bytes):
            raise ValueError("`texts` must be a list of strings, not one string.")
        return [_cleaned_text(value, row) for row, value in enumerate(values)]

    @staticmethod
    def content(item: str) -> bytes:
        return item.encode()

    @staticmethod
    def opened(item: str, setup: Setup) -> str:
        return item

    @staticmethod
    def blank() -> str:
        return "."


class ImageEncoder(Encoder[_images.Source, Image.Image]):
    """A vision model of Transformers, or the vision tower of one such as CLIP."""

    batch_size = 4  # bounds memory

    def __init__(self, setup: Setup) -> None:
        import torch
        from transformers import AutoImageProcessor, AutoModel

        self._device = device() or "cpu"
        is_bfloat16 = setup.precision == "bfloat16" and self._device == "cpu"
        self._dtype = torch.bfloat16 if is_bfloat16 else torch.float32
        self._processor = AutoImageProcessor.from_pretrained(setup.folder, trust_remote_code=False)
        model, report = AutoModel.from_pretrained(
            setup.folder, dtype=self._dtype, trust_remote_code=False, output_loading_info=True
        )
        self._model = model.to(self._device).eval()
        self._has_two_towers = hasattr(model, "get_text_features")
        takes_pixels = model.main_input_name == "pixel_values"
        if not self._has_two_towers and (model.config.is_encoder_decoder or not takes_pixels):
            raise ValueError(
                f"{setup.folder} holds a {type(model).__name__}, which gives no vector for an "
                "image. Use a backbone such as DINOv2, ViT, MAE, ResNet, CLIP or SigLIP."
            )
        # A pooler whose weights are not in the files is random.
        self._has_random_pooler = any("pooler" in name for name in report["missing_keys"])
        self._is_mae = model.config.model_type == "vit_mae"
        if self._is_mae:
            model.config.mask_ratio = 0.0

    @contextlib.contextmanager
    def workers(self, batches: int) -> Iterator[int]:
        """They share torch's threads, so one decodes photos while another's are encoded."""
        import torch

        if batches < 2:
            yield 1
            return
        with _SHARING_THREADS:
            usual = torch.get_num_threads()
            threads = min(usual, _machine.threads())
            workers = min(batches, threads, _MOST_WORKERS)
            torch.set_num_threads(threads // workers)
            try:
                yield workers
            finally:
                torch.set_num_threads(usual)

    def encode(self, batch: list[Image.Image]) -> np.ndarray:
        import torch

        with torch.inference_mode():
            inputs = self._processor(batch, return_tensors="pt").to(self._device, dtype=self._dtype)
            if self._is_mae:  # it shuffles the patches by this, which is otherwise random
                patches = torch.arange(self._model.embeddings.patch_embeddings.num_patches)
                inputs["noise"] = patches.repeat(len(batch), 1).to(self._device)
            if self._has_two_towers:
                outputs = self._model.get_image_features(**inputs)
            else:
                outputs = self._model(**inputs)
            return self._pooled(outputs).flatten(1).float().cpu().numpy()

    def _pooled(self, outputs: "Mapping[str, Tensor]") -> "Tensor":
        """The model's own summary of each image, or its class token, or the mean of its patches."""
        if "pooler_output" in outputs and not self._has_random_pooler:
            return outputs["pooler_output"]
        states = outputs["last_hidden_state"]
        if self._has_random_pooler or self._is_mae:
            return states[:, 0]
        if states.ndim == 4:  # a map of features, with its channels first
            return states.mean((2, 3))
        return states.mean(1)

    checked = staticmethod(_images.checked)
    content = staticmethod(_images.digest)

    @staticmethod
    def opened(item: _images.Source, setup: Setup) -> Image.Image:
        return _images.opened(item, setup.least_side)

    @staticmethod
    def lengths(items: list[_images.Source], setup: Setup) -> list[int]:
        return [0] * len(items)  # the processor makes all images one size

    @staticmethod
    def blank() -> Image.Image:
        return _images.opened(np.zeros((8, 8), "uint8"))


class CaptionEncoder(TextEncoder):
    """The text tower of a model such as SigLIP, whose vectors lie near those of fitting images."""

    def __init__(self, setup: Setup) -> None:
        import torch
        from transformers import AutoModel, AutoTokenizer

        self._lock = threading.Lock()
        self._tokenizer = AutoTokenizer.from_pretrained(setup.folder, trust_remote_code=False)
        self._model = AutoModel.from_pretrained(
            setup.folder, dtype=torch.float32, trust_remote_code=False
        ).eval()

    def encode(self, batch: list[str]) -> np.ndarray:
        import torch

        # SigLIP was trained on texts that are padded to the end, and reads their last place.
        length = self._model.config.text_config.max_position_embeddings
        with self._lock, torch.inference_mode():
            inputs = self._tokenizer(
                batch, padding="max_length", max_length=length, truncation=True, return_tensors="pt"
            )
            return self._model.get_text_features(**inputs)["pooler_output"].numpy()

    @staticmethod
    def lengths(items: list[str], setup: Setup) -> list[int]:
        return [0] * len(items)


ENCODERS: dict[str, type[Encoder]] = {
    "text": TextEncoder,
    "image": ImageEncoder,
    "caption": CaptionEncoder,
}


def load(setup: Setup, items: int) -> Encoder | _bert.Bert:
    """For so many items. Only many texts repay starting torch to use a GPU."""
    is_much_text = setup.kind == "text" and items >= _LEAST_GPU_TEXTS
    wants_gpu = is_much_text and shutil.which("nvidia-smi") and device() == "cuda"
    with _LOADING:
        return _loaded(setup, on_torch=bool(wants_gpu))


@functools.lru_cache(maxsize=6)  # a table may have English text, other text and images
def _loaded(setup: Setup, on_torch: bool) -> Encoder | _bert.Bert:
    if setup.kind == "text" and not on_torch and (recipe := _bert.Recipe.of(setup.folder)):
        return _bert.Bert(setup, recipe)
    import transformers

    transformers.logging.disable_progress_bar()
    verbosity = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()  # it remarks on SigLIP's published configuration
    try:
        return ENCODERS[setup.kind](setup)
    finally:
        transformers.logging.set_verbosity(verbosity)


def device() -> str | None:
    """The CUDA device, unless Keras's backend has taken its memory. None if there is none."""
    import torch

    if not torch.cuda.is_available():
        return None
    free, _ = torch.cuda.mem_get_info()
    if free >= _LEAST_GPU_BYTES:
        return "cuda"
    warn(
        f"The GPU has only {free / 2**20:,.0f} MB free, so the encoder runs on the CPU. Import "
        "keras_sae before TensorFlow first uses the GPU; on JAX, set "
        "XLA_PYTHON_CLIENT_PREALLOCATE=false."
    )
    return "cpu"


def _cleaned_text(value: object, row: int) -> str | None:
    """A text in one Unicode form. None for a gap or an empty text."""
    if not isinstance(value, str):
        if value is None or str(value) in ("nan", "<NA>"):
            return None
        raise ValueError(f"`texts` must hold strings, but row {row} is {type(value).__name__}.")
    text = unicodedata.normalize("NFC", value.strip())
    # Half of a cut emoji is not text that a tokeniser takes.
    text = text.encode(errors="ignore").decode()
    return text or None
