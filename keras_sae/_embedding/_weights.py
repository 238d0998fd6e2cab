"""Finding an encoder's files, and opening them with the library that it was published for."""

import functools
import hashlib
import importlib.util
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

# No pickled weights, and none of the copies for other runtimes.
_WANTED = ["*.json", "*.txt", "*.model", "*.safetensors"]
_UNWANTED = ["onnx/*", "openvino/*"]


def require_extra() -> None:
    if not all(map(importlib.util.find_spec, ("sentence_transformers", "torch"))):
        raise ImportError(
            "Text and images need the `pretrained` extra. In a checkout of keras-sae, run: "
            'pip install ".[pretrained]"'
        )


def locate(preset: str, revision: str | None) -> tuple[Path, str | None]:
    """The folder, and the hub's revision if it came from there."""
    require_extra()
    if (folder := Path(preset).expanduser()).is_dir():
        return folder.resolve(), None
    if folder.is_absolute() or preset.startswith("."):
        raise OSError(f"The encoder's folder {preset} does not exist.")
    return _from_hub(preset, revision)


@functools.cache
def _from_hub(preset: str, revision: str | None) -> tuple[Path, str]:
    from huggingface_hub import snapshot_download

    files: dict[str, Any] = {"allow_patterns": _WANTED, "ignore_patterns": _UNWANTED}
    for is_local in (True, False):  # a copy on disk needs no connection
        try:
            found = snapshot_download(preset, revision=revision, local_files_only=is_local, **files)
            if any(Path(found).glob("*.safetensors")):
                return Path(found), Path(found).name
            cause = "it has no .safetensors weights"
        except Exception as error:  # the hub's client raises its HTTP library's errors too
            cause = str(error).strip().partition("\n")[0] or type(error).__name__
    raise OSError(
        f"Could not get the encoder {preset!r} from huggingface.co ({cause}). Download it on "
        "another machine, and give its folder: `preset=` or `encoders=` in Python, --encoder on "
        "the command line."
    )


def digest(folder: Path) -> str:
    """Of the weights, so that a copy in any folder is known for the same encoder."""
    files = sorted(folder.glob("*.safetensors"))
    if not files:
        raise OSError(f"{folder} holds no .safetensors weights, so it is not an encoder's folder.")
    parts = (_file_digest(path, path.stat().st_mtime_ns) for path in files)
    return hashlib.sha256(b"".join(parts)).hexdigest()


@functools.cache
def _file_digest(path: Path, modified: int) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


@functools.lru_cache(2)
def opened(kind: str, folder: Path, digest: str) -> Callable[[list[Any]], np.ndarray]:
    """A function from a batch to its vectors. `digest` keeps changed weights from being missed."""
    import transformers

    transformers.logging.disable_progress_bar()
    return (_text_encoder if kind == "text" else _image_encoder)(str(folder))


def _text_encoder(folder: str) -> Callable[[list[Any]], np.ndarray]:
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(folder, local_files_only=True)
    return lambda texts: model.encode(texts, batch_size=len(texts), show_progress_bar=False)


def _image_encoder(folder: str) -> Callable[[list[Any]], np.ndarray]:
    import torch
    from transformers import AutoImageProcessor, AutoModel

    device = "cuda" if torch.cuda.is_available() else "cpu"
    prepare = AutoImageProcessor.from_pretrained(folder)
    model, report = AutoModel.from_pretrained(folder, output_loading_info=True)
    model = model.to(device).eval()
    is_pooled = not any("pooler" in name for name in report["missing_keys"])  # else it is random

    def encode(images: list[Any]) -> np.ndarray:
        with torch.inference_mode():
            out = model(**prepare(images, return_tensors="pt").to(device))
        vectors = out.pooler_output if is_pooled else out.last_hidden_state[:, 0]
        return vectors.flatten(1).float().cpu().numpy()

    return encode
