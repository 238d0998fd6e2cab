"""Texts and photos a second, beside the reference libraries and a published int8 file.

Nothing is cached. The texts are Banking77's, from the folder that KERAS_SAE_TEXT names.
"""

import os
import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd
from PIL import Image
from sklearn.datasets import load_sample_images
from sklearn.preprocessing import normalize

from benchmarks.timing import Result
from keras_sae import pretrained

_MINILM = "sentence-transformers/all-MiniLM-L6-v2"
_E5 = "intfloat/e5-small-v2"
_DINOV2 = "facebook/dinov2-small"
_TEXTS = 1000
_SMALL_PHOTOS = 48
_LARGE_PHOTOS = 24
_BATCH_SIZE = 32

Embed = Callable[[list[Any]], np.ndarray]


def embedding(rounds: int) -> Result:
    os.environ["KERAS_SAE_CACHE"] = "off"
    questions = pd.read_csv(Path(os.environ["KERAS_SAE_TEXT"], "banking77_train.csv"))
    texts = questions["text"].sample(_TEXTS, random_state=0).tolist()
    for_minilm = _for_texts(_MINILM, "") | {"ONNX Runtime, published int8": _published_int8()}
    for_photos = _for_photos()
    with tempfile.TemporaryDirectory() as folder:
        small = _photos(Path(folder), _SMALL_PHOTOS, (320, 240))
        large = _photos(Path(folder), _LARGE_PHOTOS, (4000, 3000))
        return {
            "MiniLM": _rates(for_minilm, texts, rounds),
            "E5": _rates(_for_texts(_E5, "query: "), texts, rounds),
            "DINOv2, 320 × 240": _rates(for_photos, small, rounds),
            "DINOv2, 12 megapixels": _rates(for_photos, large, rounds),
        }


def _rates(contenders: dict[str, Embed], items: list[Any], rounds: int) -> Result:
    """Of interleaved rounds, with the least cosine to the first contender's vectors."""
    for embed in contenders.values():
        embed(items[:8])
    rates: dict[str, list[float]] = {name: [] for name in contenders}
    vectors = {}
    for _ in range(rounds):
        for name, embed in contenders.items():
            start = time.perf_counter()
            vectors[name] = normalize(embed(items))
            rates[name].append(round(len(items) / (time.perf_counter() - start), 1))
    reference = next(iter(vectors.values()))
    return {
        name: {
            "median": statistics.median(own),
            "range": [min(own), max(own)],
            "cosine": round(float((vectors[name] * reference).sum(1).min()), 4),
        }
        for name, own in rates.items()
    }


def _ours(embed: Embed) -> dict[str, Embed]:
    def in_float32(items: list[Any]) -> np.ndarray:
        with mock.patch.dict(os.environ, KERAS_SAE_PRECISION="float32"):
            return embed(items)

    return {"ours": embed, "ours, float32": in_float32}


def _for_texts(name: str, prefix: str) -> dict[str, Embed]:
    from sentence_transformers import SentenceTransformer

    contenders: dict[str, Embed] = {}
    for dtype in ("float32", "bfloat16"):
        model = SentenceTransformer(name, device="cpu", model_kwargs={"dtype": dtype})
        contenders[f"Sentence Transformers, {dtype}"] = partial(model.encode, prompt=prefix)
    return contenders | _ours(partial(pretrained.embed_text, preset=name, verbose=False))


def _published_int8() -> Embed:
    """In batches of like length, which favours it."""
    from huggingface_hub import hf_hub_download
    from onnxruntime import InferenceSession
    from tokenizers import Tokenizer

    path = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx")
    session = InferenceSession(path)
    tokenizer = Tokenizer.from_file(hf_hub_download(_MINILM, "tokenizer.json"))
    tokenizer.enable_padding()

    def embed(texts: list[str]) -> np.ndarray:
        order = np.argsort([len(text) for text in texts])
        parts = []
        for start in range(0, len(texts), _BATCH_SIZE):
            batch = tokenizer.encode_batch([texts[i] for i in order[start : start + _BATCH_SIZE]])
            ids = np.array([own.ids for own in batch])
            mask = np.array([own.attention_mask for own in batch])
            inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids}
            parts.append((session.run(None, inputs)[0] * mask[..., None]).sum(1))
        return np.concatenate(parts)[np.argsort(order)]

    return embed


def _for_photos() -> dict[str, Embed]:
    import torch
    from transformers import AutoImageProcessor, AutoModel

    processor = AutoImageProcessor.from_pretrained(_DINOV2)

    def embed(model: Any, paths: list[Path]) -> np.ndarray:
        parts = []
        for start in range(0, len(paths), 8):
            photos = [Image.open(path).convert("RGB") for path in paths[start : start + 8]]
            inputs = processor(photos, return_tensors="pt").to(model.dtype)
            with torch.inference_mode():
                parts.append(model(**inputs).pooler_output.float().numpy())
        return np.concatenate(parts)

    contenders: dict[str, Embed] = {
        f"Transformers, {dtype}": partial(embed, AutoModel.from_pretrained(_DINOV2, dtype=dtype))
        for dtype in ("float32", "bfloat16")
    }
    return contenders | _ours(partial(pretrained.embed_images, verbose=False))


def _photos(folder: Path, count: int, size: tuple[int, int]) -> list[Path]:
    """JPEGs of parts of scikit-learn's two photos, with a sensor's grain."""
    rng = np.random.default_rng(0)
    originals = load_sample_images().images
    paths = [folder / f"{size[0]}_{number}.jpg" for number in range(count)]
    for number, path in enumerate(paths):
        top, left = rng.integers(0, 120, 2)
        part = Image.fromarray(originals[number % 2][top : top + 300, left : left + 400])
        grain = rng.integers(-6, 7, (size[1], size[0], 1), "int16")
        pixels = (np.asarray(part.resize(size)) + grain).clip(0, 255).astype("uint8")
        Image.fromarray(pixels).save(path, quality=92)
    return paths
