"""The arguments of each command."""

import codecs
import contextlib
from argparse import Action, ArgumentParser, ArgumentTypeError, BooleanOptionalAction
from pathlib import Path
from typing import Any

from keras_sae._utils.arguments import KINDS

_DATA_HELP = "a CSV, TSV, JSON Lines or Parquet file, a workbook, or a folder of photos"
_LARGEST_COUNT = 2**31 - 1  # the largest signed 32-bit integer


def for_demo(parser: ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, default=Path("keras_sae_demo.png"), help="the picture")
    parser.add_argument("--seed", type=int, default=0, help="draws the labels and the weights")


def for_new(parser: ArgumentParser) -> None:
    parser.add_argument("project", type=Path, help="a new or empty folder")
    _add_training(parser, _DATA_HELP)


def for_label(parser: ArgumentParser) -> None:
    data = _add_training(parser, f"a project; or {_DATA_HELP}; with none, digits to try it on")
    data.required = False
    parser.add_argument(
        "--project", type=Path, metavar="FOLDER", help="to make or open; default: DATA.project"
    )
    parser.add_argument("--port", type=_count, metavar="N", help="on 127.0.0.1; 0 takes any")
    parser.add_argument(
        "--no-browser", dest="browser", action="store_false", help="only print the link"
    )


def for_add(parser: ArgumentParser) -> None:
    _add_project(parser)
    _add_label_files(parser)
    parser.add_argument(
        "--bulk", action="store_true", help="the labels accept predictions, so no score counts them"
    )
    parser.add_argument(
        "--rows",
        action="append",
        type=Path,
        default=[],
        metavar="DATA",
        help="a later export, whose new rows are added; repeatable",
    )
    _add_layout(parser.add_argument_group("where the rows are in their file, if that is unclear"))


def for_status(parser: ArgumentParser) -> None:
    _add_project(parser)
    parser.add_argument("--history", action="store_true", help="list the steps instead")


def for_undo(parser: ArgumentParser) -> None:
    _add_project(parser)
    parser.add_argument("--step", type=_count, metavar="N", help="as `status --history` lists it")
    _add_labeler(parser)


def for_classes(parser: ArgumentParser) -> None:
    _add_project(parser)
    parser.add_argument(
        "--add", action="append", default=[], metavar="NAME[: DESCRIPTION]", help="to those named"
    )
    parser.add_argument(
        "--rename",
        action="append",
        nargs=2,
        default=[],
        metavar=("OLD", "NEW"),
        help="onto a class that exists, it merges",
    )
    parser.add_argument("--split", metavar="CLASS", help="take its labels back, to label again")
    parser.add_argument(
        "--into", action="append", default=[], metavar="CLASS", help="takes its place; repeatable"
    )
    parser.add_argument("--out", type=Path, metavar="SHEET", help="of the rows to label again")
    _add_labeler(parser)


def for_fit(parser: ArgumentParser) -> None:
    _add_training(parser)
    parser.add_argument(
        "--out",
        type=Path,
        metavar="MODEL.keras",
        help="the model to write; a project keeps its own",
    )
    _add_report(parser)
    parser.add_argument(
        "--train-on-audit",
        action="store_true",
        help="learn from an audit's labels too; then they no longer tell the accuracy",
    )
    parser.add_argument(
        "--search",
        type=_count,
        nargs="?",
        const=10,
        default=0,
        metavar="TRIALS",
        help="first search the network's settings (10 trials if no number follows)",
    )


def for_predict(parser: ArgumentParser) -> None:
    _add_model_and_data(parser, f"{_DATA_HELP}; or - for standard input")
    parser.add_argument("--codes", action="store_true", help="add each row's code")
    parser.add_argument(
        "--unfamiliarity", action="store_true", help="add how unlike any known class it is"
    )
    parser.add_argument(
        "--explain", action="store_true", help="add the cells or words that decide each prediction"
    )
    parser.add_argument(
        "--keep", action="append", default=[], metavar="COLUMN", help="copy it; repeatable"
    )
    _add_writing(parser, metavar="FILE", formats="CSV, .xlsx or .parquet")
    _add_decisions(parser)
    parser.add_argument(
        "--keep-labels",
        action="store_true",
        help="a labeled row gets its label for a prediction; --labels implies it",
    )
    _add_labels(parser)
    _add_encoder(parser)
    _add_reading(parser)


def for_suggest(parser: ArgumentParser) -> None:
    _add_training(parser)
    parser.add_argument(
        "--audit", action="store_true", help="draw random rows, whose labels tell the accuracy"
    )
    parser.add_argument(
        "--find",
        metavar="CLASS",
        help="choose this class's likeliest rows; with --audit, draw them to count what is left",
    )
    parser.add_argument("--count", type=_count, metavar="N", help="default: 20, or 100 to audit")
    _add_writing(parser, metavar="SHEET", formats="CSV, .xlsx, .parquet, or .json for Label Studio")


def for_groups(parser: ArgumentParser) -> None:
    _add_training(parser)
    parser.add_argument("--count", type=_count, metavar="N", help="default: as the rows tell")
    parser.add_argument(
        "--out", type=Path, metavar="FILE", help="write each row with its group's number"
    )
    _add_verbatim(parser)


def for_search(parser: ArgumentParser) -> None:
    _add_training(parser)
    text = parser.add_argument("text", help="the words to look for, in texts or in photos")
    text.required = False  # with nargs="?", no flag could stand before it
    parser.add_argument(
        "--like",
        action="append",
        metavar="ID",
        help="rows like this one, by id or else line; repeatable",
    )
    parser.add_argument("--count", type=_count, default=20, metavar="N", help="default: 20")
    _add_writing(parser, metavar="FILE", formats="CSV, .xlsx or .parquet")


def for_remaining(parser: ArgumentParser) -> None:
    _add_project(parser)
    parser.add_argument("name", metavar="CLASS", help="the class or tag")


def for_evaluate(parser: ArgumentParser) -> None:
    _add_model_and_data(parser)
    _add_labels(parser)
    _add_report(parser)
    parser.add_argument(
        "--out", type=Path, metavar="MODEL.keras", help="write the model, calibrated on the labels"
    )
    _add_encoder(parser)
    _add_reading(parser)


def _add_model_and_data(parser: ArgumentParser, data_help: str = _DATA_HELP) -> None:
    parser.add_argument("model", type=Path, help="a project; or what `fit`, or `save`, wrote")
    data = parser.add_argument("data", type=Path, help=f"after a model: {data_help}")
    data.required = False  # with nargs="?", no flag could stand between the two


def _add_project(parser: ArgumentParser) -> None:
    parser.add_argument("project", type=Path, help="the folder that `new` made")


def _add_labeler(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--labeler", metavar="NAME", help="for a project's log; default: your login"
    )


def _add_label_files(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--labels",
        action="append",
        type=Path,
        default=[],
        metavar="SHEET",
        help="a filled sheet, ids and labels, or Label Studio's or doccano's export; repeatable",
    )
    parser.add_argument(
        "--label-column", metavar="NAME", help="their column or question, where that is unclear"
    )
    _add_labeler(parser)


def _add_report(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--report", type=Path, metavar="PAGE.html", help="write a page on how far to trust it"
    )


def _add_decisions(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("decisions")
    group.add_argument(
        "--confidence", action="store_true", help="add the chance that the prediction is right"
    )
    group.add_argument(
        "--accept",
        type=_share,
        metavar="ACCURACY",
        help="mark the rows that together are right this often, such as 0.95",
    )
    group.add_argument(
        "--threshold", type=_share, metavar="P", help="predict a class from this probability on"
    )
    group.add_argument("--positive", metavar="CLASS", help="that class; default: yes, or the rarer")
    group.add_argument(
        "--interval",
        type=_share,
        metavar="COVERAGE",
        help="add bounds that hold this share of a regression's true values, such as 0.9",
    )
    group.add_argument(
        "--sort-into", type=Path, metavar="FOLDER", help="copy photos into a folder for each class"
    )


def _add_labels(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--target",
        action="append",
        metavar="COLUMN",
        help="its name, or with no header its number from 1; repeat it for several targets or tags",
    )
    _add_label_files(parser)
    parser.add_argument(
        "--id", type=str.strip, metavar="COLUMN", help="names each row, so that its label finds it"
    )
    parser.add_argument(
        "--unlabeled",
        action="append",
        metavar="MARK",
        help="only this mark, and an empty cell, mean no label; repeatable",
    )


def _add_training(parser: ArgumentParser, data_help: str = f"a project; or {_DATA_HELP}") -> Action:
    """The table, whose argument is returned, its labels, and what its columns are."""
    data = parser.add_argument("data", type=Path, help=data_help)
    _add_labels(parser)
    parser.add_argument("--seed", type=_count, metavar="N", help="seeds everything (default: 0)")
    parser.add_argument(
        "--task",
        choices=("classification", "regression", "multilabel"),
        help="multilabel takes tags joined by ';'; the others are inferred if left out",
    )
    parser.add_argument(
        "--classes",
        type=Path,
        metavar="FILE",
        help="a class a line, and after a colon its description; then no row needs a label",
    )
    _add_overrules(parser)
    _add_encoder(parser)
    _add_reading(parser)
    return data


def _add_overrules(parser: ArgumentParser) -> None:
    """For where a column's kind or its categories are guessed wrong."""
    parser.add_argument(
        "--column",
        action="append",
        type=_name_and_kind,
        default=[],
        metavar="NAME=KIND",
        help=f"read a column as one of {', '.join(KINDS)}; repeatable",
    )
    parser.add_argument(
        "--keep-case",
        action="append",
        nargs="?",
        metavar="COLUMN",
        help="AA and Aa differ in this column, or with no name in all; repeatable",
    )


def _add_writing(parser: ArgumentParser, metavar: str, formats: str) -> None:
    parser.add_argument(
        "--out", type=Path, metavar=metavar, help=f"{formats}; else standard output"
    )
    _add_verbatim(parser)


def _add_verbatim(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--verbatim", action="store_true", help="put no apostrophe before cells such as =A1 in CSV"
    )


def _add_encoder(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--encoder",
        action="append",
        default=[],
        metavar="[KIND=]NAME",
        help="a pretrained encoder's name or folder, once or more; KIND is text or image",
    )


def _add_reading(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("how the file is written, where that is unclear")
    _add_layout(group)
    group.add_argument(
        "--decimal", choices=(".", ","), metavar="MARK", help="the decimal mark: . or ,"
    )
    group.add_argument("--date-order", choices=("dmy", "mdy"), help="how to read 01/02/2024")
    group.add_argument(
        "--last-year", type=_count, metavar="YEAR", help="the latest that two digits stand for"
    )
    group.add_argument(
        "--percent", choices=("points", "fraction"), help="whether 45%% is 45 or 0.45 with no sign"
    )
    group.add_argument(
        "--missing",
        action="append",
        default=[],
        metavar="MARK",
        help="one more mark of a missing value; repeatable",
    )


def _add_layout(group: Any) -> None:
    group.add_argument("--sheet", metavar="NAME", help="of a workbook")
    group.add_argument(
        "--encoding", type=_encoding, help="default: UTF-8, or what a byte-order mark says"
    )
    group.add_argument("--delimiter", type=_delimiter, help="one character, or 'tab'")
    group.add_argument("--quote", choices=('"', "'"), metavar="MARK", help="around cells: \" or '")
    group.add_argument(
        "--skip-rows", type=_count, metavar="N", help="the number of lines above the table"
    )
    group.add_argument(
        "--header", action=BooleanOptionalAction, help="whether the first row has names"
    )
    group.add_argument(
        "--header-rows", type=_count, metavar="N", help="how many rows the header takes"
    )
    group.add_argument(
        "--footer-rows", type=_count, metavar="N", help="how many last rows are totals or notes"
    )


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) > _LARGEST_COUNT:
        raise ArgumentTypeError(f"{text!r} is not a whole number from 0 to {_LARGEST_COUNT}")
    return int(text)


def _share(text: str) -> float:
    with contextlib.suppress(ValueError):
        number = float(text[:-1]) / 100 if text.endswith("%") else float(text)
        if 0 < number < 1:
            return number
    raise ArgumentTypeError(f"{text!r} is not between 0 and 1, as 0.95 and 95% are")


def _name_and_kind(text: str) -> tuple[str, str]:
    name, _, kind = text.rpartition("=")  # the name may itself hold a "="
    if not name or kind not in KINDS:
        raise ArgumentTypeError(f"{text!r} is not NAME= and one of {', '.join(KINDS)}")
    return name.strip(), kind


def _delimiter(text: str) -> str:
    if text in ("tab", r"\t"):
        return "\t"
    if len(text) != 1 or text in '"\r\n':
        raise ArgumentTypeError(f"{text!r} cannot divide cells")
    return text


def _encoding(name: str) -> str:
    """The codec's standard name."""
    try:
        return codecs.lookup(name).name
    except LookupError as error:
        raise ArgumentTypeError(str(error)) from None
