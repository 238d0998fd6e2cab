"""Finding an encoder's files, in a folder or on Hugging Face, and telling which they are."""

import functools
import hashlib
import importlib.util
import json
import os
from pathlib import Path
from typing import Any, NamedTuple

from keras_sae._embedding import _cache
from keras_sae._utils.warnings import option

_LARGE_FILE = 2**24  # bytes, from which a file's hash is worth keeping on disk
_EXTRA = ("sentence_transformers", "torch", "onnxruntime", "onnx")
# No pickled weights, and none of the copies for other runtimes.
_WANTED = ["*.json", "*.txt", "*.model", "*.safetensors", "*.jinja"]
_UNWANTED = ["onnx/*", "openvino/*"]
# Any one of these shows that a folder's encoder takes this kind of input.
_PREPROCESSORS = {
    "text": ["tokenizer*", "vocab*", "*.model"],
    "image": ["preprocessor_config.json", "processor_config.json"],
}


class Location(NamedTuple):
    """Where an encoder's files are, and the hub's revision if they came from there."""

    folder: Path
    revision: str | None


class Setup(NamedTuple):
    """All that decides an encoder's vectors. `checksum` stands for the files in `folder`.

    With a `least_side`, a large JPEG is decoded at not much more than so many pixels.
    """

    kind: str
    folder: Path
    checksum: str
    prefix: str = ""
    most_pieces: int | None = None
    precision: str = "float32"
    least_side: int | None = None

    def cache_key(self, content: bytes) -> bytes:
        """Of an item with this content. Equal files in any folder give the same key."""
        return hashlib.sha256(_settings(self) + content).digest()


@functools.lru_cache(maxsize=16)
def _settings(setup: Setup) -> bytes:
    settings = [setup.kind, setup.checksum, setup.prefix, setup.most_pieces]
    if setup.precision != "float32" or setup.least_side:  # users' caches have keys without these
        settings += [setup.precision, setup.least_side]
    return json.dumps(settings).encode()


def locate(preset: str, revision: str | None = None, known: tuple[str, ...] = ()) -> Location:
    """Find a folder, or a name on the hub, which is downloaded unless it already was.

    A download with one of the `known` checksums is whole, so the hub's slow client need not say so.
    """
    _require_extra()
    folder = Path(preset).expanduser()
    if folder.is_dir():
        return Location(folder.resolve(), None)
    if folder.is_absolute() or preset.startswith("."):
        raise OSError(f"The encoder's folder {preset} does not exist.")
    return _downloaded(preset, revision, known) or _from_hub(preset, revision)


def digest(folder: Path) -> str:
    """A hash of the top-level weights, which is all that an older model knows of its encoder."""
    files = sorted(folder.glob("*.safetensors"))
    if not files:
        raise OSError(f"{folder} holds no .safetensors weights, so it is not an encoder's folder.")
    return hashlib.sha256(b"".join(map(_file_digest, files))).hexdigest()


def checksum(folder: Path) -> str:
    """A hash of every file that may decide the vectors: weights, configurations and vocabulary."""
    paths = (
        os.path.join(parent, name)
        for parent, _, names in os.walk(folder, followlinks=True)
        for name in names
    )
    versions = tuple((path, _version(path)) for path in paths if os.path.isfile(path))
    return _checksum(folder, versions)


@functools.lru_cache(maxsize=16)
def _checksum(folder: Path, versions: object) -> str:
    """`versions` is only a key of the cache. Each prediction asks again."""
    files = {path for pattern in _WANTED for path in folder.glob(pattern)}
    for module in modules(folder):
        if module["path"]:
            files.update((folder / module["path"]).rglob("*"))
    names = sorted(path.relative_to(folder).as_posix() for path in files if path.is_file())
    parts = (name.encode() + _file_digest(folder / name) for name in names)
    return hashlib.sha256(b"".join(parts)).hexdigest()


def takes(kind: str, folder: Path) -> bool:
    """Whether the folder has a tokenizer, for "text", or an image processor, for "image"."""
    return any(any(folder.glob(pattern)) for pattern in _PREPROCESSORS[kind])


def read_json(path: Path) -> dict[str, Any]:
    """A configuration, which is empty if there is no such file."""
    return json.loads(path.read_bytes()) if path.is_file() else {}


def modules(folder: Path) -> list[dict[str, str]]:
    """The steps of a model of Sentence Transformers, each with its "path" and "type"."""
    path = folder / "modules.json"
    return json.loads(path.read_bytes()) if path.is_file() else []


@functools.cache
def _require_extra() -> None:
    if not all(importlib.util.find_spec(name) for name in _EXTRA):
        raise ImportError(
            "Text and images need the `pretrained` extra. In a checkout of keras-sae, run: "
            'pip install ".[pretrained]"'
        )


@functools.cache
def _downloaded(preset: str, revision: str | None, known: tuple[str, ...]) -> Location | None:
    """By the documented layout of the hub's cache."""
    from huggingface_hub.constants import HF_HUB_CACHE

    repository = Path(HF_HUB_CACHE, "--".join(["models", *preset.split("/")]))
    main = repository / "refs" / "main"
    revision = revision or (main.read_text("utf-8") if main.is_file() else None)
    if not (known and revision):
        return None
    folder = repository / "snapshots" / revision
    try:
        return Location(folder, revision) if checksum(folder) in known else None
    except (OSError, ValueError):  # the client may mend a damaged download
        return None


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
            if not any(folder.glob("*.safetensors")):
                cause = "it has no .safetensors weights"
            elif _has_all_parts(folder) or _was_listed(preset, folder.name):
                return Location(folder, revision=folder.name)
            else:
                cause = "only some of its files are on this machine"
        except Exception as error:  # the hub's client raises its HTTP library's errors too
            first_line = str(error).strip().partition("\n")[0]
            cause = first_line or type(error).__name__
    raise OSError(
        f"Could not get the encoder {preset!r} from huggingface.co ({cause}). Download it on "
        f"another machine, and give its folder in {option('encoders')}, or as `preset`."
    )


def _has_all_parts(snapshot: Path) -> bool:
    """`AutoModel.from_pretrained` leaves a snapshot without the pooling or the image processor."""
    steps = modules(snapshot)
    if not steps:
        return takes("image", snapshot)
    paths = [module["path"] for module in steps if not module["type"].endswith("Normalize")]
    configs = ["sentence_bert_config.json", *(f"{path or '.'}/config.json" for path in paths)]
    return takes("text", snapshot) and all((snapshot / config).is_file() for config in configs)


def _was_listed(preset: str, revision: str) -> bool:
    """Whether the hub's list of files is on disk. Then `snapshot_download` has checked them."""
    from huggingface_hub import errors, get_cached_repo_tree

    try:
        get_cached_repo_tree(preset, revision=revision)
    except errors.CachedRepoTreeNotFoundError:
        return False
    return True


def _file_digest(path: Path) -> bytes:
    return _content_digest(path, _version(path))


def _version(path: str | Path) -> tuple[int, ...]:
    status = os.stat(path)
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


@functools.cache
def _content_digest(path: Path, version: tuple[int, ...]) -> bytes:
    """`version` starts with the size. It keys the caches, so that a changed file is read again."""
    if version[0] < _LARGE_FILE:
        return hashlib.sha256(path.read_bytes()).digest()
    key = f"digest {os.fsencode(path.resolve())!r} {version}"
    with _cache.opened() as cache:
        if known := cache.get_note(key):
            return known
        with path.open("rb") as file:
            found = hashlib.file_digest(file, "sha256").digest()
        cache.put_note(key, found)
    return found
