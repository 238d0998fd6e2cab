"""A folder of photos as a table: subfolders are classes, and loose files have no label."""

import os
import re
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath

import numpy as np
import pandas as pd

from keras_sae._embedding import SUFFIXES, Embedder
from keras_sae._utils.warnings import warn

_NOT_PHOTOS = ("__MACOSX", "@eaDir")  # what archivers and file servers leave behind
# Surrogates, which stand for the bytes of a file's name that are not UTF-8.
_UNDECODED = re.compile("[\ud800-\udfff]")
_TRAINING = {"train", "training"}
_HELD_OUT = {"test", "testing", "val", "valid", "validation", "dev"}
_UNLABELED = {"unlabeled", "unlabelled"}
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
    splits = _splits(names)
    labels = [_label(name, splits) for name in names]
    return pd.DataFrame({"path": names, "label": labels}, index=pd.Index(names, name="file"))


def are_held_out(paths: Sequence[str]) -> np.ndarray:
    """A mask of the photos in a split such as `test` or `val`."""
    held_out = {split for split in _splits(paths) if split.name.lower() in _HELD_OUT}
    return np.array([not held_out.isdisjoint(PurePosixPath(path).parents) for path in paths], bool)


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


def _splits(paths: Sequence[str]) -> set[PurePosixPath]:
    """Folders such as train and test. Either may be a class, unless the others show otherwise."""
    folders = {folder for path in paths for folder in PurePosixPath(path).parents}
    training = {folder for folder in folders if folder.name.lower() in _TRAINING}
    others = {folder for folder in folders if folder.name.lower() in _HELD_OUT | _UNLABELED}
    with_training = {folder.parent for folder in training}
    # Such as test/cat, where there is a folder cat beside test.
    with_classes = {
        inner.parent for inner in folders if inner.parent.parent / inner.name in folders
    }
    splits = {other for other in others if other.parent in with_training or other in with_classes}
    with_splits = {split.parent for split in splits}
    return splits | {folder for folder in training if folder.parent in with_splits}


def _label(path: str, splits: set[PurePosixPath]) -> str:
    """The outermost subfolder's name, in one Unicode form. A loose file has none."""
    for folder in reversed(PurePosixPath(path).parents[:-1]):
        if folder.name.lower() in _UNLABELED:
            break
        if folder not in splits:
            return unicodedata.normalize("NFC", folder.name)
    return ""
