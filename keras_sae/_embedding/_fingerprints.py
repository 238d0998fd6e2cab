"""Knowing an encoder by what it computes: a few numbers from its vectors of fixed inputs.

The inputs and the projections are stored format, since models hold fingerprints.
"""

from typing import NamedTuple, TypeAlias

import numpy as np

Fingerprint: TypeAlias = tuple[float, ...]

_PROJECTIONS = 4  # of each vector
# Rules of thumb: about the distance between unit vectors that still counts as rounding. Images get
# more, since Transformers resizes them with Pillow or with torchvision, whichever is installed.
_TOLERANCES = {"text": 0.005, "image": 0.02}
_TEXTS = (
    "Where is my new Card? I ordered it 2 weeks ago.",
    "Déjà vu in Zürich, привет, 你好 \N{SLIGHTLY SMILING FACE}",  # shows how it is tokenised
    " ".join(f"row {number} of many," for number in range(120)),  # shows where it is cut
)


class Known(NamedTuple):
    """The checksum of an encoder's files, and its fingerprint without a prefix.

    `is_quick` says that `tuning.experiments.precision` has measured its shortcuts.
    """

    checksum: str
    fingerprint: Fingerprint
    is_quick: bool = False


E5_REVISION = "ffb93f3bd4047442299a41ebb6fa998a38507c52"
# By revision on the hub. These stand in for the fingerprint that an older model lacks.
KNOWN: dict[str | None, Known] = {
    # sentence-transformers/all-MiniLM-L6-v2
    "1110a243fdf4706b3f48f1d95db1a4f5529b4d41": Known(
        "e2c7f27f5ff43ec49f530458db7c3b8435a76b2135ca183660eec9b54f2cd1dc",
        (
            0.7491, 0.4058, -0.0709, 0.3824,
            -0.6171, 0.1757, 0.0005, -0.6496,
            0.5574, 0.6975, 0.6001, -1.632,
        ),
        is_quick=True,
    ),
    # intfloat/e5-small-v2
    E5_REVISION: Known(
        "95d26422ed7d4324542e00cfcfb17a15a2ac30f690740dfca4e4f88975671eed",
        (
            1.224, -0.2795, 1.4255, -1.3567,
            1.599, 0.0012, 1.0488, -0.8303,
            0.8278, 0.4137, 1.6268, -1.4812,
        ),
        is_quick=True,
    ),
    # sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2
    "e8f8c211226b894fcb81acc59f3b34ba3efd5f42": Known(
        "3feb672dc8d89f351be735b06fd0ce5a3f5189260dde91eac6344a1ff8dfc5c9",
        (
            1.1157, 0.281, 0.6311, 0.2971,
            0.6972, 0.8982, 0.5087, -0.6161,
            0.1707, 0.0645, 0.5346, -0.3235,
        ),
    ),
    # facebook/dinov2-small
    "ed25f3a31f01632728cabb09d1542f84ab7b0056": Known(
        "0ac2da8776eef25c4e89aebd01c7be98e4fae338c4cee4e641afd175097323a4",
        (-0.5152, 0.0897, -1.1828, -0.633),
        is_quick=True,
    ),
}  # fmt: skip


def probes(kind: str) -> list[object]:
    """The fixed inputs."""
    if kind == "text":
        return list(_TEXTS)
    rows, columns, channels = np.indices((240, 320, 3))  # not square, to show how it is cropped
    waves = np.sin(rows / 17 + channels) * np.cos(columns**2 / 4000 - 2 * channels)
    return [(127.5 + 127 * waves).astype("uint8")]


def of(vectors: np.ndarray) -> Fingerprint:
    """From the probes' vectors. Their lengths do not count, since models take directions."""
    directions = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    # As good as random, but the same in every version of NumPy.
    phases = np.outer(np.arange(vectors.shape[1]) ** 2, np.arange(1, _PROJECTIONS + 1))
    return tuple((directions @ np.cos(phases)).round(4).ravel().tolist())


def match(kind: str, first: Fingerprint, second: Fingerprint) -> bool:
    return len(first) == len(second) and np.allclose(first, second, rtol=0, atol=_TOLERANCES[kind])
