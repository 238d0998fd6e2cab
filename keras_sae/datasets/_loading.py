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
from keras_sae.datasets._publishers import PUBLISHERS, Publisher, Splits

_KEYS = ("x_train", "y_train", "x_test", "y_test")


def load(name: str, *, data_dir: str | os.PathLike[str] | None = None) -> Splits:
    """Return `(x_train, y_train), (x_test, y_test)`, with values and order as published.

    In the data folder `NAME.npz` wins, then the publisher's files in `NAME/`. What is missing is
    downloaded. Labels are int64, so that they can hold -1.

    Args:
        name: `"mnist"`, `"fashion_mnist"`, `"cifar10"`, `"vowel"` or `"susy"`.
        data_dir: The data folder. By default `$KERAS_SAE_DATA`, or else `~/.keras/keras_sae`.
    """
    publisher = PUBLISHERS[one_of("name", name, PUBLISHERS)]
    root = Path(data_dir or os.environ.get("KERAS_SAE_DATA") or "~/.keras/keras_sae").expanduser()
    saved = root / f"{name}.npz"
    if saved.exists():
        arrays = _read_npz(saved)
    else:
        arrays = _from_publisher(publisher, root / name, saved)
        if publisher.is_slow:
            # A read-only folder only means that the next load is slow too.
            with contextlib.suppress(OSError), whole_or_absent(saved) as partial:
                np.savez(partial, allow_pickle=False, **dict(zip(_KEYS, arrays, strict=True)))
    x_train, y_train, x_test, y_test = arrays
    return (x_train, y_train.astype("int64").ravel()), (x_test, y_test.astype("int64").ravel())


def _read_npz(path: Path) -> list[np.ndarray]:
    try:
        with np.load(path) as file:
            return [file[key] for key in _KEYS]
    except (EOFError, KeyError, TypeError, ValueError, zipfile.BadZipFile) as error:
        raise ValueError(f"{path} must be a NumPy archive of {', '.join(_KEYS)}: {error}") from None


def _from_publisher(publisher: Publisher, folder: Path, saved: Path) -> list[np.ndarray]:
    paths = {url: folder / Path(url).name for url in publisher.files}
    missing = [url for url, path in paths.items() if not path.exists()]
    for url, checksum in publisher.files.items():
        if url in missing:
            try:
                _download(url, checksum, paths[url])
            except Exception as error:  # Keras raises this very class
                listing = "".join(f"  {url}\n" for url in missing if not paths[url].exists())
                raise OSError(
                    f"Could not download {folder.name} ({error}). Put these files in {folder}:\n"
                    f"{listing}Or save {', '.join(_KEYS)} in {saved}."
                ) from None
        elif checksum and hashlib.sha256(paths[url].read_bytes()).hexdigest() != checksum:
            raise ValueError(f"{paths[url]} is damaged: its checksum differs. Delete it.")
    try:
        arrays = publisher.read(folder)
        if missing and not publisher.is_whole(arrays):
            raise ValueError(f"What {missing[0]} gave is not the published data.")
    except ValueError:
        for url in missing:
            paths[url].unlink()
        raise
    return arrays


def _download(url: str, checksum: str | None, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    # Keras would leave a file with the wrong checksum, or half of one, under the final name.
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        found = keras.utils.get_file(origin=url, file_hash=checksum, cache_dir=scratch)
        Path(found).replace(path)
