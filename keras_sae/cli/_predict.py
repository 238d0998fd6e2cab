"""`keras-sae predict`."""

import contextlib
import csv
import re
import sys
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO

import pandas as pd

from keras_sae._files import whole_or_absent
from keras_sae.cli import _reading
from keras_sae.estimators import SAEClassifier, SAERegressor, _columns
from keras_sae.estimators._base import open_model
from keras_sae.estimators._notation import Notation
from keras_sae.estimators._table_model import read_record

_FORMULA = re.compile(r"\s*(?![+-][\d.,]*(e[+-]?\d+)?$)[=+\-@]|[\t\r]", re.I)


def run(options: Namespace, layout: _reading.Layout) -> None:
    out = options.out
    if out and (not out.parent.is_dir() or out.is_dir()):
        raise ValueError(f"--out must be a file in an existing folder: {out}")
    if out and out.exists() and any(map(out.samefile, (options.data, options.model))):
        raise ValueError(f"--out would overwrite {out}, which this command reads.")
    model = open_model(options.model)
    record = read_record(model)
    kind = SAEClassifier if record["estimator"] == "SAEClassifier" else SAERegressor
    estimator = kind._around(model)
    source = record.get("file", {})
    with _output(out) as file:
        writer = csv.writer(file, lineterminator="\n")
        for count, (table, x) in enumerate(_tables(options, layout, estimator, source)):
            columns = [(name, _as_typed(table[name])) for name in options.keep]
            columns += _results(estimator, x, source.get("targets"), options.codes)
            if not count:
                writer.writerow(_as_text(name) for name, _ in columns)
            writer.writerows(zip(*(cells for _, cells in columns), strict=True))


def _tables(
    options: Namespace, layout: _reading.Layout, estimator: Any, source: dict[str, Any]
) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
    """Each chunk as it was read, and as the estimator takes it."""
    names = list(estimator.columns_)
    kinds = {name: kind for name, kind in estimator.columns_.items() if kind != "ignore"}
    has_names = hasattr(estimator, "feature_names_in_")
    writing = estimator._preparation.writing
    missing = (*_columns.MISSING, *writing["missing"], *options.missing)
    notation = Notation(options.decimal, options.date_order)
    expected = list(kinds) if has_names and source.get("header", True) else ["1"]
    for table in _reading.chunks(options.data, layout, expected, source.get("targets", [])):
        if not (layout.header and has_names):
            table = _by_position(table, names, source)
        if absent := [name for name in (*kinds, *options.keep) if name not in table]:
            more = f", and {len(absent) - 1} more" * (len(absent) > 1)
            raise ValueError(f"The table lacks the column {absent[0]!r}{more}.")
        # A file like the training file is written in its notation, unless it shows another.
        like = writing["notation"] if layout.delimiter == source.get("delimiter") else {}
        x = _columns.converted(table[list(kinds)], kinds, notation, missing, Notation(**like))
        x = x if has_names else x.reindex(columns=names).set_axis(range(len(names)), axis=1)
        yield table, x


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


def _results(
    estimator: Any, x: pd.DataFrame, targets: list[str] | None, codes: bool
) -> list[tuple[str, list[str]]]:
    out = estimator._run(x, "prediction", *["codes"] * codes, least_rows=0)
    values = out["prediction"]
    if isinstance(estimator, SAEClassifier):
        labels = [str(label) for label in estimator.classes_]
        written = list(map(_as_text, labels))
        columns = [("prediction", [written[index] for index in values.argmax(1)])]
        numbers = [(f"probability_{label}", values[:, i], 6) for i, label in enumerate(labels)]
    else:
        values, columns = values + estimator._target["center"], []
        names = [f"prediction_{name}" for name in targets or range(values.shape[1])]
        names = ["prediction"] if len(names) == 1 else names
        numbers = [(name, values[:, i], 12) for i, name in enumerate(names)]
    numbers += [(f"code_{i}", code, 6) for i, code in enumerate(out["codes"].T if codes else [])]
    return columns + [
        (name, [f"{v:.{digits}g}" for v in c.tolist()]) for name, c, digits in numbers
    ]


def _as_typed(cells: pd.Series) -> list[str]:
    return ["" if pd.isna(cell) else _as_text(str(cell)) for cell in cells]


def _as_text(cell: str) -> str:
    """An apostrophe keeps a spreadsheet from running a cell as a formula."""
    return f"'{cell}" if _FORMULA.match(cell) else cell


@contextlib.contextmanager
def _output(path: Path | None) -> Iterator[TextIO]:
    if path is None:
        yield sys.stdout
        return
    with whole_or_absent(path) as partial, partial.open("w", encoding="utf-8", newline="") as file:
        yield file
