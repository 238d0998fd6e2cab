"""Finding a data set's files: a saved copy, the publisher's files, or a download."""

import contextlib
import os
import shutil
import urllib.request
import zipfile
from pathlib import Path

import numpy as np

from keras_sae._arguments import one_of
from keras_sae._files import whole_or_absent
from keras_sae.datasets._publishers import PUBLISHERS, Splits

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
        _download_missing(publisher.urls, root / name, saved)
        arrays = publisher.read(root / name)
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


def _download_missing(urls: list[str], folder: Path, saved: Path) -> None:
    missing = [url for url in urls if not (folder / Path(url).name).exists()]
    while missing:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            _download(missing[0], folder / Path(missing[0]).name)
        except OSError as error:
            listing = "".join(f"  {url}\n" for url in missing)
            raise OSError(
                f"Could not download {folder.name} ({error}). Put these files in {folder}:\n"
                f"{listing}Or save {', '.join(_KEYS)} in {saved}."
            ) from None
        missing.pop(0)


def _download(url: str, path: Path) -> None:
    from tqdm.auto import tqdm

    with urllib.request.urlopen(url, timeout=30) as response, whole_or_absent(path) as partial:
        size = response.length
        with tqdm.wrapattr(response, "read", size, desc=path.name) as source:  # noqa: SIM117
            with partial.open("wb") as file:
                shutil.copyfileobj(source, file)
        if size not in (None, partial.stat().st_size):
            raise OSError(f"the connection closed after {partial.stat().st_size} of {size} bytes")
