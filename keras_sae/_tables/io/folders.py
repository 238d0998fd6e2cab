"""A folder of photos as a table: subfolders are classes, and loose files have no label."""

import os
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from keras_sae._embedding import SUFFIXES, Embedder
from keras_sae._utils.warnings import warn

_NOT_PHOTOS = ("__MACOSX", "@eaDir")  # what archivers and file servers leave behind
# Surrogates, which stand for the bytes of a file's name that are not UTF-8.
_UNDECODED = re.compile("[\ud800-\udfff]")
_TRAINING = {"train", "training"}
_OTHER_SPLITS = {"test", "testing", "val", "valid", "validation", "dev", "unlabeled", "unlabelled"}
_MOST_NAMED = 5  # skipped files in the warning


def photos(folder: Path, embedder: Embedder | None = None) -> pd.DataFrame:
    """The columns `path`, from the folder on, and `label`.

    With an `embedder`, what it cannot read is named and skipped.
    """
    paths = _image_paths(folder)
    if paths and embedder:
        vectors = embedder.embed([folder / path for path in paths], verbose=True)
        paths = [path for path, vector in zip(paths, vectors, strict=True) if vector.any()]
    if not paths:
        raise ValueError(
            f"{folder} holds no image that can be read. They end in {', '.join(SUFFIXES)}."
        )
    names = [path.as_posix() for path in paths]
    splits = _splits(paths)
    if splits and embedder:
        warn(
            f"The folders {', '.join(sorted(splits))} are read as splits, with the classes inside "
            "them, and all are used. To hold one out, give only the training folder."
        )
    labels = [_label(path, splits) for path in paths]
    table = pd.DataFrame({"path": names, "label": labels}, index=pd.Index(names, name="file"))
    table.attrs = {"folder": str(folder)}
    return table


def _image_paths(folder: Path) -> list[Path]:
    """The files that are named as images. The others get a warning."""
    images = []
    others = []
    for path in _visible_files(folder):
        if path.suffix.lower() in SUFFIXES and not _UNDECODED.search(str(path)):
            images.append(path)
        else:
            others.append(path)
    if others:
        named = ", ".join(repr(str(path)) for path in others[:_MOST_NAMED])
        if len(others) > _MOST_NAMED:
            named += ", ..."
        warn(f"Skipped {len(others):,} file(s) that are not named as images: {named}")
    return images


def _visible_files(folder: Path) -> Iterator[Path]:
    """In order, at any depth, and relative to `folder`. Links are followed."""
    visited = set()
    for parent, subfolders, files in os.walk(folder, followlinks=True):
        real_parent = os.path.realpath(parent)
        if real_parent in visited:  # a link may lead in a circle
            subfolders.clear()
            continue
        visited.add(real_parent)
        # `os.walk` enters only the folders that are left in its list.
        subfolders[:] = [name for name in _visible(subfolders) if name not in _NOT_PHOTOS]
        for name in _visible(files):
            yield Path(parent, name).relative_to(folder)


def _visible(names: list[str]) -> list[str]:
    return sorted(name for name in names if not name.startswith("."))


def _splits(paths: list[Path]) -> set[str]:
    """Folders such as train and test. Alone, either may be a class."""
    folders = {path.parts[0] for path in paths if len(path.parts) > 1}
    training = {name for name in folders if name.lower() in _TRAINING}
    others = {name for name in folders if name.lower() in _OTHER_SPLITS}
    return training | others if training and others else set()


def _label(path: Path, splits: set[str]) -> str:
    """The outermost subfolder's name, in one Unicode form. A loose file has none."""
    folders = [name for name in path.parts[:-1] if name not in splits]
    return unicodedata.normalize("NFC", folders[0]) if folders else ""
