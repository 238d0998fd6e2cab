"""Finding a data set's files: a saved copy, the publisher's files, or a download."""

import contextlib
import hashlib
import os
import tempfile
import zipfile
from pathlib import Path

import keras
import numpy as np

from keras_sae._utils.arguments import one_of
from keras_sae._utils.files import whole_or_absent
from keras_sae.datasets._publishers import PUBLISHERS, Arrays, Publisher

Splits = tuple[tuple[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]

_DEFAULT_FOLDER = "~/.keras/keras_sae"
_KEYS = Arrays._fields  # of a saved copy


def load(name: str, *, data_dir: str | os.PathLike[str] | None = None) -> Splits:
    """Return `(x_train, y_train), (x_test, y_test)`, with values and order as published.

    In the data folder `NAME.npz` wins, then the publisher's files in `NAME/`. What is missing is
    downloaded. Labels are int64, so that they can hold -1.

    Args:
        name: `"mnist"`, `"fashion_mnist"`, `"cifar10"`, `"vowel"` or `"susy"`.
        data_dir: The data folder. By default `$KERAS_SAE_DATA`, or else `~/.keras/keras_sae`.
    """
    publisher = PUBLISHERS[one_of("name", name, PUBLISHERS)]
    root = Path(data_dir or os.environ.get("KERAS_SAE_DATA") or _DEFAULT_FOLDER).expanduser()
    saved = root / f"{name}.npz"
    if saved.exists():
        arrays = _read_npz(saved)
    else:
        arrays = _from_publisher(publisher, root / name, saved)
        if publisher.is_slow:
            # A read-only folder only means that the next load is slow too.
            with contextlib.suppress(OSError), whole_or_absent(saved) as partial:
                np.savez(partial, allow_pickle=False, **arrays._asdict())
    train = (arrays.x_train, arrays.y_train.astype("int64").ravel())
    test = (arrays.x_test, arrays.y_test.astype("int64").ravel())
    return train, test


def _read_npz(path: Path) -> Arrays:
    try:
        with np.load(path) as file:
            return Arrays._make(file[key] for key in _KEYS)
    except (EOFError, KeyError, TypeError, ValueError, zipfile.BadZipFile) as error:
        raise ValueError(f"{path} must be a NumPy archive of {', '.join(_KEYS)}: {error}") from None


def _from_publisher(publisher: Publisher, folder: Path, saved: Path) -> Arrays:
    """Read the publisher's files. Downloads that turn out to hold other data are deleted."""
    downloaded = _fetch(publisher, folder, saved)
    try:
        arrays = publisher.read(folder)
        if downloaded and publisher.is_whole and not publisher.is_whole(arrays):
            raise ValueError(f"What {downloaded[0]} gave is not the published data.")
    except ValueError:
        for url in downloaded:
            _path_of(url, folder).unlink()
        raise
    return arrays


def _fetch(publisher: Publisher, folder: Path, saved: Path) -> list[str]:
    """Check the files that are there, download the others, and return the latter's addresses."""
    missing = _missing(publisher, folder)
    for url, checksum in publisher.files.items():
        path = _path_of(url, folder)
        if url not in missing:
            _verify(path, checksum)
            continue
        try:
            _download(url, checksum, path)
        except Exception as error:  # Keras raises this very class
            listing = "".join(f"  {address}\n" for address in _missing(publisher, folder))
            raise OSError(
                f"Could not download {folder.name} ({error}). Put these files in {folder}:\n"
                f"{listing}Or save {', '.join(_KEYS)} in {saved}."
            ) from None
    return missing


def _path_of(url: str, folder: Path) -> Path:
    return folder / Path(url).name


def _missing(publisher: Publisher, folder: Path) -> list[str]:
    return [url for url in publisher.files if not _path_of(url, folder).exists()]


def _verify(path: Path, checksum: str | None) -> None:
    if checksum and hashlib.sha256(path.read_bytes()).hexdigest() != checksum:
        raise ValueError(f"{path} is damaged: its checksum differs. Delete it.")


def _download(url: str, checksum: str | None, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    # Keras would leave a file with the wrong checksum, or half of one, under the final name.
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        found = keras.utils.get_file(origin=url, file_hash=checksum, cache_dir=scratch)
        Path(found).replace(path)
