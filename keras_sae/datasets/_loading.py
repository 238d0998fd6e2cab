"""A data set by its name: a saved copy, the publisher's files, or tensorflow-datasets."""

import contextlib
import functools
import hashlib
import math
import os
import zipfile
from pathlib import Path
from typing import TYPE_CHECKING

import keras
import numpy as np

from keras_sae._utils.arguments import Tensor, one_of, positive_int
from keras_sae._utils.files import scratch_folder, whole_or_absent
from keras_sae.datasets._catalogue import Catalogued, prepared
from keras_sae.datasets._few_labels import mix
from keras_sae.datasets._publishers import PUBLISHERS, Arrays, Publisher

if TYPE_CHECKING:  # the backend may be another
    import tensorflow as tf

Splits = tuple[tuple[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]

_DEFAULT_FOLDER = "~/.keras/keras_sae"
_SHUFFLED_ROWS = 10_000  # bounds the memory of shuffling
_KEYS = Arrays._fields  # of a saved copy


def load(
    name: str,
    *,
    data_dir: str | os.PathLike[str] | None = None,
    image_size: tuple[int, int] | None = None,
) -> Splits:
    """Return `(x_train, y_train), (x_test, y_test)`. Classes are int64, and -1 is no label.

    A split of unlabeled rows, such as STL-10's, comes after the training rows. What is not in the
    data folder is downloaded.

    Args:
        name: `"mnist"`, `"fashion_mnist"`, `"cifar10"`, `"vowel"` or `"susy"`, which keep their
            published order; or any name that tensorflow-datasets takes, such as `"stl10"`.
        data_dir: The data folder. By default `$KERAS_SAE_DATA`; or else `~/.keras/keras_sae` for
            those five, and the folder of tensorflow-datasets for the others.
        image_size: The height and width to bring images to, for the others only.
    """
    if name in PUBLISHERS and image_size is None:
        return _load_own(name, _folder(data_dir) or Path(_DEFAULT_FOLDER).expanduser())
    data = _catalogued(name, data_dir, image_size)
    train = data.arrays(["train", *data.unlabeled_splits])
    test_split = data.test_split()
    return train, data.arrays([test_split] if test_split else [])


def stream(
    name: str,
    *,
    batch_size: int = 128,
    split: str = "train",
    labeled_share: float = 0.25,
    seed: int = 0,
    data_dir: str | os.PathLike[str] | None = None,
    image_size: tuple[int, int] | None = None,
) -> "tf.data.Dataset":
    """Return batches `(x, y)`, read from disk as they are needed. `fit` takes them as they are.

    Training rows come shuffled. A split of unlabeled rows joins them as in `mix`.

    Args:
        name: As in `load`. Its own five data sets are held in memory.
        batch_size: Rows in a batch.
        split: `"train"`, `"test"` as in `load`, or another that the data set has.
        labeled_share: Of a batch, if there is a split of unlabeled rows.
        seed: Seeds the shuffling.
        data_dir: As in `load`.
        image_size: Likewise.
    """
    import tensorflow as tf

    positive_int("batch_size", batch_size)
    is_training = split == "train"
    unlabeled = []
    if name in PUBLISHERS and image_size is None:
        one_of("split", split, ("train", "test"))
        train, test = load(name, data_dir=data_dir)
        rows = tf.data.Dataset.from_tensor_slices(train if is_training else test)
    else:
        data = _catalogued(name, data_dir, image_size)
        if split == "test":
            split = data.test_split() or split
        rows = data.rows(split, seed if is_training else None)
        unlabeled = [data.rows(other, seed) for other in data.unlabeled_splits]
    if not is_training:
        return rows.batch(batch_size).prefetch(tf.data.AUTOTUNE)

    rows = rows.shuffle(_SHUFFLED_ROWS, seed)
    if unlabeled:
        inputs = functools.reduce(tf.data.Dataset.concatenate, unlabeled).map(_without_label)
        batches = mix(
            rows, inputs.shuffle(_SHUFFLED_ROWS, seed), batch_size, labeled_share=labeled_share
        )
    else:
        batches = rows.batch(batch_size).prefetch(tf.data.AUTOTUNE)
    batches.steps_to_adapt_to = math.ceil(_SHUFFLED_ROWS / batch_size)  # for `fit`
    return batches


def _without_label(x: Tensor, y: Tensor) -> Tensor:
    return x


def _folder(data_dir: str | os.PathLike[str] | None) -> Path | None:
    given = data_dir or os.environ.get("KERAS_SAE_DATA")
    return Path(given).expanduser() if given else None


def _catalogued(
    name: str, data_dir: str | os.PathLike[str] | None, image_size: tuple[int, int] | None
) -> Catalogued:
    if name in PUBLISHERS:
        raise ValueError(f"`image_size` is not for {name}, whose rows have one size.")
    return Catalogued(prepared(name, _folder(data_dir)), image_size)


def _load_own(name: str, root: Path) -> Splits:
    """In the data folder `NAME.npz` wins, then the publisher's files in `NAME/`."""
    publisher = PUBLISHERS[name]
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
    with scratch_folder(path.parent) as scratch:
        found = keras.utils.get_file(origin=url, file_hash=checksum, cache_dir=str(scratch))
        Path(found).replace(path)
