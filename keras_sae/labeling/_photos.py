"""A table's photos: small copies for a workbook or a page, and copies sorted by class."""

import base64
import contextlib
import io
import itertools
import re
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from keras_sae import _embedding, _tables
from keras_sae._prediction import Predictor
from keras_sae._utils.files import SCRATCH_PREFIX, scratch_folder
from keras_sae._utils.warnings import option, silenced
from keras_sae.labeling._rows import ROWS_TO_FIND_PHOTOS
from keras_sae.labeling._state import State

# What some file system refuses, and dots that would hide a folder or lead out of it.
_UNSAFE = re.compile(r'[<>:"/\\|?*\x00-\x1f]|^[. ]|[. ]$')
_LONGEST_NAME = 60  # characters, of up to four bytes each


def kinds_in(state: State, shown: _tables.FileTable) -> dict[str, str]:
    """The kinds that `fit` will give the columns, or none if it can read no photos in them."""
    asked = state.arguments["column_types"] or {}
    if "image" not in asked.values() and not _tables.names_photos(shown.cells):
        return {}  # inferring the kinds of a large table takes seconds
    with silenced():  # `fit` says what there is to say
        return _tables.kinds_of(state.rows.cells, asked, state.settings.reading)


def paths_in(x: _tables.FileTable, kinds: Mapping[str, str]) -> list[Path] | None:
    """For each row, from the first column that a model with these `kinds` reads as photos."""
    names = [name for name, kind in kinds.items() if kind == "image"]
    columns = [str(name) for name in x.cells.columns]
    if not names or _tables.absent(names[:1], columns):
        return None
    (position,) = _tables.positions(names[:1], pd.Index(columns))
    cells = _tables.Cells(x.cells.iloc[:, position])
    return [Path(x.origin.folder, name) for name in cells.by_row(cells.text.to_numpy(object), "")]


def jpeg(path: Path, side: int) -> bytes | None:
    """Scaled to fit a square of so many pixels. None if the file cannot be read."""
    from PIL import ImageOps

    if not path.is_file():
        return None
    try:
        image = ImageOps.contain(_embedding.opened(path), (side, side))
    except _embedding.UNREADABLE:
        return None
    content = io.BytesIO()
    image.save(content, "JPEG")
    return content.getvalue()


def of_row(state: State, position: int, column: str, side: int) -> bytes | None:
    """The photo that this cell names, as `jpeg` gives it."""
    paths = paths_in(state.rows.table.take(np.array([position])), {column: "image"})
    return jpeg(paths[0], side) if paths else None


def column_of(state: State) -> str | None:
    """The first that holds photos."""
    head = state.rows.table.take(np.arange(min(len(state.rows), ROWS_TO_FIND_PHOTOS)))
    return next((name for name, kind in kinds_in(state, head).items() if kind == "image"), None)


def data_url(path: Path, side: int) -> str:
    """The scaled photo as a `data:` URL, or "" if the file cannot be read."""
    content = jpeg(path, side)
    return f"data:image/jpeg;base64,{base64.b64encode(content).decode()}" if content else ""


@contextlib.contextmanager
def sorting(
    folder: Path | None, data: Path | None, estimator: Predictor
) -> Iterator["Sorter | None"]:
    """The photos appear in the folder only at the end, so that a failure leaves it empty."""
    if folder is None:
        yield None
        return
    _check_folder(folder, data, estimator)
    folder.mkdir(parents=True, exist_ok=True)
    with scratch_folder(folder) as scratch:
        yield Sorter(scratch, estimator)
        for path in list(scratch.iterdir()):
            path.rename(folder / path.name)


def _check_folder(folder: Path, data: Path | None, estimator: Predictor) -> None:
    if "image" not in estimator.columns_.values():
        raise ValueError(f"{option('sort_into')} is for photos, but this model takes none.")
    # A command that was killed leaves its scratch folder.
    is_used = any(not path.name.startswith(SCRATCH_PREFIX) for path in folder.glob("*"))
    if is_used or folder.is_file():
        raise ValueError(
            f"{option('sort_into')} takes a new or an empty folder, but {folder} is neither."
        )
    if data and folder.resolve().is_relative_to(data.resolve()):
        raise ValueError(
            f"{option('sort_into')} must lie outside {data}, or each photo is there twice."
        )


class Sorter:
    """A photo that is not accepted, or has no tag, lies loose. So `fit` can read the result."""

    def __init__(self, folder: Path, estimator: Predictor) -> None:
        self._root = folder
        self._kinds = estimator.columns_
        self._has_tags = estimator.task == "multilabel"
        self._folders: dict[str, Path] = {}

    def copy(self, x: _tables.FileTable, results: pd.DataFrame) -> None:
        photos = paths_in(x, self._kinds)
        if photos is None:
            return
        predictions = results["prediction"].astype(str)
        if "accepted" in results:
            predictions = predictions.where(results["accepted"], "")
        for photo, prediction in zip(photos, predictions, strict=True):
            if photo.is_file():
                for name in prediction.split("; ") if self._has_tags else [prediction]:
                    shutil.copy2(photo, _unused(self._folder(name), photo.stem, photo.suffix))

    def _folder(self, name: str) -> Path:
        if not name:
            return self._root
        if name not in self._folders:
            self._folders[name] = _unused(self._root, _UNSAFE.sub("_", name[:_LONGEST_NAME]))
            self._folders[name].mkdir()
        return self._folders[name]


def _unused(folder: Path, stem: str, suffix: str = "") -> Path:
    """Numbered from 2 on, if the name is taken."""
    endings = itertools.chain([""], (f"_{number}" for number in itertools.count(2)))
    paths = (folder / f"{stem}{ending}{suffix}" for ending in endings)
    return next(path for path in paths if not path.exists())
