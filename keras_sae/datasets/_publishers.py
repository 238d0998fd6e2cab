"""Where each data set is published, and how its files are read."""

import gzip
import hashlib
import math
import tarfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

_UCI = "https://archive.ics.uci.edu/ml/machine-learning-databases"
_IDX_FILES = (
    "train-images-idx3-ubyte.gz",
    "train-labels-idx1-ubyte.gz",
    "t10k-images-idx3-ubyte.gz",
    "t10k-labels-idx1-ubyte.gz",
)
_CIFAR_TRAINING_BATCHES = [f"data_batch_{number}" for number in range(1, 6)]
_CIFAR_PLANES = (3, 32, 32)  # a row of its files is a label, and then these

# Its columns: 1 for a test row, the speaker, the speaker's sex, ten features and the label.
_VOWEL_COLUMNS = 14
_VOWEL_FEATURES = slice(3, 13)
# Of the values, since copies of the file differ in their padding.
_VOWEL_CHECKSUM = "365bfeb50444c67cdb229984d6ef005679f84136f4a8173539bc39e73f08ef4c"

# The label and the 8 low-level features; Le et al. leave the 10 derived ones out.
_SUSY_COLUMNS = 9
_SUSY_ROWS = 5_000_000
_SUSY_TEST_SHARE = 0.1  # the published test set is the last 500,000 rows


class Arrays(NamedTuple):
    """A whole data set. The fields' names are the keys of its `.npz` file."""

    x_train: np.ndarray
    y_train: np.ndarray
    x_test: np.ndarray
    y_test: np.ndarray


class Publisher(NamedTuple):
    """One data set's files, and how to read them from a folder."""

    files: dict[str, str | None]  # the SHA-256 of each address
    read: Callable[[Path], Arrays]
    # Whether a download is the published data, where its file has no checksum.
    is_whole: Callable[[Arrays], bool] | None = None
    is_slow: bool = False  # so the arrays are worth saving


def _read_idx(folder: Path) -> Arrays:
    return Arrays._make(_read_idx_file(folder / name) for name in _IDX_FILES)


def _read_idx_file(path: Path) -> np.ndarray:
    """MNIST's format: four bytes that end in the number of axes, each axis's size, the values."""
    content = gzip.decompress(path.read_bytes())
    shape = np.frombuffer(content, ">u4", count=content[3], offset=4)
    values = np.frombuffer(content, "uint8", offset=4 + shape.nbytes)
    return values.reshape(shape).copy()


def _read_cifar10(folder: Path) -> Arrays:
    batches = {}
    with tarfile.open(folder / "cifar-10-binary.tar.gz") as archive:
        for member in archive:
            if member.name.endswith(".bin"):
                file = archive.extractfile(member)
                assert file is not None  # only a folder has none
                batches[Path(member.name).stem] = file.read()
    x_train, y_train = _cifar_rows(b"".join(batches[name] for name in _CIFAR_TRAINING_BATCHES))
    x_test, y_test = _cifar_rows(batches["test_batch"])
    return Arrays(x_train, y_train, x_test, y_test)


def _cifar_rows(content: bytes) -> tuple[np.ndarray, np.ndarray]:
    """The images, with their channels last, and the labels."""
    rows = np.frombuffer(content, "uint8").reshape(-1, 1 + math.prod(_CIFAR_PLANES))
    images = rows[:, 1:].reshape(-1, *_CIFAR_PLANES).transpose(0, 2, 3, 1)
    return images.copy(), rows[:, 0]


def _read_table(path: Path, columns: int, **options: Any) -> np.ndarray:
    """A text file of numbers. `options` go to `np.loadtxt`."""
    try:
        table = np.loadtxt(path, "float32", ndmin=2, encoding="utf-8-sig", **options)
    except (EOFError, OSError, ValueError, zlib.error) as error:
        raise ValueError(f"{path} is not the publisher's file: {error}") from None
    if table.shape[1] != columns:
        raise ValueError(f"{path} must have {columns} columns, but has {table.shape[1]}.")
    return table


def _read_vowel(folder: Path) -> Arrays:
    table = _read_table(folder / "vowel-context.data", _VOWEL_COLUMNS)
    train = table[table[:, 0] == 0]
    test = table[table[:, 0] == 1]
    return Arrays(train[:, _VOWEL_FEATURES], train[:, -1], test[:, _VOWEL_FEATURES], test[:, -1])


def _is_whole_vowel(arrays: Arrays) -> bool:
    digest = hashlib.sha256(b"".join(array.astype("<f4").tobytes() for array in arrays))
    return digest.hexdigest() == _VOWEL_CHECKSUM


def _read_susy(folder: Path) -> Arrays:
    path = folder / "SUSY.csv.gz"
    table = _read_table(path, _SUSY_COLUMNS, delimiter=",", usecols=range(_SUSY_COLUMNS))
    train, test = np.split(table, [round(len(table) * (1 - _SUSY_TEST_SHARE))])
    return Arrays(train[:, 1:], train[:, 0], test[:, 1:], test[:, 0])


def _is_whole_susy(arrays: Arrays) -> bool:
    return len(arrays.y_train) + len(arrays.y_test) == _SUSY_ROWS


def _idx(site: str, *checksums: str) -> Publisher:
    """A data set in MNIST's format, with a checksum for each of `_IDX_FILES`."""
    addresses = [f"{site}/{name}" for name in _IDX_FILES]
    return Publisher(dict(zip(addresses, checksums, strict=True)), _read_idx)


PUBLISHERS = {
    "mnist": _idx(
        "https://storage.googleapis.com/cvdf-datasets/mnist",
        "440fcabf73cc546fa21475e81ea370265605f56be210a4024d2ca8f203523609",
        "3552534a0a558bbed6aed32b30c495cca23d567ec52cac8be1a0730e8010255c",
        "8d422c7b0a1c1c79245a5bcf07fe86e33eeafee792b84584aec276f5a2dbc4e6",
        "f7ae60f92e00ec6debd23a6088c31dbd2371eca3ffa0defaefb259924204aec6",
    ),
    "fashion_mnist": _idx(
        "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com",
        "3aede38d61863908ad78613f6a32ed271626dd12800ba2636569512369268a84",
        "a04f17134ac03560a47e3764e11b92fc97de4d1bfaf8ba1a3aa29af54cc90845",
        "346e55b948d973a97e58d2351dde16a484bd415d4595297633bb08f03db6a073",
        "67da17c76eaffca5446c3361aaab5c3cd6d1c2608764d35dfb1850b086bf8dd5",
    ),
    "cifar10": Publisher(
        {
            "https://www.cs.toronto.edu/~kriz/cifar-10-binary.tar.gz": (
                "c4a38c50a1bc5f3a1c5537f2155ab9d68f9f25eb1ed8d9ddda3db29a59bca1dd"
            )
        },
        _read_cifar10,
    ),
    "vowel": Publisher(
        {f"{_UCI}/undocumented/connectionist-bench/vowel/vowel-context.data": None},
        _read_vowel,
        _is_whole_vowel,
    ),
    # Its SHA-256 is not on record. Reading it checks gzip's own CRC-32.
    "susy": Publisher(
        {f"{_UCI}/00279/SUSY.csv.gz": None},
        _read_susy,
        _is_whole_susy,
        is_slow=True,
    ),
}
