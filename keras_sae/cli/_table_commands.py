"""The arguments of `keras-sae fit` and `keras-sae predict`."""

import argparse
import codecs
from pathlib import Path
from typing import Any

from keras_sae.cli import _fit, _predict
from keras_sae.cli._reading import Layout
from keras_sae.estimators._columns import KINDS

_DATA = "a CSV, TSV or Parquet file"


def add_to(commands: Any) -> None:
    fit = commands.add_parser("fit", help="train on a table whose target column is mostly empty")
    add = fit.add_argument
    add("data", type=Path, help=_DATA)
    add(
        "--target",
        action="append",
        required=True,
        metavar="COLUMN",
        help="its name, or with no header its number from 1; repeat it to regress on several",
    )
    add("--out", type=Path, required=True, metavar="MODEL.keras", help="the model to write")
    add("--seed", type=_count, default=0, metavar="N", help="seeds everything (default: 0)")
    add("--task", choices=("classification", "regression"), help="inferred if left out")
    add(
        "--column",
        action="append",
        type=_column,
        default=[],
        metavar="NAME=KIND",
        help=f"read a column as one of {', '.join(KINDS)}; repeatable",
    )
    add(
        "--unlabeled",
        action="append",
        metavar="MARK",
        help="only this mark, and an empty cell, mean no label; repeatable",
    )
    add(
        "--search",
        type=_count,
        nargs="?",
        const=10,
        default=0,
        metavar="TRIALS",
        help="first search the network's settings (10 trials if no number follows)",
    )
    _add_reading(fit)
    fit.set_defaults(run=lambda options: _fit.run(options, _layout(options)))

    predict = commands.add_parser("predict", help="write a model's predictions for a table as CSV")
    add = predict.add_argument
    add("model", type=Path, help="what `fit`, or an estimator's `save`, wrote")
    add("data", type=Path, help=_DATA)
    add("--out", type=Path, metavar="FILE", help="write here, not to standard output")
    add("--codes", action="store_true", help="add each row's code")
    add("--keep", action="append", default=[], metavar="COLUMN", help="copy it; repeatable")
    _add_reading(predict)
    predict.set_defaults(run=lambda options: _predict.run(options, _layout(options)))


def _add_reading(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("how the file is written, where that is unclear").add_argument
    add("--encoding", type=_encoding, default="utf-8", help="default: utf-8")
    add("--delimiter", type=_delimiter, help="one character, or 'tab'")
    add("--skip-rows", type=_count, metavar="N", help="the number of lines above the table")
    add("--header", action=argparse.BooleanOptionalAction, help="whether the first row has names")
    add("--decimal", choices=(".", ","), metavar="MARK", help="the decimal mark: . or ,")
    add("--date-order", choices=("dmy", "mdy"), help="how to read 01/02/2024")
    add(
        "--missing",
        action="append",
        default=[],
        metavar="MARK",
        help="one more mark of a missing value; repeatable",
    )


def _layout(options: argparse.Namespace) -> Layout:
    return Layout(options.encoding, options.delimiter, options.skip_rows, options.header)


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) >= 2**31:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 0 to {2**31 - 1}")
    return int(text)


def _column(text: str) -> tuple[str, str]:
    name, _, kind = text.rpartition("=")
    if not name or kind not in KINDS:
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME= and one of {', '.join(KINDS)}")
    return name.strip(), kind


def _delimiter(text: str) -> str:
    text = "\t" if text in ("tab", r"\t") else text
    if len(text) != 1 or text in '"\r\n':
        raise argparse.ArgumentTypeError(f"{text!r} cannot divide cells")
    return text


def _encoding(name: str) -> str:
    try:
        return codecs.lookup(name).name
    except LookupError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
