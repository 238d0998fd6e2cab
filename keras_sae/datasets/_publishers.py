"""Where each data set is published, and how its files are read."""

import gzip
import hashlib
import tarfile
import zlib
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
    files: dict[str, str | None]  # the SHA-256 of each address
    read: Callable[[Path], list[np.ndarray]]
    # Whether a download is the published data, where its file has no checksum.
    is_whole: Callable[[list[np.ndarray]], bool] = lambda arrays: True
    is_slow: bool = False  # so the arrays are worth saving


def _read_idx(folder: Path) -> list[np.ndarray]:
    arrays = []
    for name in _IDX_FILES:
        content = gzip.decompress((folder / name).read_bytes())
        shape = np.frombuffer(content, ">u4", count=content[3], offset=4)
        arrays.append(
            np.frombuffer(content, "uint8", offset=4 + shape.nbytes).reshape(shape).copy()
        )
    return arrays


def _read_cifar10(folder: Path) -> list[np.ndarray]:
    with tarfile.open(folder / "cifar-10-binary.tar.gz") as archive:
        members = (member for member in archive if member.name.endswith(".bin"))
        files = {Path(m.name).stem: archive.extractfile(m).read() for m in members}  # type: ignore[union-attr]
    arrays = []
    for names in ([f"data_batch_{number}" for number in range(1, 6)], ["test_batch"]):
        rows = np.frombuffer(b"".join(files[name] for name in names), "uint8").reshape(-1, 3073)
        arrays += [rows[:, 1:].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1).copy(), rows[:, 0]]
    return arrays


def _read_table(path: Path, columns: int, **options: Any) -> np.ndarray:
    try:
        table = np.loadtxt(path, "float32", ndmin=2, encoding="utf-8-sig", **options)
    except (EOFError, OSError, ValueError, zlib.error) as error:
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


def _is_vowel(arrays: list[np.ndarray]) -> bool:
    """By a checksum of the values, since copies of the file differ in their padding."""
    digest = hashlib.sha256(b"".join(array.astype("<f4").tobytes() for array in arrays))
    return digest.hexdigest() == "365bfeb50444c67cdb229984d6ef005679f84136f4a8173539bc39e73f08ef4c"


def _idx(site: str, *checksums: str) -> Publisher:
    return Publisher(
        dict(zip((f"{site}/{n}" for n in _IDX_FILES), checksums, strict=True)), _read_idx
    )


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
        _is_vowel,
    ),
    # Its SHA-256 is not on record. Reading it checks gzip's own CRC-32.
    "susy": Publisher(
        {f"{_UCI}/00279/SUSY.csv.gz": None},
        _read_susy,
        lambda arrays: len(arrays[1]) + len(arrays[3]) == 5_000_000,
        is_slow=True,
    ),
}
