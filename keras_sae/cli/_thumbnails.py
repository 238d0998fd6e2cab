"""Small copies of a table's photos, for a workbook or a page."""

import base64
import io
from collections.abc import Mapping
from pathlib import Path

import pandas as pd
from PIL import ImageOps

from keras_sae import _embedding, _tables


def paths_in(x: pd.DataFrame, kinds: Mapping[str, str]) -> list[Path] | None:
    """For each row, from the first column that a model with these `kinds` reads as photos."""
    names = [name for name, kind in kinds.items() if kind == "image"]
    columns = [str(name) for name in x.columns]
    if not names or _tables.absent(names[:1], columns):
        return None
    (position,) = _tables.positions(names[:1], pd.Index(columns))
    cells = _tables.Cells(x.iloc[:, position])
    folder = x.attrs.get("folder", "")
    return [Path(folder, name) for name in cells.by_row(cells.text.to_numpy(object), "")]


def jpeg(path: Path, side: int) -> bytes | None:
    """Scaled to fit a square of so many pixels. None if the file cannot be read."""
    if not path.is_file():
        return None
    try:
        image = ImageOps.contain(_embedding.opened(path), (side, side))
    except _embedding.UNREADABLE:
        return None
    content = io.BytesIO()
    image.save(content, "JPEG")
    return content.getvalue()


def data_url(path: Path, side: int) -> str:
    """The scaled photo as a `data:` URL, or "" if the file cannot be read."""
    content = jpeg(path, side)
    return f"data:image/jpeg;base64,{base64.b64encode(content).decode()}" if content else ""
