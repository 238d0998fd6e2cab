"""Finding the row that each label of a file is for. A label is placed only with proof.

A sheet's key is proof, unless the cells beside it are another row's. So is an id, unless the other
cells show that ids have been reused. So are cells that only one row has.
"""

import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import PurePosixPath
from typing import NamedTuple
from urllib.parse import unquote

import numpy as np
import pandas as pd

from keras_sae import _tables
from keras_sae._embedding import SUFFIXES
from keras_sae._utils.warnings import option, warn
from keras_sae.labeling._sheets import comparing, keys
from keras_sae.labeling._sheets.comparing import NOWHERE
from keras_sae.labeling._sheets.keys import Key, Keyed
from keras_sae.labeling._sheets.reading import LabelFile

_MOST_ASTRAY = 0.1  # of a sheet's rows; with more, it was sorted or shifted
_LEAST_IN_PLACE = 10  # rows; fewer may all find a look-alike in their place by chance
_MOST_NAMED = 10
_UPLOADED = re.compile(r"(?:.*/)?upload/(?:\d+/)?[0-9a-f]{8}-([^/]+)")  # by Label Studio


class Placed(NamedTuple):
    """For each row of a file its position in the table or `NOWHERE`, and its key if it has one."""

    places: np.ndarray
    keys: list[Key | None]
    doubts: list[str]  # sentences on why some rows have no place


def place(file: LabelFile, table: Keyed, id_column: str | None, known: Mapping[Key, int]) -> Placed:
    """`known` has the position of each key that the project has seen."""
    return _Placing(file, table, id_column).run(known)


class _Placing:
    """Each step gives places to some of the rows that have none yet."""

    def __init__(self, file: LabelFile, table: Keyed, id_column: str | None) -> None:
        self._file = file
        self._table = table
        self._id_column = id_column
        self._is_sheet = keys.COLUMN in file.cells
        self._keys = [
            Key.parse(cell) for cell in file.cells.get(keys.COLUMN, [""] * len(file.cells))
        ]
        self._own_cells = file.cells.drop(columns=keys.COLUMN, errors="ignore")
        self._doubts: list[str] = []
        self._places = np.full(len(file.cells), NOWHERE)
        pairs = self._paired_columns()
        self._cells = self._own_cells[list(pairs)].rename(columns=pairs)  # under the table's names

    def run(self, known: Mapping[Key, int]) -> Placed:
        if self._is_sheet:
            self._by_keys(known)
        is_open = self._places == NOWHERE
        if is_open.any() and self._table.photo_folder is not None:
            self._by_file_names()
        elif is_open.any():
            self._by_ids_or_cells()
        if self._is_sheet:
            self._check_cells_against_keys(~is_open)
        return Placed(self._places, self._keys, self._doubts)

    def _paired_columns(self) -> dict[str, str]:
        """A whole number under another name may count anything, so it is the last resort."""
        x = self._table.cells
        pairs = comparing.same_names(self._own_cells, x)
        if self._is_sheet or self._table.photo_folder is not None:
            return pairs
        others = self._own_cells.drop(columns=list(pairs))
        renamed = comparing.same_values(
            others, x.drop(columns=list(pairs.values())), self._id_column
        )
        numbers = [name for name in renamed if comparing.are_whole_numbers(others[name])]
        texts = {paired: name for name, paired in renamed.items() if name not in numbers}
        pairs |= {name: paired for paired, name in texts.items()}
        if pairs or not numbers:
            return pairs
        if len(numbers) == 1 and not comparing.is_counter(others[numbers[0]]):
            return {numbers[0]: renamed[numbers[0]]}
        self._doubts.append(
            f"Its numbers may only count its own rows. If one column holds the table's "
            f"{renamed[numbers[0]]!r}, give it that name."
        )
        return {}

    def _by_keys(self, known: Mapping[Key, int]) -> None:
        """By the hashes of their content. The table may have gained columns since."""
        found = dict(known)
        all_columns = tuple(self._table.cells)
        for columns in filter(None, dict.fromkeys([tuple(self._cells), all_columns])):
            table = self._table._replace(cells=self._table.cells[list(columns)])
            unfound = [key for key in dict.fromkeys(self._keys) if key and key not in found]
            earlier = [key for key in unfound if key.kind == keys.EARLIER]
            current = [key for key in unfound if key.kind != keys.EARLIER]
            found |= _with_content(earlier, table, Keyed.earlier_hashes, found)
            found |= _with_content(current, table, Keyed.content_hashes, found)
        self._places = np.array(
            [found.get(key, NOWHERE) if key else NOWHERE for key in self._keys], int
        )

    def _by_ids_or_cells(self) -> None:
        id_column = self._id_column
        if not (id_column or self._is_sheet):
            id_column = next((name for name in self._cells if _tables.folded(name) == "id"), None)
        if id_column and self._by_ids(id_column):
            self._note_columns([id_column])
            return
        cells = self._cells.drop(columns=id_column or [], errors="ignore")
        by_cells = self._with_cells(cells)
        is_open = self._places == NOWHERE
        self._places[is_open] = by_cells[is_open]
        if is_open.all():
            self._by_former_places(cells)
        self._note_columns(list(cells))

    def _by_ids(self, id_column: str) -> bool:
        """Return whether the ids are the table's. If not, no row is placed."""
        by_id = self._with_ids(id_column)
        is_found = by_id != NOWHERE
        if not is_found.any():
            return False
        x = self._table.cells
        cells = self._cells.drop(columns=id_column, errors="ignore")
        is_alike = by_id == self._places
        if cells.shape[1] or not self._is_sheet:
            is_alike[is_found] |= comparing.are_recognised(
                cells[is_found], x.iloc[by_id[is_found]], x
            )
        is_changed = is_found & ~is_alike & (self._places == NOWHERE)
        if is_alike[is_found].mean() <= 0.5:
            self._doubts.append(
                f"Its rows are unlike the table's with the same {id_column}, as when ids start "
                "afresh in each export."
            )
            return False
        if is_changed.any() and (self._with_cells(cells)[is_changed] != NOWHERE).any():
            by_id[is_changed] = NOWHERE  # some rows now have other ids
        elif is_changed.any():
            warn(
                f"Only their {id_column} places {self._named(is_changed)} of {self._file.name}, "
                "since the table has other cells there. Check those labels."
            )
        self._places = np.where(self._places == NOWHERE, by_id, self._places)
        return True

    def _with_ids(self, id_column: str) -> np.ndarray:
        """The place of each row's id: that in its key, or else that in its cell."""
        x = self._table.cells
        known = keys.plain(x[id_column])
        shown = np.full(len(self._keys), "", object)
        if id_column in self._cells:
            shown = self._restored(id_column, known)
        hashes = keys.id_hashes(pd.Series(shown))
        wanted = [
            key.id if key and key.id else own for key, own in zip(self._keys, hashes, strict=True)
        ]
        return self._among_distinct_rows(wanted, keys.id_hashes(x[id_column]))

    def _with_cells(self, cells: pd.DataFrame) -> np.ndarray:
        """The place of the one row that has all these cells."""
        x = self._table.cells
        has_all = cells.shape[1] == x.shape[1] and not self._is_sheet
        if not (cells.shape[1] and (has_all or comparing.tell_rows_apart(x[list(cells)]))):
            return np.full(len(cells), NOWHERE)
        known = [keys.plain(x[name]) for name in cells]
        given = [self._restored(name, column) for name, column in zip(cells, known, strict=True)]
        wanted = [row if any(row) else None for row in zip(*given, strict=True)]
        values = list(zip(*known, strict=True))
        if self._is_sheet:  # rows that look alike now may have differed in a column that is lost
            return comparing.only_places(wanted, values)
        return self._among_distinct_rows(wanted, values)

    def _among_distinct_rows(self, wanted: list, values: list) -> np.ndarray:
        """A value that differing rows share has no place. Identical rows each get their own."""
        x = self._table.cells
        held = set(wanted)
        rows = np.flatnonzero([value in held for value in values])
        distinct = rows[~x.iloc[rows].astype(str).duplicated().to_numpy()]
        firsts = comparing.only_places(wanted, [values[row] for row in distinct])
        firsts = np.append(distinct, NOWHERE)[firsts]
        own = comparing.one_each(wanted, values)
        return np.where((firsts == NOWHERE) | (own == NOWHERE), firsts, own)

    def _by_former_places(self, cells: pd.DataFrame) -> None:
        """A table that has lost a column may still have all the other cells where they were."""
        x = self._table.cells
        former = np.array([key.row if key else NOWHERE for key in self._keys], int)
        can_tell = len(former) >= _LEAST_IN_PLACE and cells.shape[1]
        if not can_tell or former.min() < 0 or former.max() >= len(x):
            return
        if len(cells.drop_duplicates()) > 1 and comparing.agreements(cells, x.iloc[former]).all():
            self._places = former

    def _by_file_names(self) -> None:
        """A sheet's photo may have been retouched, but if most were, they are other photos."""
        paths = self._table.cells["path"].tolist()
        is_open = self._places == NOWHERE
        if self._is_sheet:
            if "path" in self._cells and is_open.mean() <= 0.5:
                names = [PurePosixPath(path).name for path in self._cells["path"]]
                by_name = comparing.only_places(names, [PurePosixPath(path).name for path in paths])
                by_path = comparing.only_places(self._cells["path"], paths)
                by_name = np.where(by_path == NOWHERE, by_name, by_path)
                is_free = is_open & ~np.isin(by_name, self._places)
                self._places[is_free] = by_name[is_free]
            return
        cells = self._own_cells
        with_suffix = [
            name for name in cells if cells[name].str.lower().str.endswith(SUFFIXES).any()
        ]
        found = {name: _photos_named(cells[name], paths) for name in with_suffix or cells}
        found = {name: places for name, places in found.items() if (places != NOWHERE).any()}
        if len({tuple(places) for places in found.values()}) > 1:
            self._doubts.append(f"Each of {', '.join(found)} may name the photos. Keep only one.")
        elif found:
            self._places = next(iter(found.values()))
            self._note_columns(["path"])

    def _check_cells_against_keys(self, is_by_content: np.ndarray) -> None:
        """Where a row's cells are not its key's, its label may be for either."""
        contents = np.array([key.content if key else "" for key in self._keys], object)
        is_intact = np.zeros(len(contents), bool)
        is_astray = np.zeros(len(contents), bool)
        for cells in (self._cells, self._own_cells):
            if cells.shape[1]:
                hashes = pd.Series(list(Keyed(cells).content_hashes()), dtype=object)
                is_intact |= hashes.to_numpy() == contents
                is_astray |= hashes.isin(contents).to_numpy()
        is_unproven = ~is_intact & (self._places != NOWHERE)
        if self._table.photo_folder is not None:  # one that is found by its name has moved
            is_unproven &= is_by_content
        x = self._table.cells
        there = x.iloc[self._places[is_unproven]]
        is_astray[is_unproven] |= comparing.show_other_rows(self._cells[is_unproven], there, x)
        is_astray &= ~is_intact
        if not is_astray.any():
            return
        cause = f"In {self._named(is_astray)}, the cells are not those of the {keys.COLUMN}"
        if is_astray.sum() > max(1, _MOST_ASTRAY * len(contents)):
            raise ValueError(
                f"{self._file.name} seems to have been sorted or shifted without its "
                f"{keys.COLUMN}. {cause}. If each label stands beside its own cells, delete that "
                "column."
            )
        self._places[is_astray] = NOWHERE
        self._doubts.append(f"{cause}.")

    def _restored(self, name: str, known: np.ndarray) -> np.ndarray:
        values = self._cells[name]
        restored = comparing.restored(values, known)
        is_lost = (restored == "") & (keys.plain(values) != "")
        doubt = (
            f"A spreadsheet seems to have dropped digits of {name!r}, so that it fits several "
            "rows. Format that column as text."
        )
        if is_lost.any() and doubt not in self._doubts:
            self._doubts.append(doubt)
        return restored

    def _note_columns(self, columns: list[str]) -> None:
        if not self._is_sheet and (self._places != NOWHERE).any():
            names = _tables.listed(columns, _MOST_NAMED)
            warn(f"The rows of {self._file.name} are found by {names}.")
        if not self._id_column and self._table.photo_folder is None:
            self._doubts.append(f"If a column names the rows, say {option('id', 'COLUMN')}.")

    def _named(self, is_named: np.ndarray) -> str:
        index = self._file.cells.index
        return _tables.listed(
            [_tables.place(index, row) for row in np.flatnonzero(is_named).tolist()], _MOST_NAMED
        )


def _with_content(
    wanted: list[Key],
    table: Keyed,
    hashes: Callable[[Keyed], Iterable[str]],
    found: Mapping[Key, int],
) -> dict[Key, int]:
    """Each key's row: where it stood, or else any with its content that no other key has."""
    inside = [key for key in wanted if 0 <= key.row < len(table.cells)]
    there = hashes(table.take([key.row for key in inside]))
    places = {key: key.row for key, own in zip(inside, there, strict=True) if own == key.content}
    moved = [key for key in wanted if key not in places]
    if not moved:
        return places
    contents = [key.content for key in moved]
    all_hashes = list(hashes(table))
    free = comparing.one_each(contents, all_hashes, [*found.values(), *places.values()])
    rows = np.where(free == NOWHERE, comparing.only_places(contents, all_hashes), free)
    return places | {key: int(row) for key, row in zip(moved, rows, strict=True) if row != NOWHERE}


def _photos_named(names: pd.Series, paths: list[str]) -> np.ndarray:
    """A name must end in a photo's path, or be the end of only one, with or without its suffix."""
    whole = {_parts(path): row for row, path in enumerate(paths)}
    shortened: dict[tuple[str, ...], int] = {}
    for parts, row in whole.items():
        own = [parts[start:] for start in range(1, len(parts))]
        own += [(PurePosixPath(parts[-1]).stem,), ("uploaded", _as_uploaded(parts[-1]))]
        for ending in own:
            shortened[ending] = NOWHERE if ending in shortened else row

    def photo(name: str) -> int:
        address = unquote(name).rpartition("?d=")[2]
        if uploaded := _UPLOADED.fullmatch(address):
            return shortened.get(("uploaded", _as_uploaded(uploaded[1])), NOWHERE)
        for parts in (_parts(name), _parts(address)):
            endings = [parts[start:] for start in range(len(parts)) if parts[start:] in whole]
            if endings or parts in shortened:
                return whole[endings[0]] if endings else shortened[parts]
        return NOWHERE

    places = pd.Series([photo(name) if name else NOWHERE for name in names], dtype=int)
    # Two names of one photo, such as a/1.png and b/1.png, cannot both be right.
    has_rival = pd.Series(names.to_numpy()).groupby(places).transform("nunique") > 1
    return places.mask(has_rival, NOWHERE).to_numpy(copy=True)


def _parts(path: str) -> tuple[str, ...]:
    return tuple(_tables.folded(path, keeps_case=True).replace("\\", "/").split("/"))


def _as_uploaded(name: str) -> str:
    """Label Studio turns spaces into underscores, and drops most signs."""
    return re.sub(r"[^-\w.]", "", _tables.folded(name, keeps_case=True).replace(" ", "_"))
