"""Where each data set is published, and how its files are read."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

Splits = tuple[tuple[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]

_UCI = "https://archive.ics.uci.edu/ml/machine-learning-databases"
_IDX_FILES = [
    f"{split}-{part}-ubyte.gz"
    for split in ("train", "t10k")
    for part in ("images-idx3", "labels-idx1")
]
_SUSY_TEST_SHARE = 0.1  # the published test set is the last 500,000 of 5,000,000 rows


class Publisher(NamedTuple):
    urls: list[str]
    read: Callable[[Path], list[np.ndarray]]
    is_slow: bool = True  # so the arrays are worth saving


def _read_images(folder: Path) -> list[np.ndarray]:
    import tensorflow_datasets as tfds
    from tensorflow_datasets import image_classification

    # Looking a builder up by name may ask Google Cloud Storage for the community index.
    builder_class = {
        "mnist": image_classification.MNIST,
        "fashion_mnist": image_classification.FashionMNIST,
        "cifar10": image_classification.Cifar10,
    }[folder.name]
    with tempfile.TemporaryDirectory() as scratch:
        builder = builder_class(data_dir=scratch)
        builder.info.as_proto.disable_shuffling = True  # keeps the published order
        config = tfds.download.DownloadConfig(manual_dir=folder, try_download_gcs=False)
        try:
            builder.download_and_prepare(download_config=config)
        except tfds.download.download_manager.NonMatchingChecksumError as error:
            raise ValueError(f"A file in {folder} is damaged; delete it. {error}") from None
        in_order = tfds.ReadConfig(interleave_cycle_length=1)
        arrays: list[Any] = []
        for split in ("train", "test"):
            dataset = builder.as_dataset(
                split, batch_size=-1, as_supervised=True, read_config=in_order
            )
            images, labels = tfds.as_numpy(dataset)
            arrays += [images[..., 0] if images.shape[-1] == 1 else images, labels]
    return arrays


def _read_table(path: Path, columns: int, **options: Any) -> np.ndarray:
    try:
        table = np.loadtxt(path, "float32", ndmin=2, encoding="utf-8-sig", **options)
    except (EOFError, OSError, ValueError) as error:
        raise ValueError(f"{path} is not the publisher's file: {error}") from None
    if table.shape[1] != columns:
        raise ValueError(f"{path} must have {columns} columns, but has {table.shape[1]}.")
    return table


def _read_vowel(folder: Path) -> list[np.ndarray]:
    table = _read_table(folder / "vowel-context.data", 14)
    train, test = table[table[:, 0] == 0], table[table[:, 0] == 1]
    return [train[:, 3:13], train[:, 13], test[:, 3:13], test[:, 13]]


def _read_susy(folder: Path) -> list[np.ndarray]:
    # The label and the 8 low-level features; Le et al. leave the 10 derived ones out.
    table = _read_table(folder / "SUSY.csv.gz", 9, delimiter=",", usecols=range(9))
    train, test = np.split(table, [round(len(table) * (1 - _SUSY_TEST_SHARE))])
    return [train[:, 1:], train[:, 0], test[:, 1:], test[:, 0]]


PUBLISHERS = {
    "mnist": Publisher(
        [f"https://storage.googleapis.com/cvdf-datasets/mnist/{name}" for name in _IDX_FILES],
        _read_images,
    ),
    "fashion_mnist": Publisher(
        [f"http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/{n}" for n in _IDX_FILES],
        _read_images,
    ),
    "cifar10": Publisher(["https://www.cs.toronto.edu/~kriz/cifar-10-binary.tar.gz"], _read_images),
    "vowel": Publisher(
        [f"{_UCI}/undocumented/connectionist-bench/vowel/vowel-context.data"], _read_vowel, False
    ),
    "susy": Publisher([f"{_UCI}/00279/SUSY.csv.gz"], _read_susy),
}
