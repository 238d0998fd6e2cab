"""`keras-sae predict`."""

import sys
from argparse import Namespace
from collections import deque
from collections.abc import Iterator
from typing import Any

import pandas as pd

from keras_sae import _tables, estimators
from keras_sae.cli import _options


def run(options: Namespace) -> None:
    _options.check_output("--out", options.out, options.data, options.model)
    estimator = estimators.load(options.model)
    # Flags that `fit` was given describe its file. What holds for this one too is in the model.
    last_year = {k: v for k, v in (estimator.reading or {}).items() if k == "last_year"}
    reading = last_year | (_options.reading(options) or {})
    estimator.set_params(reading=reading, encoders=_options.encoders(options), verbose=True)
    copied: deque[pd.DataFrame] = deque(maxlen=1)  # the kept columns of the latest chunk

    def frames() -> Iterator[pd.DataFrame]:
        for kept, x in (_photos if options.data.is_dir() else _chunks)(options, estimator):
            copied.append(kept)
            yield x

    with (
        _options.printing_notes(sys.stderr),
        _tables.writer(options.out, options.verbatim) as write,
    ):
        wanted = {"codes": options.codes, "unfamiliarity": options.unfamiliarity}
        for results in estimator.predict_frames(frames(), **wanted):
            kept = copied[0].loc[results.index]
            names = {name: f"{name}_input" for name in kept if name in results}
            write(pd.concat([kept.rename(columns=names), results], axis=1))


def _photos(options: Namespace, estimator: Any) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
    used = {name: kind for name, kind in estimator.columns_.items() if kind != "ignore"}
    if list(used.values()) != ["image"]:
        raise ValueError(
            f"{options.data} is a folder, but this model takes a table of "
            f"{_tables.listed(list(used), 12)}."
        )
    table = _tables.photos(options.data)
    for start in range(0, len(table), 2048):
        chunk = table.iloc[start : start + 2048]
        x = chunk[["path"]].set_axis(list(used), axis=1)
        is_read = estimator.prepare(x).any(1)  # a broken image is named, and has no vector
        yield chunk.loc[is_read, ["path"]], x[is_read]


def _chunks(options: Namespace, estimator: Any) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
    """Each chunk's columns to keep, and the chunk as the estimator takes it."""
    names, source, layout = list(estimator.columns_), estimator.metadata_, _options.layout(options)
    used = [name for name, kind in estimator.columns_.items() if kind != "ignore"]
    has_names = hasattr(estimator, "feature_names_in_")
    expected = used if has_names and source.get("header", True) else ["1"]
    chunks = _tables.chunks(options.data, layout, expected, source.get("targets", []))
    for table in _tables.without_footer(chunks):
        if not (layout.header and has_names):
            table = _by_position(table, names, source)
        if absent := _tables.absent([*used, *options.keep], table.columns.tolist()):
            more = f", and {len(absent) - 1} more" * (len(absent) > 1)
            raise ValueError(f"The table lacks the column {absent[0]!r}{more}.")
        kept = table.iloc[:, _tables.positions(list(dict.fromkeys(options.keep)), table.columns)]
        yield kept, table if has_names else table[names].set_axis(range(len(names)), axis=1)


def _by_position(table: pd.DataFrame, names: list[str], source: dict[str, Any]) -> pd.DataFrame:
    width, whole = table.shape[1], source.get("names", names)
    if width == len(whole) + 1 and (table.iloc[:, -1] == "").all():  # a delimiter ends each row
        return table.iloc[:, :-1].set_axis(whole, axis=1)
    for candidate in (names, whole):
        if len(candidate) == width:
            return table.set_axis(candidate, axis=1)
    raise ValueError(
        f"The table has {width} columns and no names to match them by, but the model has "
        f"{len(names)}, not counting its target. If the first row holds names, say --header."
    )
