"""Vectors on disk, by a hash of the encoder and of what it was given; and a few notes."""

import contextlib
import itertools
import os
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import numpy as np

from keras_sae._utils.warnings import warn

_DEFAULT_FOLDER = "~/.keras/keras_sae"
_STORED_DTYPE = "<f4"  # float32, in one byte order on every machine
_KEYS_A_QUERY = 900  # within the limit of any SQLite
_LOCK_TIMEOUT = 60  # seconds to wait for another process that is writing


class Cache:
    """A table of vectors in an SQLite database. If that fails, it warns, and holds nothing more."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._database: sqlite3.Connection | None = None
        with self._giving_up_on_failure():
            path.parent.mkdir(parents=True, exist_ok=True)
            self._database = sqlite3.connect(path, timeout=_LOCK_TIMEOUT)
            self._database.execute("PRAGMA synchronous = OFF")  # a cache need not wait for the disk
            self._database.execute(
                "CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB)"
            )

    def get(self, keys: Iterable[bytes]) -> dict[bytes, np.ndarray]:
        """The vectors of those keys that have one."""
        with self._giving_up_on_failure():
            found = self._read(keys)
            return {key: np.frombuffer(value, _STORED_DTYPE) for key, value in found.items()}
        return {}

    def put(self, vectors: Mapping[bytes, np.ndarray]) -> None:
        self._write(
            {key: vector.astype(_STORED_DTYPE).tobytes() for key, vector in vectors.items()}
        )

    def get_note(self, name: str) -> bytes | None:
        """Something else that is slow to work out. No hash is like its name."""
        with self._giving_up_on_failure():
            return self._read([name.encode()]).get(name.encode())
        return None

    def put_note(self, name: str, content: bytes) -> None:
        self._write({name.encode(): content})

    def close(self) -> None:
        if self._database is not None:
            self._database.close()
        self._database = None

    def _read(self, keys: Iterable[bytes]) -> dict[bytes, bytes]:
        if self._database is None:
            return {}
        found: dict[bytes, bytes] = {}
        remaining = iter(keys)
        while batch := list(itertools.islice(remaining, _KEYS_A_QUERY)):
            query = f"SELECT key, vector FROM vectors WHERE key IN ({','.join('?' * len(batch))})"
            found |= dict(self._database.execute(query, batch).fetchall())
        return found

    def _write(self, values: Mapping[bytes, bytes]) -> None:
        if self._database is None:
            return
        # A full or read-only disk only means that the next run is slow too.
        is_unwritable = contextlib.suppress(sqlite3.OperationalError)
        with self._giving_up_on_failure(), is_unwritable, self._database:
            self._database.executemany(
                "INSERT OR REPLACE INTO vectors VALUES (?, ?)", values.items()
            )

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
