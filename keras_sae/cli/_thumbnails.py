"""Small copies of a table's photos, for a workbook or a page."""

import base64
import io
from pathlib import Path

import pandas as pd
from PIL import ImageOps

from keras_sae import _embedding, _tables


def paths_in(x: pd.DataFrame) -> list[Path] | None:
    """For each row, from the first column that names photos. None if there is no such column."""
    folder = x.attrs.get("folder", "")
    for _, values in x.items():
        cells = _tables.Cells(values)
        if cells.is_numeric:  # making text of a large table's numbers would be slow
            continue
        if cells.share(cells.text.str.lower().str.endswith(_embedding.SUFFIXES)) > 0.5:
            return [Path(folder, name) for name in cells.by_row(cells.text.to_numpy(object), "")]
    return None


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
    """Likewise, or ""."""
    content = jpeg(path, side)
    return f"data:image/jpeg;base64,{base64.b64encode(content).decode()}" if content else ""
