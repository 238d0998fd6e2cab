"""Finding the rows of sheets that `suggest` wrote, in a table that may have changed since."""

from collections.abc import Callable, Iterable
from functools import cached_property

import pandas as pd

from keras_sae.cli._labels import keys
from keras_sae.cli._labels.copies import NOWHERE, Copies
from keras_sae.cli._labels.keys import Key

_Hashes = Callable[[pd.DataFrame], Iterable[str]]


class KeyFinder:
    """One for all sheets, so that a key has one row, and identical rows do not share one."""

    def __init__(self, x: pd.DataFrame, id_column: str | None) -> None:
        self._x = x
        self._id_column = id_column
        self._found: dict[Key, int] = {}
        self._taken: set[int] = set()

    def rows(self, sheet_keys: list[Key | None], columns: list[str]) -> list[int]:
        """For each key its row, or `NOWHERE`. `columns` are those that sheet and table share."""
        given = list(dict.fromkeys(key for key in sheet_keys if key))
        current = [key for key in given if key.kind != keys.EARLIER]
        earlier = [key for key in given if key.kind == keys.EARLIER]
        # The table may have gained columns, or the sheet have lost some.
        for names in dict.fromkeys([tuple(columns), tuple(self._x)]):
            if names and self._open(current):
                self._search(current, self._x[list(names)], keys.content_hashes)
            if names and self._open(earlier):
                self._search(earlier, self._as_earlier_keyed[list(names)], keys.earlier_hashes)
        return [self._found.get(key, NOWHERE) if key else NOWHERE for key in sheet_keys]

    @cached_property
    def _as_earlier_keyed(self) -> pd.DataFrame:
        return keys.as_earlier_keyed(self._x)

    def _open(self, wanted: list[Key]) -> list[Key]:
        return [key for key in wanted if key not in self._found]

    def _search(self, wanted: list[Key], x: pd.DataFrame, hashes: _Hashes) -> None:
        self._at_their_places(self._open(wanted), x, hashes)
        with_id = [key for key in self._open(wanted) if key.id]
        if with_id and self._id_column:
            ids = keys.id_hashes(self._x[self._id_column])
            self._among(ids, {key: key.id for key in with_id})
        if moved := self._open(wanted):
            self._among(hashes(x), {key: key.content for key in moved})

    def _at_their_places(self, wanted: list[Key], x: pd.DataFrame, hashes: _Hashes) -> None:
        inside = [key for key in wanted if 0 <= key.row < len(x)]
        there = hashes(x.iloc[[key.row for key in inside]])
        for key, content in zip(inside, there, strict=True):
            if key.content == content and key.row not in self._taken:
                self._found[key] = key.row
                self._taken.add(key.row)

    def _among(self, values: Iterable[str | None], wanted: dict[Key, str | None]) -> None:
        copies = Copies(values, wanted.values())
        for key, value in wanted.items():
            row = copies.take(value, self._taken)
            if row != NOWHERE:
                self._found[key] = row
