"""The cache of vectors is private, checked and optional."""

import contextlib
import os
import sqlite3

import numpy as np
import pytest

from keras_sae._embedding import _cache
from tests.helpers import normal

VECTORS = {bytes([number]): normal(384, seed=number) for number in range(50)}


@pytest.fixture
def path(tmp_path, monkeypatch):
    """Of a cache that holds the vectors."""
    monkeypatch.setenv("KERAS_SAE_CACHE", str(tmp_path / "new"))
    with _cache.opened() as cache:
        cache.put(VECTORS)
    return tmp_path / "new" / "vectors.sqlite"


def cached():
    with _cache.opened() as cache:
        return cache.get(VECTORS)


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
def test_only_its_owner_can_read_a_new_cache_or_an_older_one(path):
    assert (path.stat().st_mode & 0o777, path.parent.stat().st_mode & 0o777) == (0o600, 0o700)
    path.chmod(0o644)
    assert len(cached()) == 50 and path.stat().st_mode & 0o777 == 0o600


def test_turned_off_it_writes_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("KERAS_SAE_CACHE", "off")
    with _cache.opened() as cache:
        cache.put(VECTORS)
    assert cached() == {} and not list(tmp_path.iterdir())


def test_an_entry_with_a_flipped_bit_is_missing_until_it_is_replaced(path):
    content = bytearray(path.read_bytes())
    content[content.index(VECTORS[b"\x07"].tobytes()) + 3] ^= 1
    path.write_bytes(content)
    assert set(VECTORS) - set(cached()) == {b"\x07"}
    with _cache.opened() as cache:
        cache.put({b"\x07": VECTORS[b"\x07"]})
    np.testing.assert_array_equal(cached()[b"\x07"], VECTORS[b"\x07"])


def test_a_damaged_cache_is_named_and_done_without(path):
    path.write_bytes(path.read_bytes()[:4096].ljust(path.stat().st_size, b"\xff"))
    with pytest.warns(UserWarning, match="Delete it"):
        assert cached() == {}
    with pytest.warns(UserWarning, match="Delete it"), _cache.opened() as cache:
        cache.put(VECTORS)


def test_a_locked_cache_is_done_without(path):
    with contextlib.closing(sqlite3.connect(path)) as other:
        other.execute("BEGIN EXCLUSIVE")
        with pytest.warns(UserWarning, match="Another process has locked"):
            assert cached() == {}
    assert len(cached()) == 50


def test_beside_a_writer_it_reads_and_waits_to_write_only_once(path):
    with contextlib.closing(sqlite3.connect(path)) as other, _cache.opened() as cache:
        other.execute("BEGIN IMMEDIATE")
        cache.put_note("first", b"1")
        other.rollback()
        cache.put_note("second", b"2")
        assert len(cache.get(VECTORS)) == 50 and cache.get_note("second") is None
