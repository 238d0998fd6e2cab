"""The class of each kind of column, and the JSON in which a column is stored."""

from dataclasses import asdict, fields
from typing import Any

from keras_sae._embedding import Embedder
from keras_sae._tables.columns.base import Column, IgnoredColumn
from keras_sae._tables.columns.categorical import CategoryColumn
from keras_sae._tables.columns.embedded import EmbeddedColumn, ImageColumn
from keras_sae._tables.columns.numeric import DateColumn, NumberColumn, Part
from keras_sae._tables.columns.texts import TextColumn

# In the order in which a table's description lists them.
CLASSES: dict[str, type[Column]] = {
    cls.kind: cls
    for cls in (NumberColumn, CategoryColumn, DateColumn, TextColumn, ImageColumn, IgnoredColumn)
}

# After "name" and "kind", each stored key and the field that it holds. A field at its default is
# not stored.
_FIELDS = {
    "reason": "reason",
    "parts": "parts",
    "categories": "categories",
    "rare": "rare",
    "rare_width": "rare_width",
    "rows": "rows",
    "gaps": "gaps",
    "is_optional": "is_optional",
    "extrapolates": "extrapolates",
    "zone": "zone",
    "unseen": "unseen",
    "span": "span",
    "usual": "usual",
    "wild_from": "outliers_from",
    "unit": "unit",
    "keeps_case": "keeps_case",
    "embedders": "embedders",
    "widths": "widths",
    "center": "center",
    "weight": "weight",
    "shares": "shares",
    "least_closeness": "least_closeness",
    "attention": "attention",
    "attends_from": "attends_from",
}


def to_json(column: Column) -> dict[str, Any]:
    values = asdict(column)
    defaults = asdict(type(column)(column.name))
    stored: dict[str, Any] = {"name": column.name, "kind": column.kind}
    for key, field in _FIELDS.items():
        if field in values and values[field] != defaults[field]:
            stored[key] = values[field]
    if isinstance(column, EmbeddedColumn):
        stored["embedders"] = [embedder.to_json() for embedder in column.embedders]
    return stored


def from_json(stored: dict[str, Any]) -> Column:
    cls = CLASSES[stored["kind"]]
    own = {field.name for field in fields(cls)}
    values = {
        field: stored[key] for key, field in _FIELDS.items() if key in stored and field in own
    }
    if "parts" in values:
        values["parts"] = [Part(**part) for part in values["parts"]]
    if "embedders" in values:
        values["embedders"] = [Embedder.from_json(embedder) for embedder in values["embedders"]]
    return cls(stored["name"], **values)
