"""`keras-sae predict`."""

import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from keras_sae import _prediction, _tables
from keras_sae._prediction import Predictor
from keras_sae.cli import _options, _saved_model, _standard_input
from keras_sae.cli._decisions import Decisions
from keras_sae.cli._sorting import sorting

_PHOTOS_AT_ONCE = 2048  # a bound on memory


class _Chunk(NamedTuple):
    """Some rows: their columns to copy into the output, and those that the estimator takes."""

    copied: pd.DataFrame
    x: pd.DataFrame


class _Feed:
    """Hands chunks to the estimator, and remembers the latest, whose results come next."""

    def __init__(self, chunks: Iterable[_Chunk]) -> None:
        self._chunks = chunks
        self.latest = _Chunk(pd.DataFrame(), pd.DataFrame())

    def __iter__(self) -> Iterator[pd.DataFrame]:
        for chunk in self._chunks:
            self.latest = chunk
            yield chunk.x

    def copied_beside(self, results: pd.DataFrame) -> pd.DataFrame:
        copied = self.latest.copied.loc[results.index]
        return copied.rename(columns={name: f"{name}_input" for name in copied if name in results})


def run(options: Namespace) -> None:
    _options.check_output("--out", options.out, options.data, options.model, *options.labels)
    estimator = _prediction.load(options.model)
    _saved_model.set_flags(estimator, options)
    folder = options.data.parent  # where photos' paths start; for a pipe, the working folder
    with _standard_input.as_file(options.data) as path:
        options.data = path
        if path.is_dir():
            chunks = _chunks_of_photos(path, estimator)
        else:
            chunks = _chunks_of_file(options, estimator, folder)
        _predict(estimator, _Feed(chunks), options)


def _predict(estimator: Predictor, feed: _Feed, options: Namespace) -> None:
    with _options.printing_notes(sys.stderr):
        decisions = Decisions(estimator, options)
        with (
            sorting(options.sort_into, options.data, estimator) as sorter,
            _tables.writer(options.out, options.verbatim) as write,
        ):
            for predicted in estimator.predict_frames(
                feed, codes=options.codes, unfamiliarity=options.unfamiliarity
            ):
                results = decisions.made(predicted)
                write(feed.copied_beside(results), results)
                if sorter:
                    sorter.copy(feed.latest.x.loc[results.index], results)
    if summary := decisions.summary():
        print(summary, file=sys.stderr)


def _chunks_of_photos(folder: Path, estimator: Predictor) -> Iterator[_Chunk]:
    table = _tables.photos(folder)
    for start in range(0, len(table), _PHOTOS_AT_ONCE):
        paths = table.iloc[start : start + _PHOTOS_AT_ONCE][["path"]]
        x = _saved_model.inputs(estimator, paths)
        is_read = estimator.prepare(x).any(1)  # a broken image is named, and has no vector
        yield _Chunk(paths[is_read], x[is_read])


def _chunks_of_file(options: Namespace, estimator: Predictor, folder: Path) -> Iterator[_Chunk]:
    names = list(estimator.columns_)
    used = list(_saved_model.used_kinds(estimator))
    required = [name for name in used if name not in estimator.optional_columns_]
    keep = list(dict.fromkeys(options.keep))
    training_file = estimator.metadata_
    has_names = hasattr(estimator, "feature_names_in_")
    expected = used if has_names and training_file.get("header", True) else ["1"]
    layout = _options.layout(options)
    tables = _tables.chunks(options.data, layout, expected, training_file.get("targets", []))
    for table in tables:
        if options.target and not has_names:
            table = table.drop(columns=options.target, errors="ignore")
        if not (layout.header and has_names):
            table = _named_by_position(table, names, training_file)
        guessed_skip = layout.skip_rows if options.skip_rows is None else None
        _require([*required, *options.keep], table, guessed_skip)
        copied = table.iloc[:, _tables.positions(keep, table.columns)]
        if not has_names:
            table = table[names].set_axis(range(len(names)), axis=1)
        table.attrs["folder"] = str(folder)
        yield _Chunk(copied, table)


def _require(names: list[str], table: pd.DataFrame, guessed_skip: int | None) -> None:
    absent = _tables.absent(names, table.columns.tolist())
    if not absent:
        return
    more = f", and {len(absent) - 1} more" if len(absent) > 1 else ""
    message = f"The table lacks the column {absent[0]!r}{more}."
    if guessed_skip:
        message += (
            f" It seemed to start in {table.index.name} {guessed_skip + 1}; --skip-rows "
            "overrules that. In CSV, a cell with a comma needs quotes."
        )
    raise ValueError(message)


def _named_by_position(
    table: pd.DataFrame, names: list[str], training_file: Mapping[str, Any]
) -> pd.DataFrame:
    """Its width tells whether the table has the target's column too."""
    width = table.shape[1]
    with_targets = training_file.get("names", names)
    if width == len(with_targets) + 1 and (table.iloc[:, -1] == "").all():
        return table.iloc[:, :-1].set_axis(with_targets, axis=1)  # a delimiter ends each row
    for candidate in (names, with_targets):
        if len(candidate) == width:
            return table.set_axis(candidate, axis=1)
    raise ValueError(
        f"The table has {width} columns and no names to match them by, but the model has "
        f"{len(names)}, not counting its target. If the first row holds names, say --header."
    )
