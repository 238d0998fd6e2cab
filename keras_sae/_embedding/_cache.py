"""Vectors on disk, by a hash of the encoder and of what it was given."""

import contextlib
import os
import sqlite3
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from keras_sae._utils.warnings import warn


class Cache:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        database.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB)")

    def get(self, key: bytes) -> np.ndarray | None:
        row = self._database.execute("SELECT vector FROM vectors WHERE key = ?", (key,)).fetchone()
        return np.frombuffer(row[0], "<f4") if row else None

    def put(self, vectors: Mapping[bytes, np.ndarray]) -> None:
        rows = [(key, vector.astype("<f4").tobytes()) for key, vector in vectors.items()]
        # A full or read-only disk only means that the next run is slow too.
        with contextlib.suppress(sqlite3.OperationalError), self._database:
            self._database.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?)", rows)


@contextlib.contextmanager
def opened() -> Iterator[Cache]:
    folder = Path(os.environ.get("KERAS_SAE_CACHE") or "~/.keras/keras_sae").expanduser()
    path = folder / "vectors.sqlite"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        cache = Cache(database := sqlite3.connect(path, timeout=60))
    except (OSError, sqlite3.DatabaseError) as error:
        warn(
            f"Vectors will not be kept, since {path} cannot be used ({error}). Delete it, or set "
            "KERAS_SAE_CACHE to another folder."
        )
        cache = Cache(database := sqlite3.connect(":memory:"))
    with contextlib.closing(database):
        yield cache
