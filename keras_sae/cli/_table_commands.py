"""The arguments of `keras-sae fit`, `predict` and `suggest`."""

import argparse
import codecs
from pathlib import Path
from typing import Any

from keras_sae._utils.arguments import KINDS

_DATA = "a CSV, TSV, JSON Lines or Parquet file, a workbook, or a folder of photos"


def add_to(commands: Any) -> None:
    fit = commands.add_parser("fit", help="train on a table or on photos, with few labels")
    _add_training(fit)
    add = fit.add_argument
    add("--out", type=Path, required=True, metavar="MODEL.keras", help="the model to write")
    add("--report", type=Path, metavar="PAGE.html", help="write a page on how far to trust it")
    add(
        "--search",
        type=_count,
        nargs="?",
        const=10,
        default=0,
        metavar="TRIALS",
        help="first search the network's settings (10 trials if no number follows)",
    )
    fit.set_defaults(module="_fit")

    predict = commands.add_parser("predict", help="write a model's predictions")
    add = predict.add_argument
    add("model", type=Path, help="what `fit`, or an estimator's `save`, wrote")
    add("data", type=Path, help=_DATA)
    add("--codes", action="store_true", help="add each row's code")
    add("--unfamiliarity", action="store_true", help="add how unlike any known class it is")
    add("--keep", action="append", default=[], metavar="COLUMN", help="copy it; repeatable")
    _add_writing(predict, "FILE")
    _add_reading(predict)
    predict.set_defaults(module="_predict")

    suggest = commands.add_parser("suggest", help="write a sheet of the rows to label next")
    _add_training(suggest)
    suggest.add_argument("--count", type=_count, default=20, metavar="N", help="default: 20")
    _add_writing(suggest, "SHEET")
    suggest.set_defaults(module="_suggest")


def _add_training(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("data", type=Path, help=_DATA)
    add(
        "--target",
        action="append",
        metavar="COLUMN",
        help="its name, or with no header its number from 1; repeat it to regress on several",
    )
    add(
        "--labels",
        action="append",
        type=Path,
        default=[],
        metavar="SHEET",
        help="a sheet from `suggest`, filled in; repeatable",
    )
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
        "--keep-case",
        action="append",
        nargs="?",
        metavar="COLUMN",
        help="AA and Aa differ in this column, or with no name in all; repeatable",
    )
    _add_reading(parser)


def _add_writing(parser: argparse.ArgumentParser, metavar: str) -> None:
    add = parser.add_argument
    add("--out", type=Path, metavar=metavar, help="CSV, .xlsx or .parquet; else standard output")
    add("--verbatim", action="store_true", help="put no apostrophe before cells such as =A1 in CSV")


def _add_reading(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--encoder",
        action="append",
        default=[],
        metavar="[KIND=]NAME",
        help="a pretrained encoder's name or folder; with both, text=NAME and image=NAME",
    )
    add = parser.add_argument_group("how the file is written, where that is unclear").add_argument
    add("--sheet", metavar="NAME", help="of a workbook")
    add("--encoding", type=_encoding, help="default: UTF-8, or what a byte-order mark says")
    add("--delimiter", type=_delimiter, help="one character, or 'tab'")
    add("--skip-rows", type=_count, metavar="N", help="the number of lines above the table")
    add("--header", action=argparse.BooleanOptionalAction, help="whether the first row has names")
    add("--decimal", choices=(".", ","), metavar="MARK", help="the decimal mark: . or ,")
    add("--date-order", choices=("dmy", "mdy"), help="how to read 01/02/2024")
    add("--last-year", type=_count, metavar="YEAR", help="the latest that two digits stand for")
    add("--percent", choices=("points", "fraction"), help="whether 45%% is 45 or 0.45 with no sign")
    add(
        "--missing",
        action="append",
        default=[],
        metavar="MARK",
        help="one more mark of a missing value; repeatable",
    )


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
