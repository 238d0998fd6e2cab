"""A folder of photos as a table: subfolders are classes, and loose files have no label."""

import os
import re
import unicodedata
from pathlib import Path

import pandas as pd

from keras_sae._embedding import SUFFIXES, Embedder
from keras_sae._utils.warnings import warn

_NOT_PHOTOS = ("__MACOSX", "@eaDir")  # what archivers and file servers leave behind


def photos(folder: Path, embedder: Embedder | None = None) -> pd.DataFrame:
    """The columns `path`, from the folder on, and `label`.

    With an `embedder`, what it cannot read is named and skipped.
    """
    paths: list[Path] = []
    strays: list[Path] = []
    seen = set()
    for parent, folders, files in os.walk(folder, followlinks=True):
        is_new = os.path.realpath(parent) not in seen  # a link may lead in a circle
        seen.add(os.path.realpath(parent))
        folders[:] = sorted(f for f in folders if is_new and f[0] != "." and f not in _NOT_PHOTOS)
        for name in sorted(name for name in files if is_new and name[0] != "."):
            path = Path(parent, name).relative_to(folder)
            is_text = not re.search("[\ud800-\udfff]", str(path))  # bytes that are not UTF-8
            (paths if path.suffix.lower() in SUFFIXES and is_text else strays).append(path)
    if strays:
        shown = ", ".join(repr(str(path)) for path in strays[:5]) + ", ..." * (len(strays) > 5)
        warn(f"Skipped {len(strays):,} file(s) that are not named as images: {shown}")
    if paths and embedder:
        vectors = embedder.embed([folder / path for path in paths], verbose=True)
        paths = [path for path, vector in zip(paths, vectors, strict=True) if vector.any()]
    if not paths:
        raise ValueError(
            f"{folder} holds no image that can be read. They end in {', '.join(SUFFIXES)}."
        )
    names = [path.as_posix() for path in paths]
    labels = [unicodedata.normalize("NFC", p.parts[0]) if len(p.parts) > 1 else "" for p in paths]
    table = pd.DataFrame({"path": names, "label": labels}, pd.Index(names, name="file"))
    table.attrs = {"folder": str(folder)}
    return table
