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
    """A table of vectors in an SQLite database. If that fails, it warns, and holds nothing more."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._database: sqlite3.Connection | None = None
        with self._giving_up_on_failure():
            path.parent.mkdir(parents=True, exist_ok=True)
            self._database = sqlite3.connect(path, timeout=_LOCK_TIMEOUT)
            self._database.execute(
                "CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB)"
            )

    def get(self, keys: Iterable[bytes]) -> dict[bytes, np.ndarray]:
        """The vectors of those keys that have one."""
        if self._database is None:
            return {}
        with self._giving_up_on_failure():
            vectors = {}
            for key in keys:
                cursor = self._database.execute("SELECT vector FROM vectors WHERE key = ?", (key,))
                if row := cursor.fetchone():
                    vectors[key] = np.frombuffer(row[0], _STORED_DTYPE)
            return vectors
        return {}

    def put(self, vectors: Mapping[bytes, np.ndarray]) -> None:
        if self._database is None:
            return
        rows = [(key, vector.astype(_STORED_DTYPE).tobytes()) for key, vector in vectors.items()]
        # A full or read-only disk only means that the next run is slow too.
        is_unwritable = contextlib.suppress(sqlite3.OperationalError)
        with self._giving_up_on_failure(), is_unwritable, self._database:
            self._database.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?)", rows)

    def close(self) -> None:
        if self._database is not None:
            self._database.close()
        self._database = None

    @contextlib.contextmanager
    def _giving_up_on_failure(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.DatabaseError, TypeError, ValueError) as error:
            warn(
                f"Vectors will not be kept, since {self._path} cannot be used ({error}). Delete "
                "it, or set KERAS_SAE_CACHE to another folder."
            )
            self.close()


def opened() -> contextlib.closing[Cache]:
    """The user's cache."""
    folder = Path(os.environ.get("KERAS_SAE_CACHE") or _DEFAULT_FOLDER).expanduser()
    return contextlib.closing(Cache(folder / "vectors.sqlite"))
