"""Predicting for a project's rows, or for a file of any length, a chunk at a time."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from keras_sae import _tables
from keras_sae._prediction import Classifier, Predictor, TargetPredictor
from keras_sae._prediction.provenance import Provenance
from keras_sae._tables import FileTable, Origin
from keras_sae._utils.warnings import option, silenced, warn
from keras_sae.labeling import _photos, _unfamiliar
from keras_sae.labeling._accepting import Bar
from keras_sae.labeling._decisions import Decisions, OwnLabels, Wanted
from keras_sae.labeling._rows import Rows
from keras_sae.labeling._sheets import keys
from keras_sae.labeling._state import State

_PHOTOS_AT_ONCE = 2048  # a bound on memory
_MOST_NAMED = 12  # columns, in a message


class Chunk(NamedTuple):
    """Some rows: their columns to copy into the output, and those that the model takes."""

    copied: pd.DataFrame
    x: FileTable


class InProject(NamedTuple):
    """What a project adds to its model's predictions.

    Attributes:
        bar: As in `Decisions`.
        new_rows: The ids of those that came after the first ones.
        similar_labeled: From some ids to the labeled rows that are most like each, as text.
    """

    bar: Bar | None
    new_rows: pd.Index
    similar_labeled: Callable[[pd.Index], list[str]]


class Predictions:
    """They are made as they are taken, once. `own` is that of `Decisions`."""

    def __init__(
        self,
        model: Predictor,
        chunks: Iterable[Chunk],
        wanted: Wanted,
        own: OwnLabels | None = None,
        project: InProject | None = None,
    ) -> None:
        self._model = model
        self._chunks = chunks
        self._wanted = wanted
        self._project = project
        self._decisions = Decisions(model, wanted, own, project.bar if project else None)
        self._unfamiliar = _unfamiliar.Tally()
        self._latest = Chunk(pd.DataFrame(), FileTable(pd.DataFrame(), Origin()))

    def frame(self) -> pd.DataFrame:
        frame = pd.concat(self._results())
        if acceptance := self._decisions.acceptance:
            frame.attrs["acceptance"] = acceptance.by_class()
        return frame

    def write(
        self, out: Path | None, verbatim: bool, sort_into: Path | None, data: Path | None
    ) -> str:
        """Return some lines on what was accepted. `data` is where the photos to sort lie."""
        if sort_into and self._model.task == "regression":
            raise ValueError(f"{option('sort_into')} is for classes, and not for a regression.")
        with (
            _photos.sorting(sort_into, data, self._model) as sorter,
            _tables.writer(out, verbatim) as write,
        ):
            for results in self._results():
                copied, x = self._latest
                rows = x.cells.index.get_indexer(results.index)
                clashes = {name: f"{name}_input" for name in copied if name in results}
                write(copied.iloc[rows].rename(columns=clashes), results)
                if sorter:
                    sorter.copy(x.take(rows), results)
        acceptance = self._decisions.acceptance
        return acceptance.summary() if acceptance else ""

    def _results(self) -> Iterator[pd.DataFrame]:
        model = self._model
        wanted = self._wanted
        frames = model.predict_frames(
            self._inputs(),
            codes=wanted.codes,
            unfamiliarity=wanted.unfamiliarity,
            is_unfamiliar=True,
        )
        for predicted in frames:
            x = self._latest.x
            x = x.take(x.cells.index.get_indexer(predicted.index))
            is_unfamiliar = predicted.pop("is_unfamiliar").to_numpy()
            self._count_unfamiliar(x, is_unfamiliar)
            results = self._decisions.made(predicted, is_unfamiliar)
            yield self._with_explanations(results, x) if wanted.explain else results
        called = "new rows" if self._project else "rows"
        if summary := self._unfamiliar.summary(_unfamiliar.space_for(model), called):
            warn(summary)

    def _count_unfamiliar(self, x: FileTable, is_unfamiliar: np.ndarray) -> None:
        is_new = ~self._decisions.are_own(x.cells.index)
        if self._project:
            is_new &= self._project.new_rows.get_indexer(x.cells.index) >= 0
        self._unfamiliar.add(x, is_unfamiliar, is_new)

    def _with_explanations(self, results: pd.DataFrame, x: FileTable) -> pd.DataFrame:
        """A row that keeps its label needs none."""
        is_open = ~self._decisions.are_own(results.index)
        by_class: dict[object, np.ndarray] = {None: is_open}
        if self._decisions.positive is not None:  # then it need not be the likeliest
            names = results["prediction"]
            by_class = {name: is_open & (names == name) for name in names[is_open].unique()}
        texts = np.full(len(results), "", object)
        for name, is_among in by_class.items():
            if is_among.any():
                with silenced():  # all there is on these rows is said once
                    explained = self._model.explain(x.take(np.flatnonzero(is_among)), of=name)
                texts[is_among] = self._as_texts(explained)
        columns = {"explanation": texts}
        if self._project:
            columns["similar_labeled"] = np.full(len(results), "", object)
            similar = self._project.similar_labeled(results.index[is_open])
            columns["similar_labeled"][is_open] = similar
        return pd.concat([results, pd.DataFrame(columns, results.index, dtype="str")], axis=1)

    def _as_texts(self, explained: pd.DataFrame) -> pd.Series:
        """Among several tags or targets, each names the one that it is about."""
        model = self._model
        has_several = isinstance(model, TargetPredictor) and len(model.target_names_) > 1
        if not (has_several or model.task == "multilabel"):
            return explained["explanation"]
        return "for " + explained["explained"].astype("str") + ": " + explained["explanation"]

    def _inputs(self) -> Iterator[FileTable]:
        """It remembers the latest chunk, whose results come next."""
        for chunk in self._chunks:
            self._latest = chunk
            yield chunk.x


def used_kinds(model: Predictor) -> dict[str, str]:
    return {name: kind for name, kind in model.columns_.items() if kind != "ignore"}


def inputs(model: Predictor, rows: Rows) -> FileTable:
    """With their columns named as the model takes them."""
    table = rows.table
    if rows.are_photos:
        return _of_paths(model, table)
    if hasattr(model, "feature_names_in_"):
        return table
    cells = table.cells.drop(columns=keys.COLUMN, errors="ignore")
    return replace(table, cells=cells.set_axis(range(cells.shape[1]), axis=1))


def own_labels(model: Predictor, state: State) -> OwnLabels:
    return OwnLabels(_as_predictions(model, state), state.rows.cells.index[state.is_bulk])


def _as_predictions(model: Predictor, state: State) -> pd.DataFrame:
    if state.y is None:
        return pd.DataFrame()
    known, values, classes = model.read_labels(state.y, state.rows.table.origin)
    index = state.rows.cells.index[known]
    if not isinstance(model, Classifier):
        return pd.DataFrame(values, index)
    if state.task == "multilabel":
        return pd.DataFrame(_joined_tags(state.y[known]), index, dtype="str")
    labels = pd.DataFrame(classes[values], index)
    are_numbers = model.classes_.dtype.kind in "biuf" and len(classes) == len(model.classes_)
    return labels.astype(model.classes_.dtype if are_numbers else "str")


def chunk_of_rows(model: Predictor, rows: Rows, keep: list[str]) -> Chunk:
    """With the rows' ids before the columns to keep."""
    cells = rows.cells
    _require(keep, cells, guessed_skip=None)
    ids = (
        cells["path"] if rows.are_photos else cells.index.to_series(name=cells.index.name or "row")
    )
    kept = cells.iloc[:, _tables.positions(keep, cells.columns)]
    return Chunk(
        pd.concat([ids, kept.drop(columns=ids.name, errors="ignore")], axis=1), inputs(model, rows)
    )


def chunks_of_photos(model: Predictor, folder: Path) -> Iterator[Chunk]:
    table = _tables.photos(folder)
    for start in range(0, len(table), _PHOTOS_AT_ONCE):
        paths = table.iloc[start : start + _PHOTOS_AT_ONCE][["path"]]
        x = _of_paths(model, FileTable(paths, Origin(str(folder))))
        is_read = model.prepare(x).any(1)  # a broken image is named, and has no vector
        yield Chunk(paths[is_read], x.take(np.flatnonzero(is_read)))


def chunks_of_file(
    model: Predictor,
    path: Path,
    folder: Path,
    layout: _tables.Layout,
    keep: list[str],
    targets: list[str],
) -> Iterator[Chunk]:
    """`folder` is where the paths of photos start, and `targets` are no inputs."""
    names = list(model.columns_)
    used = list(used_kinds(model))
    required = [name for name in used if name not in model.optional_columns_]
    provenance = model.provenance_
    has_names = hasattr(model, "feature_names_in_")
    expected = used if has_names and provenance.header else ["1"]
    guesses_skip = layout.skip_rows is None
    for table in _tables.chunks(path, layout, expected, provenance.targets):
        if not has_names:
            table = table.drop(columns=targets, errors="ignore")
        if not (layout.header and has_names):
            table = _named_by_position(table, names, provenance)
        _require([*required, *keep], table, layout.skip_rows if guesses_skip else None)
        copied = table.iloc[:, _tables.positions(keep, table.columns)]
        if not has_names:
            table = table[names].set_axis(range(len(names)), axis=1)
        yield Chunk(copied, FileTable(table, Origin(str(folder), layout.delimiter or "")))


def _of_paths(model: Predictor, photos: FileTable) -> FileTable:
    used = used_kinds(model)
    if list(used.values()) != ["image"]:
        names = _tables.listed(list(used), _MOST_NAMED)
        folder = photos.origin.folder
        raise ValueError(f"{folder} is a folder, but this model takes a table of {names}.")
    return replace(photos, cells=photos.cells[["path"]].set_axis(list(used), axis=1))


def _joined_tags(y: pd.Series | pd.DataFrame) -> list[str]:
    rows = y if isinstance(y, pd.Series) else [y.columns[row > 0] for row in y.to_numpy()]
    return ["; ".join(map(str, tags)) for tags in rows]


def _require(names: list[str], table: pd.DataFrame, guessed_skip: int | None) -> None:
    absent = _tables.absent(names, table.columns.tolist())
    if not absent:
        return
    more = f", and {len(absent) - 1} more" if len(absent) > 1 else ""
    message = f"The table lacks the column {absent[0]!r}{more}."
    if guessed_skip:
        message += (
            f" It seemed to start in {table.index.name} {guessed_skip + 1}; {option('skip_rows')} "
            "overrules that. In CSV, a cell with a comma needs quotes."
        )
    raise ValueError(message)


def _named_by_position(
    table: pd.DataFrame, names: list[str], provenance: Provenance
) -> pd.DataFrame:
    """Its width tells whether the table has the target's column too."""
    width = table.shape[1]
    with_targets = provenance.names or names
    if width == len(with_targets) + 1 and (table.iloc[:, -1] == "").all():
        return table.iloc[:, :-1].set_axis(with_targets, axis=1)  # a delimiter ends each row
    for candidate in (names, with_targets):
        if len(candidate) == width:
            return table.set_axis(candidate, axis=1)
    raise ValueError(
        f"The table has {width} columns and no names to match them by, but the model has "
        f"{len(names)}, not counting its target. If the first row holds names, say "
        f"{option('header', True)}."
    )
