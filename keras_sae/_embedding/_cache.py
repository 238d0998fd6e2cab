"""Vectors on disk, by a hash of the encoder and of what it was given."""

import contextlib
import os
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import numpy as np

from keras_sae._utils.warnings import warn

_DEFAULT_FOLDER = "~/.keras/keras_sae"
_STORED_DTYPE = "<f4"  # float32, in one byte order on every machine
_LOCK_TIMEOUT = 60  # seconds to wait for another process that is writing


class Cache:
    """A table of vectors in an SQLite database."""

    def __init__(self, path: Path | str) -> None:
        self._database = sqlite3.connect(path, timeout=_LOCK_TIMEOUT)
        self._database.execute(
            "CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB)"
        )

    def get(self, keys: Iterable[bytes]) -> dict[bytes, np.ndarray]:
        """The vectors of those keys that have one."""
        vectors = {}
        for key in keys:
            cursor = self._database.execute("SELECT vector FROM vectors WHERE key = ?", (key,))
            row = cursor.fetchone()
            if row:
                vectors[key] = np.frombuffer(row[0], _STORED_DTYPE)
        return vectors

    def put(self, vectors: Mapping[bytes, np.ndarray]) -> None:
        rows = [(key, vector.astype(_STORED_DTYPE).tobytes()) for key, vector in vectors.items()]
        # A full or read-only disk only means that the next run is slow too.
        with contextlib.suppress(sqlite3.OperationalError), self._database:
            self._database.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?)", rows)

    def close(self) -> None:
        self._database.close()


@contextlib.contextmanager
def opened() -> Iterator[Cache]:
    """The user's cache. If that cannot be used, one in memory, with a warning."""
    folder = Path(os.environ.get("KERAS_SAE_CACHE") or _DEFAULT_FOLDER).expanduser()
    path = folder / "vectors.sqlite"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        cache = Cache(path)
    except (OSError, sqlite3.DatabaseError) as error:
        warn(
            f"Vectors will not be kept, since {path} cannot be used ({error}). Delete it, or set "
            "KERAS_SAE_CACHE to another folder."
        )
        cache = Cache(":memory:")
    with contextlib.closing(cache):
        yield cache
