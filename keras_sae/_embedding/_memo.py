"""The last result of some slow work on vectors, kept beside them for the next run."""

import contextlib
import hashlib
import io
import zipfile
from collections.abc import Callable, Sequence

import numpy as np

from keras_sae._embedding import _cache


def memoized(
    name: str, work: Callable[[np.ndarray], Sequence[np.ndarray]], x: np.ndarray
) -> Sequence[np.ndarray]:
    """`work(x)`. A name holds one result, so the cache does not grow. Change it with the work."""
    digest = hashlib.sha256(f"{x.shape} {x.dtype}".encode())
    digest.update(np.ascontiguousarray(x).data)
    start = digest.digest()
    with _cache.opened() as cache:
        note = cache.get_note(name) or b""
        if note.startswith(start):
            with contextlib.suppress(zipfile.BadZipFile, ValueError):  # then it is made again
                return list(np.load(io.BytesIO(note.removeprefix(start))).values())
        arrays = work(x)
        file = io.BytesIO()
        np.savez(file, *arrays)
        cache.put_note(name, start + file.getvalue())
    return arrays
