"""A project's rows: reading them from a file, a folder or a DataFrame, and knowing each by id."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from keras_sae import _tables
from keras_sae._embedding import Embedder
from keras_sae._prediction import Table
from keras_sae._utils.arguments import FilePath
from keras_sae._utils.warnings import option, warn
from keras_sae.labeling import _answers
from keras_sae.labeling._settings import Settings
from keras_sae.labeling._sheets import comparing, keys

GivenRows: TypeAlias = Table | FilePath

PHOTO_TARGET = "label"
ID_OF_INDEX = "row_id"  # if the index has no name
_MOST_NAMED = 12  # columns or ids, in a message
_TYPO_SIMILARITY = 0.8  # a rule of thumb: a name this much like a column's is a slip
ROWS_TO_FIND_PHOTOS = 1000
_EXACT_INTEGER = r"0|-?[1-9]\d{0,17}"


@dataclass(frozen=True)
class Source:
    """Where rows came from. It is stored under these names.

    Attributes:
        names: The columns, with the targets.
        description: Such as " of the sheet May, from row 3".
    """

    name: str
    kind: Literal["text", "parquet", "photos", "frame"]
    names: list[str]
    folder: str = ""
    delimiter: str | None = None
    header: bool = True
    description: str = ""


@dataclass(frozen=True)
class Rows:
    """The cells, without the targets, and each row's number in the project's log."""

    cells: pd.DataFrame
    numbers: np.ndarray
    source: Source

    def __len__(self) -> int:
        return len(self.cells)

    @property
    def are_photos(self) -> bool:
        return self.source.kind == "photos"

    @property
    def table(self) -> _tables.FileTable:
        return _tables.FileTable(
            self.cells, _tables.Origin(self.source.folder, self.source.delimiter)
        )

    @cached_property
    def keyed(self) -> keys.Keyed:
        """As a sheet shows them."""
        cells = self.cells.drop(columns=keys.COLUMN, errors="ignore")
        folder = self.source.folder if self.are_photos else None
        return keys.Keyed(cells, folder, is_parquet=self.source.kind == "parquet")

    @cached_property
    def id_texts(self) -> pd.Index:
        return self.cells.index.astype(str).astype(object)

    def positions(self, numbers: pd.Series) -> np.ndarray:
        """-1 for a row whose adding was undone."""
        return pd.Index(self.numbers).get_indexer(numbers)


class Batch(NamedTuple):
    """Rows that were just read, and their targets' cells."""

    cells: pd.DataFrame
    labels: pd.DataFrame
    source: Source

    def take(self, rows: np.ndarray) -> "Batch":
        return self._replace(cells=self.cells.iloc[rows], labels=self.labels.iloc[rows])


def is_folder(rows: GivenRows) -> bool:
    return isinstance(rows, str | os.PathLike) and Path(rows).is_dir()


def settings_for(
    rows: GivenRows,
    target: str | Sequence[str] | None,
    id_column: str | None,
    seed: int,
    given: dict[str, Any],
) -> Settings:
    """`given` are the other settings. A DataFrame shows some by its index and its types."""
    if not (target or is_folder(rows)):
        raise ValueError(f"Say which column holds the labels: {option('target', 'COLUMN')}")
    names = [target] if isinstance(target, str) else target or [PHOTO_TARGET]
    targets = list(dict.fromkeys(str(name).strip() for name in names))
    shown: dict[str, Any] = {}
    if is_folder(rows) and len(targets) == 1:
        shown["task"] = "classification"
    if isinstance(rows, pd.DataFrame):
        categories = [str(name) for name in rows.select_dtypes("category")]
        features = [name for name in categories if name not in (*targets, id_column)]
        shown["column_types"] = dict.fromkeys(features, "category")
        if _answers.are_tags(rows[[name for name in targets if name in rows]]):
            shown["task"] = "multilabel"
    return Settings(targets, id_column or id_in_index(rows), seed=int(seed), **shown).changed(given)


def read(
    rows: GivenRows,
    settings: Settings,
    layout: _tables.Layout,
    opens_photos: bool,
    needs_targets: bool = False,
) -> Batch:
    """`opens_photos` leaves out those that cannot be read. Absent targets are added as blank."""
    if not isinstance(rows, str | os.PathLike):
        table = _of_frame(rows, settings.id)
        source = Source("the table", "frame", [])
    elif Path(rows).is_dir():
        table = _of_folder(Path(rows), settings, opens_photos)
        source = Source(Path(rows).name, "photos", [], os.fspath(rows))
    else:
        table, source = _of_file(Path(rows), settings, layout)
    if settings.id and not _tables.absent([settings.id], table.columns.tolist()):
        (position,) = _tables.positions([settings.id], table.columns)
        table = table.rename(columns={table.columns[position]: settings.id})
    if not needs_targets:
        table = _with_absent_targets(table, settings.targets)
    _check_columns(table, settings, source.header)
    source = replace(source, names=table.columns.tolist())
    batch = Batch(table.drop(columns=settings.targets), table[settings.targets], source)
    if settings.id:
        _check_ids(batch.cells, settings.id)
    return batch


def id_in_index(rows: GivenRows) -> str | None:
    """The name for a DataFrame's index, if that is more than a count of its rows."""
    if not isinstance(rows, pd.DataFrame | pd.Series):
        return None
    if rows.index.name is None and rows.index.equals(pd.RangeIndex(len(rows))):
        return None
    if rows.index.nlevels > 1 or rows.index.has_duplicates:
        raise ValueError(
            f"The index does not tell the rows apart. Reset it, or name a column in {option('id')}."
        )
    return str(rows.index.name or ID_OF_INDEX)


def id_text(name: object) -> str:
    return keys.without_midnight(_tables.as_text(name).strip())


def ids_of(batch: Batch, settings: Settings, first_number: int) -> np.ndarray:
    """As text. With no id column, photos go by their paths, and other rows by their numbers."""
    if batch.source.kind == "photos":
        return batch.cells["path"].to_numpy(object)
    if not settings.id:
        return np.arange(first_number, first_number + len(batch.cells)).astype(str).astype(object)
    cells = _tables.Cells(batch.cells[settings.id], ())
    if (cells.codes < 0).any():
        raise ValueError(f"{cells.at(int(cells.codes.argmin()))}, but each row needs an id.")
    return cells.by_row(_id_texts(cells).to_numpy(object), "")


def to_store(batch: Batch, first: Source | None) -> Batch:
    """With cells that Parquet holds, and paths of photos that start where the `first` rows' do."""
    cells = batch.cells.copy(deep=False)
    for name, values in cells.items():
        if values.dtype == object or isinstance(values.dtype, pd.CategoricalDtype):
            cells[name] = _as_texts(values)
    head = cells[:ROWS_TO_FIND_PHOTOS]
    photo_columns = [name for name in cells if _tables.names_photos(head[[name]])]
    folder = os.path.abspath(batch.source.folder) if photo_columns else ""
    if first and folder not in ("", first.folder):
        start = Path(os.path.relpath(folder, first.folder or None))
        for name in photo_columns:
            cells[name] = cells[name].map(lambda path: _moved(path, start), na_action="ignore")
    return batch._replace(cells=cells, source=replace(batch.source, folder=folder))


def joined(
    tables: list[pd.DataFrame], numbers: np.ndarray, source: Source, id_column: str | None
) -> Rows:
    """The stored rows, with their ids as the index: whole numbers if all are, and else text."""
    cells = _concatenated(tables)
    if source.kind == "photos":
        index = pd.Index(cells["path"], name="file")
    elif id_column:
        texts = _id_texts(_tables.Cells(cells[id_column], ()))
        are_whole = texts.str.fullmatch(_EXACT_INTEGER).all()
        index = pd.Index(texts.astype(int) if are_whole else texts, name=id_column)
    else:
        index = pd.Index(numbers, name="row")
    return Rows(cells.set_axis(index), numbers, source)


def known_places(batch: Batch, rows: Rows, settings: Settings) -> np.ndarray:
    """For each row of a later batch its position among `rows`, or -1 if it is new."""
    if rows.are_photos != (batch.source.kind == "photos"):
        raise ValueError("A project holds either a table or folders of photos, but not both.")
    if not (settings.id or rows.are_photos):
        batch_hashes = list(keys.Keyed(batch.cells).content_hashes())
        return comparing.one_each(batch_hashes, keys.Keyed(rows.cells).content_hashes())
    places = rows.id_texts.get_indexer(ids_of(batch, settings, 0))
    if settings.id and (places >= 0).any():
        given = batch.cells[places >= 0].drop(columns=settings.id)
        _require_same_rows(given, rows.cells.iloc[places[places >= 0]], batch.source.name)
    return places


def require_cells_of(cells: pd.DataFrame, numbers: np.ndarray, rows: Rows) -> None:
    """Cells that come with ids must be those of the rows that the ids name."""
    cells = cells.rename(columns=str)
    given = cells[[name for name in cells if name in rows.cells]]
    known = rows.cells.iloc[rows.positions(pd.Series(numbers))]
    if given.empty:
        return
    is_alike = comparing.are_recognised(given, known, rows.cells)
    if not is_alike.all():
        raise ValueError(
            f"The cells of {(~is_alike).sum():,} row(s) are not the project's for their ids, "
            f"such as {known.index[~is_alike][0]}. Has the index been reset? If the ids are right, "
            "leave those cells out."
        )


def with_columns_of(batch: Batch, rows: Rows) -> Batch:
    """In the project's order, and under its names."""
    names = rows.cells.columns.tolist()
    if absent := _tables.absent(names, batch.cells.columns.tolist()):
        raise ValueError(f"The new rows lack the project's column {absent[0]!r}.")
    cells = batch.cells.iloc[:, _tables.positions(names, batch.cells.columns)]
    if others := [repr(name) for name in batch.cells if name not in cells]:
        warn(f"Columns that the project lacks are left out: {_tables.listed(others, _MOST_NAMED)}.")
    return batch._replace(cells=cells.set_axis(names, axis=1))


def _id_texts(cells: _tables.Cells) -> pd.Series:
    has_times = cells.text.str.endswith("00:00:00").any()  # most ids are spared the slow way
    return cells.text.map(keys.without_midnight) if has_times else cells.text


def _require_same_rows(given: pd.DataFrame, known: pd.DataFrame, name: str) -> None:
    is_alike = comparing.are_recognised(given, known, known)
    if is_alike.mean() <= 0.5:
        raise ValueError(
            f"The rows of {name} are unlike the project's with the same ids, such as "
            f"{known.index[~is_alike][0]}. If each export numbers them afresh, make them unique."
        )
    is_edited = ~comparing.agreements(given, known).all(1)
    if is_edited.any():
        ids = _tables.listed(known.index[is_edited].astype(str).tolist(), _MOST_NAMED)
        warn(f"{is_edited.sum():,} known row(s) differ in {name}, and stay as they were: {ids}.")


def _concatenated(tables: list[pd.DataFrame]) -> pd.DataFrame:
    """A column that is text in one table, and typed in another, becomes text."""
    for name in tables[0]:
        kinds = {table[name].dtype.kind for table in tables}
        if len(kinds) > 1 and not kinds <= set("iuf"):
            columns = _as_alike_texts([table[name] for table in tables])
            tables = [
                table.assign(**{name: own}) for table, own in zip(tables, columns, strict=True)
            ]
    return pd.concat(tables, ignore_index=True)


def _as_alike_texts(columns: list[pd.Series]) -> list[pd.Series]:
    """Typed fractions take the decimal mark of the others."""
    texts = [_as_texts(values) for values in columns]
    are_typed = [values.dtype.kind == "f" for values in columns]
    written = pd.concat(
        [own for own, is_typed in zip(texts, are_typed, strict=True) if not is_typed]
    )
    if _tables.Cells(written).numbers.marks_shown() != [","]:
        return texts
    return [
        own.str.replace(".", ",") if is_typed else own
        for own, is_typed in zip(texts, are_typed, strict=True)
    ]


def _as_texts(values: pd.Series) -> pd.Series:
    return values.astype(object).map(_tables.as_text, na_action="ignore").astype("str")


def _moved(path: str, start: Path) -> str:
    return Path(os.path.normpath(start / path.strip())).as_posix() if path.strip() else path


def _of_frame(rows: Table, id_column: str | None) -> pd.DataFrame:
    table = _tables.as_table(rows, least_rows=1).rename(columns=str)
    if table.columns.has_duplicates:
        raise ValueError(f"Two columns are named {table.columns[table.columns.duplicated()][0]!r}.")
    if id_column and id_column not in table and (id_in_index(rows) or ID_OF_INDEX) == id_column:
        table = table.reset_index(names=id_column)
    return table


def _of_folder(folder: Path, settings: Settings, opens_photos: bool) -> pd.DataFrame:
    if settings.id:
        raise ValueError(f"A folder needs no {option('id')}: a photo is known by its content.")
    embedder = None
    if opens_photos:
        embedder = Embedder.find("image", next(iter(settings.encoders.get("image", [])), None))
    table = _tables.photos(folder, embedder)
    if len(settings.targets) == 1:
        return table.rename(columns={"label": settings.targets[0]})
    if (table["label"] != "").any():
        warn("With several targets, the subfolders' names are no labels.")
    return table.drop(columns="label")


def _of_file(path: Path, settings: Settings, layout: _tables.Layout) -> tuple[pd.DataFrame, Source]:
    as_typed = [*settings.column_types, *filter(None, [settings.id])]
    table = _tables.read_whole(path, layout, settings.targets, as_typed)
    description = f" of the sheet {layout.sheet}" if layout.sheet else ""
    if layout.skip_rows:
        description += f", from {table.index.name} {layout.skip_rows + 1}"
    if not layout.header:
        description += f", with no header ({option('header', True)} overrules that)"
    source = Source(
        name=path.name,
        kind="parquet" if _tables.is_parquet(path) else "text",
        names=[],
        folder=str(path.parent),
        delimiter=layout.delimiter or "",
        header=bool(layout.header),
        description=description,
    )
    return table, source


def _with_absent_targets(table: pd.DataFrame, targets: list[str]) -> pd.DataFrame:
    """Before the first labels there may be no such column yet, unless its name is mistyped."""
    others = [name for name in table if name not in targets]
    for target in targets:
        same_initial = [name for name in others if name[:1].lower() == target[:1].lower()]
        is_mistyped = get_close_matches(target, same_initial, cutoff=_TYPO_SIMILARITY)
        if target not in table and not is_mistyped:
            table = table.assign(**{target: ""})
    return table


def _check_columns(table: pd.DataFrame, settings: Settings, has_header: bool) -> None:
    names = table.columns.tolist()
    wanted = [*settings.targets, *settings.column_types, *filter(None, [settings.id])]
    if absent := _tables.absent(wanted, names):
        raise ValueError(
            f"The table has no column {absent[0]!r}. {hint(absent[0], names, has_header)}"
        )
    if len(names) == len(settings.targets):
        raise ValueError(f"The table has no column but the target. Check {option('delimiter')}.")


def hint(absent: str, names: list[str], has_header: bool) -> str:
    """What may be wrong, when a column is not found."""
    if not has_header:
        return (
            f"With no header, the columns are 1 to {len(names)}. If it has one, say "
            f"{option('header', True)}."
        )
    if near := get_close_matches(absent, names):
        return f"Did you mean {near[0]!r}?"
    shown = _tables.listed([repr(name) for name in names], _MOST_NAMED)
    return (
        f"Its columns are {shown}. If those are not its names, say {option('skip_rows')}, "
        f"{option('delimiter')} or {option('header', False)}."
    )


def _check_ids(cells: pd.DataFrame, name: str) -> None:
    """Copies of a row may share their id."""
    codes = _tables.Cells(cells[name], ()).codes
    is_repeated = pd.Series(codes).duplicated(keep=False).to_numpy() & (codes >= 0)
    rows = cells[is_repeated].astype(str).drop_duplicates()
    clashes = rows[name].str.strip().duplicated() & (keys.plain(rows[name]) != "")
    if clashes.any():
        raise ValueError(
            f"{_tables.Cells(rows[name]).at(int(clashes.argmax()))}, as an earlier row has. "
            f"{option('id')} takes a column that tells the rows apart."
        )
