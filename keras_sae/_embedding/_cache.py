"""Vectors on disk, by a hash of the encoder and of what it was given; and a few notes."""

import contextlib
import hashlib
import io
import itertools
import os
import sqlite3
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextvars import ContextVar
from pathlib import Path

import numpy as np

from keras_sae._embedding import _cache
from keras_sae._utils.warnings import warn

_DEFAULT_FOLDER = "~/.keras/keras_sae"
_OFF = "off"  # in place of a folder
_STORED_DTYPE = "<f4"  # float32, in one byte order on every machine
_KEYS_A_QUERY = 900  # within the limit of any SQLite
_LOCK_TIMEOUT = 0.5  # seconds; another process's write takes milliseconds

_keeps_vectors = ContextVar("keeps_vectors", default=True)


class Cache:
    """A table of vectors in an SQLite database. If that fails, it warns, and holds nothing more.

    Args:
        path: Of the database. With None, nothing is kept.
    """

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._database: sqlite3.Connection | None = None
        self._is_writable = True
        if path is None:
            return
        with self._giving_up_on_failure():
            _make_private(path)
            self._database = sqlite3.connect(path, timeout=_LOCK_TIMEOUT)
            self._database.execute("PRAGMA synchronous = OFF")  # a cache need not wait for the disk
            self._database.execute("DROP TABLE IF EXISTS vectors")  # its entries have no checksum
            self._database.execute(
                "CREATE TABLE IF NOT EXISTS entries (key BLOB PRIMARY KEY, value BLOB, crc INT)"
            )

    def get(self, keys: Iterable[bytes]) -> dict[bytes, np.ndarray]:
        """The vectors of those keys that have one."""
        with self._giving_up_on_failure():
            found = self._read(keys)
            return {key: np.frombuffer(value, _STORED_DTYPE) for key, value in found.items()}
        return {}

    def put(self, vectors: Mapping[bytes, np.ndarray]) -> None:
        if not _keeps_vectors.get():
            return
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
        """A damaged entry is left out, and so is worked out again and replaced."""
        if self._database is None:
            return {}
        found: dict[bytes, bytes] = {}
        remaining = iter(keys)
        while batch := list(itertools.islice(remaining, _KEYS_A_QUERY)):
            query = f"SELECT * FROM entries WHERE key IN ({','.join('?' * len(batch))})"
            for key, value, checksum in self._database.execute(query, batch):
                if checksum == _checksum(key, value):
                    found[key] = value
        return found

    def _write(self, values: Mapping[bytes, bytes]) -> None:
        if self._database is None or not self._is_writable:
            return
        entries = [(key, value, _checksum(key, value)) for key, value in values.items()]
        with self._giving_up_on_failure():
            try:
                with self._database:
                    self._database.executemany("REPLACE INTO entries VALUES (?, ?, ?)", entries)
            except sqlite3.OperationalError:  # a lock or a full disk only makes the next run slow
                self._is_writable = False

    @contextlib.contextmanager
    def _giving_up_on_failure(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.DatabaseError, TypeError, ValueError) as error:
            if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
                warn(f"Another process has locked {self._path}, so this run goes without it.")
            else:
                warn(
                    f"Vectors will not be kept, since {self._path} cannot be used ({error}). "
                    f"Delete it, or set KERAS_SAE_CACHE to another folder or to {_OFF}."
                )
            self.close()


def opened() -> contextlib.closing[Cache]:
    """The user's cache."""
    folder = os.environ.get("KERAS_SAE_CACHE") or _DEFAULT_FOLDER
    if folder.lower() == _OFF:
        return contextlib.closing(Cache(None))
    return contextlib.closing(Cache(Path(folder).expanduser() / "vectors.sqlite"))


@contextlib.contextmanager
def uncached() -> Iterator[None]:
    """New vectors are not kept, as suits texts that were made up for one use."""
    token = _keeps_vectors.set(False)
    try:
        yield
    finally:
        _keeps_vectors.reset(token)


def _make_private(path: Path) -> None:
    """Vectors tell much of their texts and photos. SQLite's journal gets the file's rights."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not path.exists():
        path.touch(mode=0o600)
    elif path.stat().st_mode & 0o077:
        path.chmod(0o600)


def _checksum(key: bytes, value: bytes) -> int:
    return zlib.crc32(value, zlib.crc32(key))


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
