"""A project's folder: a log in SQLite that only grows, its rows in Parquet, and its model.

All of it is stored format. Each step is one transaction, so a kill leaves it whole or absent. A
step is undone by a later one that names it.
"""

import contextlib
import datetime
import json
import math
import os
import sqlite3
import threading
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from keras_sae import _formats
from keras_sae._utils.files import scratch_folder

DATABASE = "project.sqlite"
MODEL = "model.keras"
_ROWS = "rows"
_OWNER_ONLY = 0o700
_WAIT_SECONDS = 600  # for another process's step

LABEL_COLUMNS = ["row", "target", "label", "origin", "labeler", "place"]
SHOWN_COLUMNS = ["row", "key", "start", "stop"]

# A row's number is its place among all that were ever added. A label is text, a float, or NULL
# where it was removed. `shown` has the rows of suggestions and audits, and for an audit the
# numbers of the rows that it was drawn from. A weighted audit's step has its rows' ranks.
_TABLES = {
    "steps": "step INTEGER PRIMARY KEY, time TEXT, labeler TEXT, kind TEXT, details TEXT",
    "ids": "row INTEGER PRIMARY KEY, step INTEGER, id TEXT",
    "labels": "step INTEGER, row INTEGER, target INTEGER, label, origin, labeler, place",
    "shown": "step INTEGER, row INTEGER, key TEXT, start INTEGER, stop INTEGER",
}
_INDEXES = {"steps": "kind", "ids": "id", "shown": "row"}


class Step(NamedTuple):
    number: int
    time: str
    labeler: str
    kind: str
    details: dict[str, Any]


class Log:
    """The log, within one transaction. What it reads leaves undone steps out."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self.undone = self._undone()

    def steps(self, *kinds: str) -> list[Step]:
        steps = self._steps(f"kind IN ({', '.join('?' * len(kinds))})", *kinds)
        return [step for step in steps if step.number not in self.undone]

    def all_steps(self) -> list[Step]:
        """With those that were undone."""
        return self._steps("TRUE")

    def before(self, number: int) -> "Log":
        """As it stood before that step."""
        earlier = Log(self._connection)
        earlier.undone = self._undone(number) | set(range(number, self.last_step() + 1))
        return earlier

    def last_step(self, but: str = "") -> int:
        """The number of the latest one that is not of that kind."""
        query = "SELECT step FROM steps WHERE kind != ? ORDER BY step DESC LIMIT 1"
        return self._connection.execute(query, [but]).fetchone()[0]

    def step(self, number: int) -> Step:
        (step,) = self._steps("step = ?", number)
        return step

    def step_with(self, receipt: str) -> int | None:
        """The number of the step that has this receipt, undone or not."""
        query = "SELECT step FROM steps WHERE json_extract(details, '$.receipt') = ?"
        return next((step for (step,) in self._connection.execute(query, [receipt])), None)

    def row_of(self, id_text: str) -> int | None:
        found = self._connection.execute("SELECT step, row FROM ids WHERE id = ?", [id_text])
        return next((row for step, row in found if step not in self.undone), None)

    def next_row(self) -> int:
        return max((step.details["stop"] for step in self._steps("kind = 'add_rows'")), default=0)

    def keys_of(self, row: int) -> list[str]:
        found = self._connection.execute("SELECT step, key FROM shown WHERE row = ?", [row])
        return [key for step, key in found if step not in self.undone]

    def labels(self) -> pd.DataFrame:
        """Oldest first."""
        return self._frame("labels", LABEL_COLUMNS, whole=["step", "row", "target"])

    def has_held_fractions(self) -> bool:
        """Quicker than reading the labels. Those that were replaced or undone count too."""
        query = "SELECT EXISTS (SELECT * FROM labels WHERE typeof(label) = 'real')"
        return bool(self._connection.execute(query).fetchone()[0])

    def shown(self) -> pd.DataFrame:
        return self._frame("shown", SHOWN_COLUMNS, whole=["step", "row"])

    def append(self, kind: str, labeler: str, **details: Any) -> int:
        time = datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")
        values = [time, labeler, kind, json.dumps(details)]
        cursor = self._connection.execute("INSERT INTO steps VALUES (NULL, ?, ?, ?, ?)", values)
        assert cursor.lastrowid
        if kind == "undo":
            self.undone = self._undone()
        return cursor.lastrowid

    def add_ids(self, step: int, start: int, ids: Iterable[str]) -> None:
        rows = ((row, step, text) for row, text in enumerate(ids, start))
        self._connection.executemany("INSERT INTO ids VALUES (?, ?, ?)", rows)

    def add_labels(self, step: int, labels: Iterable[tuple[Any, ...]]) -> None:
        """Each has the `LABEL_COLUMNS`."""
        self._connection.executemany(
            f"INSERT INTO labels VALUES ({step}, ?, ?, ?, ?, ?, ?)", labels
        )

    def add_shown(self, step: int, shown: Iterable[tuple[Any, ...]]) -> None:
        """Each has the `SHOWN_COLUMNS`."""
        self._connection.executemany(f"INSERT INTO shown VALUES ({step}, ?, ?, ?, ?)", shown)

    def _undone(self, before: float = math.inf) -> set[int]:
        """An undo that was itself undone has no effect."""
        undone: set[int] = set()
        for step in reversed(self._steps("kind = 'undo' AND step < ?", before)):
            if step.number not in undone:
                undone.add(step.details["step"])
        return undone

    def _steps(self, condition: str, *values: object) -> list[Step]:
        query = f"SELECT * FROM steps WHERE {condition} ORDER BY step"
        return [
            Step(number, time, labeler, kind, json.loads(details))
            for number, time, labeler, kind, details in self._connection.execute(query, values)
        ]

    def _frame(self, table: str, columns: list[str], whole: list[str]) -> pd.DataFrame:
        rows = self._connection.execute(f"SELECT * FROM {table} ORDER BY rowid").fetchall()
        frame = pd.DataFrame(rows, columns=["step", *columns], dtype=object)
        frame = frame.astype(dict.fromkeys(whole, int))
        return frame[~frame["step"].isin(self.undone)]


class Store:
    """With no folder, all of it is in memory."""

    def __init__(self, folder: Path | None) -> None:
        self.folder = folder
        self._tables: dict[str, pd.DataFrame] = {}
        self._lock = threading.Lock()
        self._in_memory: sqlite3.Connection | None = None
        if folder is None:
            self._in_memory = sqlite3.connect(":memory:", check_same_thread=False)
            _create_tables(self._in_memory)

    @classmethod
    def open(cls, folder: Path) -> "Store":
        if not is_project(folder):
            raise ValueError(f"{folder} is no project: it has no {DATABASE}.")
        store = cls(folder.absolute())
        with store._connected() as connection:
            (number,) = connection.execute("PRAGMA user_version").fetchone()
        _formats.number_of({_formats.KEY: number}, "project")
        return store

    @classmethod
    @contextlib.contextmanager
    def creating(cls, folder: Path) -> Iterator["Store"]:
        """The folder appears only once all is written."""
        folder = folder.resolve()
        folder.parent.mkdir(parents=True, exist_ok=True)
        with scratch_folder(folder.parent) as scratch:
            partial = scratch / "project"
            partial.mkdir(_OWNER_ONLY)
            (partial / _ROWS).mkdir(_OWNER_ONLY)
            (partial / DATABASE).touch(0o600)
            store = cls(partial)
            with store._connected() as connection:
                _create_tables(connection)
            yield store
            if folder.is_dir():
                folder.rmdir()  # which fails unless it is empty
            partial.rename(folder)
            _flush(folder.parent)

    @contextlib.contextmanager
    def reading(self) -> Iterator[Log]:
        with self._connected() as connection, connection:
            connection.execute("BEGIN")
            yield Log(connection)

    @contextlib.contextmanager
    def writing(self) -> Iterator[Log]:
        """Other writers wait. Once it has ended, the steps are on the disk."""
        with self._connected() as connection, connection:
            connection.execute("PRAGMA synchronous = EXTRA")
            connection.execute("BEGIN IMMEDIATE")
            yield Log(connection)

    def put_table(self, table: pd.DataFrame) -> str:
        """Keep it, and return its name. Until a step names it, it is no part of the project."""
        name = f"{uuid.uuid4().hex}.parquet"
        if self.folder is None:
            self._tables[name] = table
            return name
        path = self.folder / _ROWS / name
        path.touch(0o600)
        with path.open("wb") as file:
            table.to_parquet(file, index=False)
            file.flush()
            os.fsync(file.fileno())
        _flush(path.parent)
        return name

    def get_table(self, name: str) -> pd.DataFrame:
        if self.folder is None:
            return self._tables[name]
        return pd.read_parquet(self.folder / _ROWS / Path(name).name)

    @contextlib.contextmanager
    def _connected(self) -> Iterator[sqlite3.Connection]:
        """A connection for each transaction, so that threads may share a project."""
        if self._in_memory:
            with self._lock:
                yield self._in_memory
            return
        assert self.folder
        address = f"{(self.folder / DATABASE).as_uri()}?mode=rw"
        try:
            with contextlib.closing(
                sqlite3.connect(address, _WAIT_SECONDS, uri=True)
            ) as connection:
                yield connection
        except sqlite3.DatabaseError as error:
            raise OSError(f"The project in {self.folder} cannot be used: {error}.") from None


def is_project(path: Path) -> bool:
    return (path / DATABASE).is_file()


def own_files(folder: Path) -> list[Path]:
    return [folder / DATABASE, folder / MODEL, *(folder / _ROWS).iterdir()]


def require_unused(folder: Path) -> None:
    if is_project(folder):
        raise ValueError(f"{folder} is a project already. Open it, or choose another name.")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise ValueError(f"A project takes a new or an empty folder, but {folder} is neither.")


def replace_durably(source: Path, target: Path) -> None:
    with source.open("r+b") as file:
        os.fsync(file.fileno())
    source.replace(target)
    _flush(target.parent)


def _create_tables(connection: sqlite3.Connection) -> None:
    statements = [f"CREATE TABLE {table} ({columns})" for table, columns in _TABLES.items()]
    for table, column in _INDEXES.items():
        statements.append(f"CREATE INDEX {table}_by_{column} ON {table} ({column})")
    for table in _TABLES:
        for change in ("UPDATE", "DELETE"):
            statements.append(
                f"CREATE TRIGGER no_{change}_in_{table} BEFORE {change} ON {table} "
                "BEGIN SELECT RAISE(ABORT, 'the log only grows'); END"
            )
    statements.append(f"PRAGMA user_version = {_formats.FORMAT}")
    connection.executescript(";".join(["BEGIN", *statements, "COMMIT"]))


def _flush(folder: Path) -> None:
    """So that its new entries outlast a power cut. Windows cannot open a folder."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
