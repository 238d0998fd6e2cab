"""`predict --sort-into`: copies of the photos, in a folder for each class."""

import contextlib
import itertools
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from keras_sae._prediction import Predictor
from keras_sae._utils.files import SCRATCH_PREFIX, scratch_folder
from keras_sae.cli import _saved_model, _thumbnails

# What some file system refuses, and dots that would hide a folder or lead out of it.
_UNSAFE = re.compile(r'[<>:"/\\|?*\x00-\x1f]|^[. ]|[. ]$')
_LONGEST_NAME = 60  # characters, of up to four bytes each


@contextlib.contextmanager
def sorting(folder: Path | None, data: Path, estimator: Predictor) -> Iterator["Sorter | None"]:
    """The photos appear in the folder only at the end, so that a failure leaves it empty."""
    if folder is None:
        yield None
        return
    _check(folder, data, estimator)
    folder.mkdir(parents=True, exist_ok=True)
    with scratch_folder(folder) as scratch:
        yield Sorter(scratch, estimator)
        for path in list(scratch.iterdir()):
            path.rename(folder / path.name)


def _check(folder: Path, data: Path, estimator: Predictor) -> None:
    if "image" not in estimator.columns_.values():
        raise ValueError("--sort-into is for photos, but this model takes none.")
    # A command that was killed leaves its scratch folder.
    is_used = any(not path.name.startswith(SCRATCH_PREFIX) for path in folder.glob("*"))
    if is_used or folder.is_file():
        raise ValueError(f"--sort-into takes a new or an empty folder, but {folder} is neither.")
    if folder.resolve().is_relative_to(data.resolve()):
        raise ValueError(f"--sort-into must lie outside {data}, or each photo is there twice.")


class Sorter:
    """A photo that is not accepted, or has no tag, lies loose. So `fit` can read the result."""

    def __init__(self, folder: Path, estimator: Predictor) -> None:
        self._root = folder
        self._kinds = estimator.columns_
        self._has_tags = _saved_model.task_of(estimator) == "multilabel"
        self._folders: dict[str, Path] = {}

    def copy(self, x: pd.DataFrame, results: pd.DataFrame) -> None:
        photos = _thumbnails.paths_in(x, self._kinds)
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
