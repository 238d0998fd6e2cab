"""Finding an encoder's files, in a folder or on Hugging Face, and telling which they are."""

import functools
import hashlib
import importlib.util
from pathlib import Path
from typing import NamedTuple

# No pickled weights, and none of the copies for other runtimes.
_WANTED = ["*.json", "*.txt", "*.model", "*.safetensors"]
_UNWANTED = ["onnx/*", "openvino/*"]


class Location(NamedTuple):
    """Where an encoder's files are, and the hub's revision if they came from there."""

    folder: Path
    revision: str | None


def locate(preset: str, revision: str | None = None) -> Location:
    """Find a folder, or a name on the hub, which is downloaded unless it already was."""
    _require_extra()
    folder = Path(preset).expanduser()
    if folder.is_dir():
        return Location(folder.resolve(), None)
    if folder.is_absolute() or preset.startswith("."):
        raise OSError(f"The encoder's folder {preset} does not exist.")
    return _from_hub(preset, revision)


def digest(folder: Path) -> str:
    """A hash of the weights, so that a copy in any folder is known for the same encoder."""
    files = sorted(folder.glob("*.safetensors"))
    if not files:
        raise OSError(f"{folder} holds no .safetensors weights, so it is not an encoder's folder.")
    parts = (_file_digest(path, path.stat().st_mtime_ns) for path in files)
    return hashlib.sha256(b"".join(parts)).hexdigest()


def _require_extra() -> None:
    if not all(importlib.util.find_spec(name) for name in ("sentence_transformers", "torch")):
        raise ImportError(
            "Text and images need the `pretrained` extra. In a checkout of keras-sae, run: "
            'pip install ".[pretrained]"'
        )


@functools.cache
def _from_hub(preset: str, revision: str | None) -> Location:
    from huggingface_hub import snapshot_download

    for local_files_only in (True, False):  # a copy on disk needs no connection
        try:
            snapshot = snapshot_download(
                preset,
                revision=revision,
                local_files_only=local_files_only,
                allow_patterns=_WANTED,
                ignore_patterns=_UNWANTED,
            )
            folder = Path(snapshot)
            if any(folder.glob("*.safetensors")):
                return Location(folder, revision=folder.name)
            cause = "it has no .safetensors weights"
        except Exception as error:  # the hub's client raises its HTTP library's errors too
            first_line = str(error).strip().partition("\n")[0]
            cause = first_line or type(error).__name__
    raise OSError(
        f"Could not get the encoder {preset!r} from huggingface.co ({cause}). Download it on "
        "another machine, and give its folder: `preset=` or `encoders=` in Python, --encoder on "
        "the command line."
    )


@functools.cache
def _file_digest(path: Path, modified: int) -> bytes:
    """`modified` is only a key of the cache, so that a changed file is read again."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()
