"""The rows to label, as a person gets them. A workbook has photos, and a list to choose from."""

import contextlib
import io
import math
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from keras_sae import _tables
from keras_sae._utils.files import whole_or_absent
from keras_sae.labeling import _photos
from keras_sae.labeling._sheets import keys, label_studio

# In characters.
_NARROWEST = 8
_WIDEST = 60
_TARGET_WIDTH = 18
_DATE_WIDTH = 19
_MARGIN = 2
# In pixels.
_LINE_HEIGHT = 20
_TALLEST_ROW = 540  # Excel's limit
_PHOTO_SIDE = 160
_PHOTO_MARGIN = 4

_USUAL_LENGTH = 0.9  # the quantile of a column's cells that fit on one line
_CHOICES_SHEET = "classes"
_MOVES_WITH_CELL = 1  # so that a photo is sorted and filtered with its row


class Sheet(NamedTuple):
    """Some rows of a table, and what may be answered."""

    cells: pd.DataFrame
    row_keys: list[str]
    targets: list[str]
    task: str
    choices: list[str]  # the classes or tags so far
    are_choices_all: bool
    photos: list[Path] | None

    def to_fill_in(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The user's columns after the empty targets, and the keys."""
        blank = pd.DataFrame("", self.cells.index, self.targets)
        key_column = pd.DataFrame({keys.COLUMN: self.row_keys}, self.cells.index)
        return pd.concat([blank, self.cells], axis=1), key_column

    @property
    def takes_several(self) -> bool:
        """Whether one cell may hold several of the choices."""
        return self.task == "multilabel" and len(self.targets) == 1


def is_for_label_studio(path: Path | None) -> bool:
    return path is not None and path.suffix.lower() == ".json"


def require_new(path: Path | None) -> None:
    """Refuse a path that a sheet cannot have, or whose file may hold labels."""
    if path is None:
        return
    if path.is_file() and path.stat().st_size:
        raise ValueError(f"{path} exists, and may hold somebody's labels. Choose a new name.")
    interface = label_studio.interface_path(path)
    if not is_for_label_studio(path):
        _tables.check_writable(path)
    elif interface.exists():
        raise ValueError(f"{interface} exists. Choose a new name for {path}.")


def write(
    path: Path | None, sheet: Sheet, guesses: list[label_studio.Guess] | None, verbatim: bool
) -> None:
    """In the format that the path's ending names. With no path, as CSV to standard output."""
    if path and is_for_label_studio(path):
        label_studio.write(path, sheet, guesses)
    elif path and path.suffix.lower() == ".xlsx":
        _write_workbook(path, sheet)
    else:
        with _tables.writer(path, verbatim) as write_table:
            write_table(*sheet.to_fill_in())


def _write_workbook(path: Path, sheet: Sheet) -> None:
    own, key_column = sheet.to_fill_in()
    photo_column = len(sheet.targets)
    if sheet.photos:
        own.insert(photo_column, "photo", "", allow_duplicates=True)
    with (
        whole_or_absent(path) as partial,
        contextlib.closing(_tables.SheetWriter(partial, streams=False)) as writer,
    ):
        writer.write(own, key_column)
        _fit_to_content(writer, pd.concat([own, key_column], axis=1), sheet)
        if sheet.photos:
            _add_photos(writer, sheet.photos, photo_column)
        if sheet.choices:
            _add_choices(writer, sheet)


def _fit_to_content(writer: _tables.SheetWriter, table: pd.DataFrame, sheet: Sheet) -> None:
    wrapped = writer.book.add_format({"text_wrap": True, "valign": "top"})
    # As text, or a spreadsheet turns the classes 007 and 1-2 into a number and a date.
    number_format = "General" if sheet.task == "regression" else "@"
    answer = {"num_format": number_format, "bg_color": "#FFF8DC", "valign": "top", "border": 4}
    lines = np.ones(len(table))
    for column, (name, values) in enumerate(table.items()):
        texts = values.astype("str").fillna("")
        if column < len(sheet.targets):
            width = min(max(_TARGET_WIDTH, *map(len, [name, *sheet.choices])), _WIDEST) + _MARGIN
            writer.sheet.set_column(column, column, width)
            cell_format = writer.book.add_format(answer)
            writer.sheet.write_column(1, column, [None] * len(table), cell_format)
            continue
        width = _width(name, values, texts)
        writer.sheet.set_column(column, column, width + _MARGIN, wrapped)
        lines = np.maximum(lines, [_lines(text, width) for text in texts])

    least = _PHOTO_SIDE + 2 * _PHOTO_MARGIN if sheet.photos else 0
    for row, height in enumerate(np.clip(lines * _LINE_HEIGHT, least, _TALLEST_ROW), 1):
        writer.sheet.set_row_pixels(row, height)
    writer.sheet.set_row(0, None, writer.book.add_format({"bold": True}))
    writer.sheet.freeze_panes(1, len(sheet.targets))


def _width(name: str, values: pd.Series, texts: pd.Series) -> int:
    if values.dtype.kind == "M":
        return _DATE_WIDTH
    longest_word = texts.str.split().explode().str.len().max()
    usual = np.nanmax([texts.str.len().quantile(_USUAL_LENGTH), longest_word, len(name)])
    return int(np.clip(usual, _NARROWEST, _WIDEST))


def _lines(text: str, width: int) -> int:
    return sum(max(1, math.ceil(len(line) / width)) for line in text.split("\n"))


def _add_photos(writer: _tables.SheetWriter, photos: list[Path], column: int) -> None:
    writer.sheet.set_column_pixels(column, column, _PHOTO_SIDE + 2 * _PHOTO_MARGIN)
    for row, photo in enumerate(photos, 1):
        if jpeg := _photos.jpeg(photo, _PHOTO_SIDE):
            options = {
                "image_data": io.BytesIO(jpeg),
                "x_offset": _PHOTO_MARGIN,
                "y_offset": _PHOTO_MARGIN,
                "object_position": _MOVES_WITH_CELL,
                "description": photo.name,
            }
            writer.sheet.insert_image(row, column, "photo.jpg", options)


def _add_choices(writer: _tables.SheetWriter, sheet: Sheet) -> None:
    """From a hidden sheet, since a list in the rule itself holds 255 characters and no comma."""
    choices = writer.book.add_worksheet(_CHOICES_SHEET)
    choices.hide()
    for row, name in enumerate(sheet.choices):
        choices.write_string(row, 0, name)
    rule = {
        "validate": "list",
        "source": f"={_CHOICES_SHEET}!$A$1:$A${len(sheet.choices)}",
        "show_error": not sheet.takes_several,
        "error_type": "stop" if sheet.are_choices_all else "warning",
        "error_message": "This is none of the classes in the list.",
    }
    writer.sheet.data_validation(1, 0, len(sheet.cells), len(sheet.targets) - 1, rule)
